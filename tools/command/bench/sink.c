#include "command/bench/sink.h"

#include "command/command.h"
#include "command/console.h"
#include "command/health_log.h"
#include "command/signals.h"
#include "engine/base/deadline.h"

#include <ackline/extension.h>
#include <ackline/memory.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define POLL_MS 5
#define LEASE_WAIT_NS (30 * AKL_NS_PER_SECOND)
/* A close gives up on a store whose call filled the last second of its wait. */
#define CLOSE_STEP_NS (1100 * AKL_NS_PER_MS)

/* An outbox keeps no token, so a record's id carries it: RUN.TOKEN.NUMBER, in hexadecimal. */
#define RECORD_ID_BYTES 80
#define TOKEN_OFFSET 37

static uint64_t token_of(const ackline_confirmation *confirmation)
{
    if (!(confirmation->flags & ACKLINE_CONFIRMATION_FROM_OUTBOX))
        return confirmation->token;
    char id[RECORD_ID_BYTES] = {0};
    memcpy(id, confirmation->id.data, akl_least(confirmation->id.size, sizeof id - 1));
    return strtoull(id + TOKEN_OFFSET, NULL, 16);
}

static bool fail(akl_bench_sink *sink)
{
    return !atomic_exchange_explicit(&sink->has_failed, true, memory_order_relaxed);
}

bool akl_bench_sink_has_failed(akl_bench_sink *sink)
{
    return atomic_load_explicit(&sink->has_failed, memory_order_relaxed);
}

static void raise_to(_Atomic uint64_t *latest, uint64_t value)
{
    uint64_t seen = atomic_load_explicit(latest, memory_order_relaxed);
    while (seen < value && !atomic_compare_exchange_weak_explicit(
                               latest, &seen, value, memory_order_relaxed, memory_order_relaxed))
        continue;
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    akl_bench_sink *sink = user;
    if (confirmation->producer != sink->producer)
        return; /* a leftover record */
    const uint64_t token = token_of(confirmation);
    if (confirmation->outcome == ACKLINE_ACKED && token)
        akl_recorder_add(&sink->confirm_ns, akl_monotonic_ns() - token);
    if (sink->outbox)
        raise_to(&sink->last_record_ns, akl_monotonic_ns());
    if (confirmation->outcome != ACKLINE_ACKED && sink->outbox && fail(sink))
        akl_say("a record was not acked, so the run ends");
    if (sink->is_closed_loop)
        sem_post(&sink->window);
}

static void on_stored(const ackline_receipt *receipt, void *user)
{
    akl_bench_sink *sink = user;
    if (receipt->status == ACKLINE_OK)
        akl_recorder_add(&sink->store_ns, akl_monotonic_ns() - receipt->token);
    else if (fail(sink))
        akl_say("not stored: %s", receipt->error);
}

static void note_owner(const ackline_owner *owner, void *is_in_use)
{
    *(bool *)is_in_use |= strcmp(owner->destination, AKL_BENCH_NAME) == 0;
}

/* A run that was killed keeps its leases for a while. One that is alive keeps its records. */
static ackline_status await_other_runs(ackline_outbox *outbox)
{
    const uint64_t deadline_ns = akl_deadline_after(LEASE_WAIT_NS);
    for (bool is_first = true;; is_first = false) {
        bool is_in_use = false;
        const ackline_status status = ackline_outbox_list_owners(outbox, note_owner, &is_in_use);
        if (status != ACKLINE_OK || !is_in_use)
            return status;
        if (akl_deadline_passed(deadline_ns) || akl_stop_is_requested())
            return ackline_set_error(ACKLINE_TIMEOUT, "another bench is using this outbox");
        if (is_first)
            akl_say("waiting for the leases of another bench to end");
        akl_signals_poll(NULL, 0, AKL_PROGRESS_MS);
    }
}

/* Ack the records of our own destination into nothing. No other destination is touched. */
static ackline_status remove_leftovers(akl_bench_sink *sink)
{
    const ackline_outbox_options options = ACKLINE_OUTBOX_OPTIONS();
    const ackline_producer_options limits =
        ACKLINE_PRODUCER_OPTIONS(.name = "leftovers", .ring_bytes = 1 << 26,
                                 .max_message_bytes = 1 << 24);
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS();
    const ackline_row_filter filter = ACKLINE_ROW_FILTER(.destination = AKL_BENCH_NAME);
    ackline_destination destination = ACKLINE_DESTINATION(.id = AKL_BENCH_NAME);
    ackline_outbox *outbox = NULL;

    ackline_status status =
        ackline_memory_producer_create(sink->engine, &limits, &memory, &destination.producer);
    if (status == ACKLINE_OK)
        status = ackline_outbox_create(sink->engine, sink->store, &options, &outbox);
    if (status == ACKLINE_OK)
        status = await_other_runs(outbox);
    if (status == ACKLINE_OK)
        status = ackline_outbox_add(outbox, &destination);
    if (status == ACKLINE_OK)
        status = ackline_outbox_discard(outbox, &filter, NULL);
    if (status == ACKLINE_OK) {
        do
            status = ackline_outbox_drain(outbox, AKL_BENCH_WAIT_NS);
        while (status == ACKLINE_TIMEOUT && !akl_give_up_is_requested());
    }
    ackline_outbox_destroy(outbox);
    ackline_producer_destroy(destination.producer);
    return status;
}

/* Or the wait for leases would be measured. */
static ackline_status await_partitions(ackline_outbox *outbox)
{
    const uint64_t deadline_ns = akl_deadline_after(LEASE_WAIT_NS);
    ackline_outbox_stats stats = ACKLINE_OUTBOX_STATS();
    while (ackline_outbox_read_stats(outbox, &stats) == ACKLINE_OK &&
           stats.partitions < ACKLINE_OUTBOX_PARTITIONS && !akl_stop_is_requested()) {
        if (akl_deadline_passed(deadline_ns))
            return ackline_set_error(ACKLINE_TIMEOUT, "cannot lease the outbox's partitions");
        akl_signals_poll(NULL, 0, POLL_MS);
    }
    return ACKLINE_OK;
}

static ackline_status open_outbox(akl_bench_sink *sink, const char *url, const akl_target *target)
{
    ackline_producer_options limits;
    akl_target_read_options(target, &limits); /* the producer has accepted them */
    ackline_outbox_options options = sink->relay_plan.outbox;
    options.struct_size = sizeof options;
    options.max_message_bytes = limits.max_message_bytes;
    options.on_stored = on_stored;
    options.user = sink;
    ackline_destination *destination = &sink->relay_plan.routes->destination;
    destination->producer = sink->producer;
    if (destination->dead_letter_topic)
        destination->dead_letter_producer = sink->producer;
    ackline_uuid7(sink->run_id);

    const akl_target *store = &sink->relay_plan.store;
    ackline_status status =
        ackline_store_open(sink->engine, url, store->properties, store->count, &sink->store);
    if (status == ACKLINE_OK)
        status = remove_leftovers(sink); /* of a run that was killed */
    if (status == ACKLINE_OK)
        status = ackline_outbox_create(sink->engine, sink->store, &options, &sink->outbox);
    if (status == ACKLINE_OK)
        status = ackline_outbox_add(sink->outbox, destination);
    if (status == ACKLINE_OK)
        status = ackline_outbox_start(sink->outbox);
    return status == ACKLINE_OK ? await_partitions(sink->outbox) : status;
}

int akl_bench_sink_open(akl_bench_sink *sink, const akl_bench_plan *plan)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = on_confirm, .on_log = akl_console_log,
                               .on_health = akl_log_health, .user = sink,
                               .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND,
                               .log_level = akl_log_level());
    akl_recorder_init(&sink->confirm_ns);
    akl_recorder_init(&sink->store_ns);
    sem_init(&sink->window, 0, (unsigned)plan->in_flight);
    sink->is_closed_loop = plan->in_flight > 0;
    sink->is_in_memory =
        !plan->target.url || strncasecmp(plan->target.url, "memory:", strlen("memory:")) == 0;

    const akl_target *target = &plan->target;
    ackline_status status = ackline_engine_create(&options, &sink->engine);
    if (status == ACKLINE_OK && plan->outbox_url) {
        status = akl_plan_add_target(&sink->relay_plan, AKL_BENCH_NAME, target);
        target = &sink->relay_plan.routes->target;
    }
    if (status == ACKLINE_OK)
        status = akl_target_open(target, sink->engine, &sink->producer);
    if (status == ACKLINE_OK)
        status = ackline_engine_start(sink->engine);
    if (status == ACKLINE_OK && plan->outbox_url)
        status = open_outbox(sink, plan->outbox_url, target);

    ackline_health health = ACKLINE_HEALTH();
    while (status == ACKLINE_OK && ackline_producer_health(sink->producer, &health) == ACKLINE_OK &&
           health.state == ACKLINE_HEALTH_CONNECTING && !akl_stop_is_requested())
        akl_signals_poll(NULL, 0, POLL_MS);
    return akl_exit_status(status);
}

ackline_status akl_bench_sink_offer(akl_bench_sink *sink, const ackline_message *message,
                                    uint64_t number)
{
    if (!sink->outbox)
        return ackline_send_wait(sink->producer, message, AKL_BENCH_WAIT_NS);

    char id[RECORD_ID_BYTES];
    snprintf(id, sizeof id, "%s.%" PRIx64 ".%" PRIx64, sink->run_id, message->token, number);
    ackline_message record = *message;
    record.id = ackline_text(id);
    const ackline_schedule_options checked =
        ACKLINE_SCHEDULE_OPTIONS(.destination = AKL_BENCH_NAME);
    const ackline_status status = ackline_outbox_submit(sink->outbox, &record, &checked);
    if (status != ACKLINE_FULL)
        return status;
    ackline_outbox_flush(sink->outbox, AKL_BENCH_WAIT_NS);
    return ACKLINE_TIMEOUT;
}

bool akl_bench_sink_flush(akl_bench_sink *sink, uint64_t timeout_ns)
{
    if (!sink->outbox)
        return ackline_engine_flush(sink->engine, timeout_ns) != ACKLINE_TIMEOUT;
    ackline_status status = ackline_outbox_flush(sink->outbox, timeout_ns);
    if (status == ACKLINE_OK)
        status = ackline_outbox_drain(sink->outbox, timeout_ns);
    if (status != ACKLINE_OK && status != ACKLINE_TIMEOUT && fail(sink))
        akl_succeeded(status);
    return status == ACKLINE_OK;
}

void akl_bench_sink_give_up(akl_bench_sink *sink)
{
    if (sink->outbox)
        ackline_outbox_close(sink->outbox, 0);
    ackline_producer_close(sink->producer, 0);
    while (sink->outbox && ackline_outbox_close(sink->outbox, CLOSE_STEP_NS) == ACKLINE_TIMEOUT)
        continue;
    ackline_producer_close(sink->producer, ACKLINE_FOREVER);
}

void akl_bench_sink_release(akl_bench_sink *sink)
{
    ackline_outbox_destroy(sink->outbox);
    if (sink->outbox && (akl_give_up_is_requested() ||
                         (akl_bench_sink_has_failed(sink) && remove_leftovers(sink) != ACKLINE_OK)))
        akl_say("records for " AKL_BENCH_NAME " may be left in the outbox; the next bench removes "
                "them");
    ackline_store_destroy(sink->store);
    ackline_engine_destroy(sink->engine);
    akl_plan_release(&sink->relay_plan);
    sem_destroy(&sink->window);
    akl_recorder_release(&sink->confirm_ns);
    akl_recorder_release(&sink->store_ns);
}
