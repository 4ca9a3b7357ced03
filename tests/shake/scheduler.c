#include "tests/shake/scheduler.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "tests/shake/memory.h"

#define STEP_NS 10
#define START_NS UINT64_C(1000000000)
/* Far past any wait that a scenario means, so a lost wake-up cannot hide behind a timeout. */
#define LONGEST_RUN_NS UINT64_C(1000000000)
#define MOST_STEPS 10000000

typedef struct thread {
    ucontext_t context;
    void *(*run)(void *);
    void *argument;
    bool has_ended;

    const char *awaited; /* NULL while it can run */
    bool (*holds)(const void *);
    const void *holds_argument;
    uint64_t deadline_ns;

    const char *file; /* of its last step */
    int line;
    char locals[4096];
} thread;

extern char __start_shake_thread_locals[], __stop_shake_thread_locals[];
#define LOCALS __start_shake_thread_locals
#define LOCALS_SIZE ((size_t)(__stop_shake_thread_locals - __start_shake_thread_locals))

struct shake_settings shake_settings;

static thread outside, threads[SHAKE_MAX_THREADS], *current = &outside;
static _Alignas(16) char stacks[SHAKE_MAX_THREADS][256 << 10];

static struct {
    const char *name;
    void (*scenario)(void);
    uint64_t seed, random, steps, now_ns;
    uint64_t switch_odds, stall_odds;
    bool is_calm;
    unsigned thread_count;
} this_run;

void shake_fail(const char *format, ...)
{
    va_list arguments;

    fflush(stdout);
    fprintf(stderr, "%s, seed %" PRIu64 ", step %" PRIu64 ": ", this_run.name, this_run.seed,
            this_run.steps);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    for (unsigned i = 0; i < this_run.thread_count; i++)
        if (!threads[i].has_ended)
            fprintf(stderr, "\n  thread %u, after %s:%d, awaits %s", i, threads[i].file,
                    threads[i].line, threads[i].awaited ? threads[i].awaited : "nothing");
    fprintf(stderr, "\nReplay: shake --seed %" PRIu64 " %s%s\n", this_run.seed,
            shake_settings.ignores_fences ? "--no-fences " : "", this_run.name);
    _Exit(1);
}

/* SplitMix64. */
uint64_t shake_random(uint64_t below)
{
    uint64_t bits = this_run.random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (bits ^ bits >> 31) % below;
}

bool shake_one_in(uint64_t odds)
{
    return shake_random(odds) == 0;
}

static bool can_run(const thread *candidate)
{
    return !candidate->has_ended &&
           (!candidate->awaited || this_run.now_ns >= candidate->deadline_ns ||
            (candidate->holds && candidate->holds(candidate->holds_argument)));
}

/* Moves the clock on if no thread can run yet. */
static thread *choose(void)
{
    for (;;) {
        thread *ready[SHAKE_MAX_THREADS];
        unsigned ready_count = 0, alive = 0;
        uint64_t soonest_ns = SHAKE_NEVER;

        for (thread *next = threads; next < threads + this_run.thread_count; next++) {
            alive += !next->has_ended;
            if (can_run(next))
                ready[ready_count++] = next;
            else if (!next->has_ended && next->deadline_ns < soonest_ns)
                soonest_ns = next->deadline_ns;
        }
        if (ready_count)
            return ready[shake_random(ready_count)];
        if (!alive)
            return &outside;
        if (soonest_ns > START_NS + LONGEST_RUN_NS)
            shake_fail("every thread waits, and nothing will wake one in time");
        this_run.now_ns = soonest_ns;
    }
}

static void switch_threads(void)
{
    thread *from = current;
    const int error = errno;

    current = choose();
    if (current == from)
        return;
    memcpy(from->locals, LOCALS, LOCALS_SIZE);
    memcpy(LOCALS, current->locals, LOCALS_SIZE);
    swapcontext(&from->context, &current->context);
    errno = error;
}

static void suspend(const char *what, bool (*holds)(const void *), const void *argument,
                    uint64_t deadline_ns)
{
    current->awaited = what;
    current->holds = holds;
    current->holds_argument = argument;
    current->deadline_ns = deadline_ns;
    switch_threads();
    current->awaited = NULL;
}

static void tick(void)
{
    this_run.now_ns += this_run.is_calm ? 1 : STEP_NS;
    if (++this_run.steps > MOST_STEPS)
        shake_fail("the threads run on without ending");
}

void shake_step(const char *file, int line)
{
    current->file = file;
    current->line = line;
    tick();
    if (this_run.is_calm)
        return;
    /* Brief switches find the races of neighbouring steps. A stall, of up to 16,384 steps, lets
     * the others go through whole operations while this one stands between two. */
    if (shake_one_in(this_run.stall_odds))
        suspend("its turn", NULL, NULL, this_run.now_ns + (STEP_NS << (4 + shake_random(11))));
    else if (shake_one_in(this_run.switch_odds))
        switch_threads();
}

void shake_set_calm(bool is_calm)
{
    this_run.is_calm = is_calm;
}

bool shake_wait(const char *what, bool (*holds)(const void *), const void *argument,
                uint64_t deadline_ns)
{
    tick();
    shake_drain_stores();
    suspend(what, holds, argument, deadline_ns);
    return holds && holds(argument);
}

void shake_sleep(uint64_t ns)
{
    shake_wait("the clock", NULL, NULL, this_run.now_ns + ns);
}

static void begin_thread(void)
{
    current->run(current->argument);
    shake_drain_stores();
    current->has_ended = true;
    switch_threads();
}

unsigned shake_spawn(void *(*run)(void *), void *argument)
{
    const unsigned index = this_run.thread_count;
    SHAKE_CHECK(index < SHAKE_MAX_THREADS);
    thread *born = &threads[index];

    *born = (thread){.run = run, .argument = argument, .file = "its start"};
    memcpy(born->locals, outside.locals, LOCALS_SIZE);
    getcontext(&born->context);
    /* The engine blocks every signal in its threads, which here would shut out the process's. */
    sigemptyset(&born->context.uc_sigmask);
    born->context.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[index]};
    makecontext(&born->context, begin_thread, 0);
    if (current != &outside)
        shake_drain_stores();
    return this_run.thread_count++;
}

static bool has_ended(const void *awaited)
{
    return ((const thread *)awaited)->has_ended;
}

void shake_join(unsigned index)
{
    shake_wait("a thread's end", has_ended, &threads[index], SHAKE_NEVER);
}

unsigned shake_self(void)
{
    return (unsigned)(current - threads);
}

unsigned shake_thread_count(void)
{
    return this_run.thread_count;
}

uint64_t shake_now_ns(void)
{
    return this_run.now_ns;
}

static void *run_scenario(void *unused)
{
    this_run.scenario();
    return unused;
}

uint64_t shake_run(const char *name, void (*scenario)(void), uint64_t seed)
{
    memset(&this_run, 0, sizeof this_run);
    this_run.name = name;
    this_run.scenario = scenario;
    this_run.seed = this_run.random = seed;
    this_run.now_ns = START_NS;
    this_run.switch_odds = SHAKE_PICK(4, 16, 64, 1024);
    this_run.stall_odds = SHAKE_PICK(16, 64, 256, 2048);

    SHAKE_CHECK(LOCALS_SIZE <= sizeof outside.locals);
    memcpy(outside.locals, LOCALS, LOCALS_SIZE);
    shake_memory_begin();
    shake_spawn(run_scenario, NULL);
    switch_threads();
    shake_memory_end();
    return this_run.steps;
}
