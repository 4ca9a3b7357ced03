/* Starting an outbox's threads, and closing. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/outbox/relay/relays.h"
#include "engine/outbox/writer/writer.h"

/* An engine in poll mode does not tell the outbox that it has confirmations to serve. */
#define SERVE_LOOK_NS AKL_NS_PER_MS
/* For the threads to end, once their store calls are interrupted. */
#define INTERRUPTED_WAIT_NS AKL_NS_PER_SECOND

struct akl_outbox_thread {
    akl_outbox_thread *next;
    pthread_t id;
    ackline_outbox *outbox;
    void (*run)(void *argument);
    void *argument;
};

static void *run_thread(void *argument)
{
    const akl_outbox_thread *thread = argument;
    ackline_outbox *outbox = thread->outbox;

    akl_current_outbox = outbox;
    thread->run(thread->argument);
    atomic_fetch_sub(&outbox->running_threads, 1);
    akl_event_notify(&outbox->progress);
    return NULL;
}

ackline_status akl_outbox_start_thread(ackline_outbox *outbox, const char *role,
                                       void (*run)(void *), void *argument)
{
    ackline_engine *engine = outbox->engine;
    akl_outbox_thread *thread = ackline_engine_allocate(engine, sizeof *thread);
    if (!thread)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for an outbox's thread");

    *thread = (akl_outbox_thread){
        .next = outbox->threads, .outbox = outbox, .run = run, .argument = argument};
    atomic_fetch_add(&outbox->running_threads, 1);
    const ackline_status status =
        akl_thread_start(&thread->id, outbox->environment, role, NULL, run_thread, thread);
    if (status == ACKLINE_OK) {
        outbox->threads = thread;
    } else {
        atomic_fetch_sub(&outbox->running_threads, 1);
        ackline_engine_release(engine, thread);
    }
    return status;
}

/* The relays come last, so that a start that fails has taken no lease. */
static ackline_status start_threads(ackline_outbox *outbox)
{
    ackline_status status = akl_writer_start(outbox);

    /* From here on, whatever a racing call schedules has a thread to store it. */
    atomic_store(&outbox->started, status == ACKLINE_OK);
    if (status == ACKLINE_OK && (akl_relays_any(outbox) || akl_quota_is_set(&outbox->quota)))
        status = akl_outbox_start_thread(outbox, "upkeep", akl_upkeep_run, outbox);
    return status == ACKLINE_OK ? akl_relays_start(outbox) : status;
}

/*
 * The random part keeps a restarted process from taking its predecessor's leases for its own. The
 * lease time is for ackline_lease_latest_expiry.
 */
static void name_instance(ackline_outbox *outbox)
{
    char host[65] = "", printable[200];

    if (!outbox->instance[0]) {
        gethostname(host, sizeof host - 1);
        snprintf(outbox->instance, sizeof outbox->instance, "%s:%ld",
                 akl_escape(printable, sizeof printable, ackline_text(host)), (long)getpid());
    }
    const size_t size = strlen(outbox->instance);
    snprintf(outbox->instance + size, sizeof outbox->instance - size,
             "/%012" PRIx64 "/%" PRIu64 "ms", akl_random(akl_prepared_thread()) >> 16,
             (uint64_t)((outbox->options.lease_ns + AKL_NS_PER_MS - 1) / AKL_NS_PER_MS));
}

/* Under the lock. */
static void begin_close(ackline_outbox *outbox)
{
    atomic_store(&outbox->closing, true);
    akl_writer_close(outbox);
    eventfd_write(outbox->closing_fd, 1);
    akl_unpark(&outbox->upkeep_parker);
    akl_relays_wake(outbox);
    akl_drain_checker_close(outbox);
    akl_event_notify(&outbox->progress);
}

static ackline_status check_open(const ackline_outbox *outbox)
{
    return atomic_load(&outbox->closing) ? ackline_set_error(ACKLINE_CLOSED, "the outbox is closed")
                                         : ACKLINE_OK;
}

/* Under the start lock. */
static ackline_status start_once(ackline_outbox *outbox)
{
    ackline_status status = check_open(outbox);
    if (status != ACKLINE_OK || atomic_load(&outbox->started))
        return status;
    status = ackline_engine_start(outbox->engine);
    if (status == ACKLINE_OK)
        status = akl_quota_count(outbox);
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&outbox->lock);
    status = check_open(outbox);
    if (status == ACKLINE_OK) {
        name_instance(outbox);
        status = start_threads(outbox);
    }
    if (status != ACKLINE_OK)
        begin_close(outbox);
    pthread_mutex_unlock(&outbox->lock);
    return status;
}

ackline_status ackline_outbox_start(ackline_outbox *outbox)
{
    ackline_status status = akl_outbox_check(outbox);
    if (status != ACKLINE_OK || (atomic_load(&outbox->started) && !atomic_load(&outbox->closing)))
        return status;

    pthread_mutex_lock(&outbox->start_lock);
    status = start_once(outbox);
    pthread_mutex_unlock(&outbox->start_lock);
    return status;
}

/* Any of the engine's callbacks may hold up a pump or a slot that the outbox's sends need. */
ackline_status akl_outbox_check_may_await_relays(const ackline_outbox *outbox, const char *call)
{
    const ackline_status status = akl_outbox_check_may_wait(outbox, call);
    if (status == ACKLINE_OK && akl_callback_depth(outbox->environment))
        return ackline_set_error(ACKLINE_INVALID,
                                 "cannot %s an outbox inside a callback of its engine", call);
    return status;
}

/* In poll mode, direct sends keep their slots until they are served, and ours may need those. */
void akl_outbox_await_progress(ackline_outbox *outbox, uint32_t key, uint64_t deadline_ns)
{
    while (akl_engine_is_polled(outbox->engine) && akl_event_key(&outbox->progress) == key &&
           !akl_deadline_passed(deadline_ns)) {
        akl_poll_serve(outbox->engine, SIZE_MAX);
        akl_event_wait(&outbox->progress, key,
                       akl_least(deadline_ns, akl_deadline_after(SERVE_LOOK_NS)));
    }
    akl_event_wait(&outbox->progress, key, deadline_ns);
}

static ackline_status close_by(ackline_outbox *outbox, uint64_t deadline_ns)
{
    pthread_mutex_lock(&outbox->lock);
    begin_close(outbox);
    pthread_mutex_unlock(&outbox->lock);
    if (akl_writer_flush(outbox, deadline_ns) != ACKLINE_OK)
        return ACKLINE_TIMEOUT;
    for (;;) {
        const uint32_t key = akl_event_key(&outbox->progress);
        if (!atomic_load(&outbox->running_threads))
            return ACKLINE_OK;
        if (akl_deadline_passed(deadline_ns))
            return ACKLINE_TIMEOUT;
        akl_outbox_await_progress(outbox, key, deadline_ns);
    }
}

ackline_status ackline_outbox_close(ackline_outbox *outbox, uint64_t timeout_ns)
{
    const ackline_status status = akl_outbox_check_may_await_relays(outbox, "close");
    return status == ACKLINE_OK ? close_by(outbox, akl_deadline_after(timeout_ns)) : status;
}

static void free_closed(ackline_outbox *outbox)
{
    akl_outbox_stop_metrics(outbox);
    akl_engine_detach(outbox->engine, &outbox->client);
    for (akl_outbox_thread *thread; (thread = outbox->threads);) {
        outbox->threads = thread->next;
        pthread_join(thread->id, NULL);
        ackline_engine_release(outbox->engine, thread);
    }
    akl_store_use_end(outbox);
    akl_outbox_free(outbox);
}

void ackline_outbox_destroy(ackline_outbox *outbox)
{
    if (!outbox || !akl_may_destroy(outbox->engine, "ackline_outbox_destroy"))
        return;
    const ackline_status status = ackline_outbox_close(outbox, ACKLINE_FOREVER);
    if (status == ACKLINE_INVALID)
        ackline_engine_log(outbox->engine, ACKLINE_LOG_ERROR,
                           "cannot destroy an outbox inside one of its callbacks");
    if (status == ACKLINE_OK)
        free_closed(outbox);
}

ackline_status ackline_outbox_try_destroy(ackline_outbox *outbox, uint64_t timeout_ns)
{
    if (!outbox)
        return ACKLINE_OK;
    ackline_status status = akl_outbox_check_may_await_relays(outbox, "destroy");
    if (status == ACKLINE_OK)
        status = close_by(outbox, akl_deadline_after(timeout_ns));
    if (status == ACKLINE_TIMEOUT && akl_store_give_up_if_stuck(outbox))
        status = close_by(outbox, akl_deadline_after(INTERRUPTED_WAIT_NS));
    if (status != ACKLINE_OK)
        return status;
    akl_store_calls_finish(outbox); /* only the metrics' reader can have one left */
    free_closed(outbox);
    return ACKLINE_OK;
}
