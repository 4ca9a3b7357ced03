#include "engine/base/thread.h"

#include <ackline/extension.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <urcu/urcu-bp.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Thread_local akl_thread akl_this_thread;
uint32_t akl_fork_generation = 1;

static void begin_generation(void)
{
    akl_fork_generation++;
}

static int own_hook_error, rcu_hooks_error;

static void register_own_hook(void)
{
    own_hook_error = pthread_atfork(NULL, NULL, begin_generation);
}

static void register_rcu_hooks(void)
{
    rcu_hooks_error =
        pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child);
}

bool akl_register_fork_hooks(bool including_rcu)
{
    static pthread_once_t own_once = PTHREAD_ONCE_INIT, rcu_once = PTHREAD_ONCE_INIT;

    pthread_once(&own_once, register_own_hook);
    if (including_rcu)
        pthread_once(&rcu_once, register_rcu_hooks);
    return !own_hook_error && !(including_rcu && rcu_hooks_error);
}

/*
 * A sandbox may deny getrandom, and ids must differ all the same. So its bytes are hashed with what
 * tells this thread from every other: its machine, its id and the moment.
 */
static void seed(akl_thread *thread)
{
    struct {
        uint64_t thread_id, monotonic_ns, unix_ns, random[4];
        char host[72];
    } input = {.thread_id = (uint64_t)gettid(),
               .monotonic_ns = akl_monotonic_ns(),
               .unix_ns = akl_unix_ns()};

    gethostname(input.host, sizeof input.host);
    while (getrandom(input.random, sizeof input.random, 0) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < 4; i++)
        thread->random[i] = XXH64(&input, sizeof input, i);
}

void akl_thread_prepare(akl_thread *thread)
{
    /* The hook is what makes a forked child seed again, instead of repeating its parent's ids. */
    akl_register_fork_hooks(false);
    seed(thread);
    /* liburcu registers a thread, under a mutex, in its first read section. */
    urcu_bp_read_lock();
    urcu_bp_read_unlock();
    thread->prepared_in = akl_fork_generation;
}

unsigned akl_callback_depth(const akl_environment *environment)
{
    unsigned depth = 0;
    for (const akl_frame *frame = akl_this_thread.frame; frame; frame = frame->outer)
        depth += frame->environment == environment;
    return depth;
}

static int create_thread(pthread_t *thread, const cpu_set_t *cpus, void *(*run)(void *),
                         void *argument)
{
    pthread_attr_t attributes;
    sigset_t all, previous;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;

    if (CPU_COUNT(cpus))
        error = pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus);
    if (!error) {
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
        error = pthread_create(thread, &attributes, run, argument);
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    pthread_attr_destroy(&attributes);
    return error;
}

ackline_status akl_thread_start(pthread_t *thread, const akl_environment *environment,
                                const char *role, const cpu_set_t *cpus, void *(*run)(void *),
                                void *argument)
{
    char name[16];
    snprintf(name, sizeof name, "%.7s-%.7s", environment->thread_name, role);

    const int error = create_thread(thread, cpus ? cpus : &environment->cpus, run, argument);
    if (error == EINVAL)
        return ackline_set_error(ACKLINE_INVALID,
                                 "cannot start thread %s: none of its cpus is available", name);
    if (error)
        return ackline_set_error(ACKLINE_NO_MEMORY, "cannot start thread %s: %s", name,
                                 strerror(error));
    pthread_setname_np(*thread, name);
    return ACKLINE_OK;
}
