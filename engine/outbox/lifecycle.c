/* Starting an outbox's threads, draining, and closing. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/outbox/relay/relay.h"

/* Other instances do not say when they have finished their share of a drain. */
#define DRAIN_LOOK_NS (50 * AKL_NS_PER_MS)
/* Nor does an engine in poll mode tell the outbox that it has confirmations to serve. */
#define SERVE_LOOK_NS AKL_NS_PER_MS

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

static ackline_status start_thread(ackline_outbox *outbox, const char *role, void (*run)(void *),
                                   void *argument)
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

/* The sweeper comes last: until it runs, nothing else will tell the workers to end. */
static ackline_status start_relay(ackline_outbox *outbox, akl_relay *relay)
{
    ackline_status status = ACKLINE_OK;

    for (uint32_t i = 0; i < relay->destination->threads && status == ACKLINE_OK; i++)
        status = start_thread(outbox, "handler", akl_worker_run, relay);
    if (status == ACKLINE_OK &&
        (relay->destination->producer || relay->destination->dead_letter_producer))
        status = start_thread(outbox, "confirm", akl_confirmer_run, relay);
    if (status == ACKLINE_OK)
        status = start_thread(outbox, "sweeper", akl_sweeper_run, relay);
    if (status != ACKLINE_OK)
        akl_relay_finish(relay);
    return status;
}

/* The heartbeat comes last, so that a start that fails has taken no lease. */
static ackline_status start_threads(ackline_outbox *outbox)
{
    const bool needs_upkeep = outbox->relay_count || outbox->options.keep_completed_ns ||
                              akl_quota_is_set(&outbox->quota);
    ackline_status status = start_thread(outbox, "commit", akl_committer_run, outbox);

    /* From here on, whatever a racing call schedules has a thread to store it. */
    atomic_store(&outbox->started, status == ACKLINE_OK);
    for (size_t i = 0; i < outbox->relay_count && status == ACKLINE_OK; i++)
        status = start_relay(outbox, outbox->relays[i]);
    if (status == ACKLINE_OK && needs_upkeep)
        status = start_thread(outbox, "upkeep", akl_upkeep_run, outbox);
    if (status == ACKLINE_OK && outbox->relay_count && outbox->store.await_commit)
        status = start_thread(outbox, "listen", akl_listener_run, outbox);
    if (status == ACKLINE_OK && outbox->relay_count)
        status = start_thread(outbox, "lease", akl_heartbeat_run, outbox);
    return status;
}

/* The suffix keeps a restarted process from taking its predecessor's leases for its own. */
static void name_instance(ackline_outbox *outbox)
{
    char host[65] = "", printable[200];

    if (!outbox->instance[0]) {
        gethostname(host, sizeof host - 1);
        snprintf(outbox->instance, sizeof outbox->instance, "%s:%ld",
                 akl_escape(printable, sizeof printable, ackline_text(host)), (long)getpid());
    }
    const size_t size = strlen(outbox->instance);
    snprintf(outbox->instance + size, sizeof outbox->instance - size, "/%012" PRIx64,
             akl_random(akl_prepared_thread()) >> 16);
}

/* Under the lock. */
static void begin_close(ackline_outbox *outbox)
{
    atomic_store(&outbox->closing, true);
    akl_committer_close(&outbox->committer);
    eventfd_write(outbox->closing_fd, 1);
    akl_unpark(&outbox->upkeep_parker);
    for (size_t i = 0; i < outbox->relay_count; i++)
        akl_unpark(&outbox->relays[i]->parker);
    akl_event_notify(&outbox->progress);
}

/* Under the lock. */
static ackline_status start_once(ackline_outbox *outbox)
{
    if (atomic_load(&outbox->closing))
        return ackline_set_error(ACKLINE_CLOSED, "the outbox is closed");
    if (atomic_load(&outbox->started))
        return ACKLINE_OK;

    ackline_status status = ackline_engine_start(outbox->engine);
    if (status == ACKLINE_OK)
        status = akl_quota_count(&outbox->quota, &outbox->store);
    if (status != ACKLINE_OK)
        return status;

    name_instance(outbox);
    status = start_threads(outbox);
    if (status != ACKLINE_OK)
        begin_close(outbox);
    return status;
}

ackline_status ackline_outbox_start(ackline_outbox *outbox)
{
    ackline_status status = akl_outbox_check(outbox);
    if (status != ACKLINE_OK || (atomic_load(&outbox->started) && !atomic_load(&outbox->closing)))
        return status;

    pthread_mutex_lock(&outbox->lock);
    status = start_once(outbox);
    pthread_mutex_unlock(&outbox->lock);
    return status;
}

/* Any of the engine's callbacks may hold up a pump or a slot that the outbox's sends need. */
static ackline_status check_may_await_relays(const ackline_outbox *outbox, const char *call)
{
    const ackline_status status = akl_outbox_check_may_wait(outbox, call);
    if (status == ACKLINE_OK && akl_callback_depth(outbox->environment))
        return ackline_set_error(ACKLINE_INVALID,
                                 "cannot %s an outbox inside a callback of its engine", call);
    return status;
}

/* In poll mode, direct sends keep their slots until they are served, and ours may need those. */
static void await_progress(ackline_outbox *outbox, uint32_t key, uint64_t deadline_ns)
{
    while (akl_engine_is_polled(outbox->engine) && akl_event_key(&outbox->progress) == key &&
           !akl_deadline_passed(deadline_ns)) {
        akl_poll_serve(outbox->engine, SIZE_MAX);
        akl_event_wait(&outbox->progress, key,
                       akl_least(deadline_ns, akl_deadline_after(SERVE_LOOK_NS)));
    }
    akl_event_wait(&outbox->progress, key, deadline_ns);
}

static ackline_status find_deliverable(ackline_outbox *outbox, akl_relay *relay, bool *any)
{
    if (akl_relay_is_stopping(relay))
        return ackline_set_error(ACKLINE_CLOSED, "the outbox, or the producer of \"%s\", is closed",
                                 relay->destination->id);
    /* Read first: joining is what turns another owner's held rows into deliverable ones. */
    const bool has_joined = atomic_load(&relay->has_joined);
    const ackline_status status = outbox->store.deliverable(
        relay->destination->id, akl_outbox_unix_ns(outbox), any, outbox->store.state);
    *any = *any || !has_joined || atomic_load(&relay->in_flight);
    return status;
}

/* Relaxed: a sweeper counts an attempt before it lowers `in_flight`, which is seq_cst. */
static uint64_t attempts_ended(const ackline_outbox *outbox)
{
    uint64_t total = 0;
    for (size_t outcome = 0; outcome < AKL_ATTEMPT_OUTCOMES; outcome++) {
        if (outcome != AKL_ATTEMPT_COMPATIBILITY_DEFERRED)
            total +=
                atomic_load_explicit(&outbox->counters.attempts[outcome], memory_order_relaxed);
    }
    return total;
}

static ackline_status find_unfinished(ackline_outbox *outbox, bool *any)
{
    const uint64_t ended_before = attempts_ended(outbox);
    ackline_status status = ACKLINE_OK;

    for (size_t i = 0; i < outbox->relay_count && !*any && status == ACKLINE_OK; i++)
        status = find_deliverable(outbox, outbox->relays[i], any);
    /* A handler that ended meanwhile may have scheduled for a destination already found empty. */
    *any = *any || attempts_ended(outbox) != ended_before;
    return status;
}

ackline_status ackline_outbox_drain(ackline_outbox *outbox, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = akl_deadline_after(timeout_ns);
    ackline_status status = check_may_await_relays(outbox, "drain");
    if (status == ACKLINE_OK)
        status = ackline_outbox_start(outbox);
    if (status == ACKLINE_OK)
        status = akl_committer_flush(outbox, deadline_ns);
    if (status == ACKLINE_OK)
        ackline_outbox_wake(outbox);

    while (status == ACKLINE_OK) {
        const uint32_t key = akl_event_key(&outbox->progress);
        bool any = false;
        status = find_unfinished(outbox, &any);
        if (!any || status != ACKLINE_OK)
            break;
        if (akl_deadline_passed(deadline_ns))
            return ACKLINE_TIMEOUT;
        await_progress(outbox, key, akl_least(deadline_ns, akl_deadline_after(DRAIN_LOOK_NS)));
    }
    return status;
}

ackline_status ackline_outbox_close(ackline_outbox *outbox, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = akl_deadline_after(timeout_ns);
    const ackline_status status = check_may_await_relays(outbox, "close");
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&outbox->lock);
    begin_close(outbox);
    pthread_mutex_unlock(&outbox->lock);
    if (akl_committer_flush(outbox, deadline_ns) != ACKLINE_OK)
        return ACKLINE_TIMEOUT;
    for (;;) {
        const uint32_t key = akl_event_key(&outbox->progress);
        if (!atomic_load(&outbox->running_threads))
            return ACKLINE_OK;
        if (akl_deadline_passed(deadline_ns))
            return ACKLINE_TIMEOUT;
        await_progress(outbox, key, deadline_ns);
    }
}

void ackline_outbox_destroy(ackline_outbox *outbox)
{
    if (!outbox || !akl_may_destroy(outbox->engine, "ackline_outbox_destroy"))
        return;
    const ackline_status status = ackline_outbox_close(outbox, ACKLINE_FOREVER);
    if (status == ACKLINE_INVALID)
        ackline_engine_log(outbox->engine, ACKLINE_LOG_ERROR,
                           "cannot destroy an outbox inside one of its callbacks");
    if (status != ACKLINE_OK)
        return;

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
