/* Making an outbox, and what its parts share. */
#include "engine/outbox/outbox.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/heap.h"
#include "engine/outbox/relay/relays.h"
#include "engine/outbox/writer/writer.h"

#define KNOWN_FLAGS (ACKLINE_OUTBOX_POLL | ACKLINE_OUTBOX_STOP_AT_FAILURE)
#define MIN_LEASE_NS (10 * AKL_NS_PER_MS)
#define MAX_INTERVAL_NS (86400 * AKL_NS_PER_SECOND)
#define MAX_INSTANCE_BYTES 200

_Thread_local const ackline_outbox *akl_current_outbox;

ackline_status akl_outbox_check(const ackline_outbox *outbox)
{
    if (outbox)
        return ackline_engine_check(outbox->engine);
    ackline_set_error(ACKLINE_INVALID, "outbox is NULL");
    return ACKLINE_INVALID;
}

ackline_status akl_outbox_check_may_wait(const ackline_outbox *outbox, const char *call)
{
    const ackline_status status = akl_outbox_check(outbox);
    if (status == ACKLINE_OK && akl_current_outbox == outbox)
        return ackline_set_error(ACKLINE_INVALID, "cannot %s an outbox inside one of its callbacks",
                                 call);
    return status;
}

uint64_t akl_outbox_store_clock(const ackline_outbox *outbox)
{
    return outbox->options.now_unix_ns ? outbox->options.now_unix_ns(outbox->options.user) : 0;
}

uint64_t akl_outbox_unix_ns(const ackline_outbox *outbox)
{
    return outbox->options.now_unix_ns ? akl_outbox_store_clock(outbox) : akl_unix_ns();
}

uint64_t akl_outbox_unix_after(const ackline_outbox *outbox, uint64_t delay_ns)
{
    return akl_least(akl_add_saturating(akl_outbox_unix_ns(outbox), delay_ns), INT64_MAX);
}

uint64_t akl_outbox_upkeep_interval_ns(const ackline_outbox *outbox)
{
    return 4 * outbox->options.poll_interval_ns;
}

void akl_outbox_store_failed(ackline_outbox *outbox, const char *doing)
{
    const uint64_t now_ns = akl_now(outbox->environment);
    /* Relaxed: it only thins out the log. */
    uint64_t next_ns = atomic_load_explicit(&outbox->next_store_log_ns, memory_order_relaxed);

    if (now_ns >= next_ns && atomic_compare_exchange_strong_explicit(
                                 &outbox->next_store_log_ns, &next_ns, now_ns + AKL_NS_PER_SECOND,
                                 memory_order_relaxed, memory_order_relaxed))
        ackline_engine_log(outbox->engine, ACKLINE_LOG_ERROR, "the outbox could not %s: %s", doing,
                           ackline_last_error());
    akl_count(&outbox->counters.store_errors, 1);
}

static ackline_status read_options(const ackline_outbox_options *given,
                                   ackline_outbox_options *options)
{
    ackline_status status =
        akl_read_struct(options, sizeof *options, given, "ackline_outbox_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(options->flags, KNOWN_FLAGS, "ackline_outbox_options");
    if (status != ACKLINE_OK)
        return status;

    if (!options->poll_interval_ns)
        options->poll_interval_ns = 250 * AKL_NS_PER_MS;
    options->poll_interval_ns = akl_least(options->poll_interval_ns, MAX_INTERVAL_NS);
    if (!options->lease_ns)
        options->lease_ns = 10 * AKL_NS_PER_SECOND;
    if (!options->max_message_bytes)
        options->max_message_bytes = 1 << 20;
    if (!options->max_queued_bytes)
        options->max_queued_bytes = 16 << 20;

    if (options->poll_interval_ns < AKL_NS_PER_MS)
        return ackline_set_error(ACKLINE_INVALID, "poll_interval_ns is below 1 ms");
    if (options->lease_ns < MIN_LEASE_NS || options->lease_ns > MAX_INTERVAL_NS)
        return ackline_set_error(ACKLINE_INVALID, "lease_ns is not from 10 ms to a day");
    if (options->max_message_bytes > 1 << 30)
        return ackline_set_error(ACKLINE_INVALID, "max_message_bytes is above 1 GiB");
    if (options->instance && !akl_is_printable_name(options->instance, MAX_INSTANCE_BYTES))
        return ackline_set_error(ACKLINE_INVALID,
                                 "instance must be 1 to 200 printable ASCII characters");
    return ACKLINE_OK;
}

static ackline_status read_store(const ackline_store *given, ackline_store *store)
{
    const ackline_status status = akl_read_struct(store, sizeof *store, given, "ackline_store");
    if (status != ACKLINE_OK)
        return status;
    if (!store->system || !store->append || !store->fetch || !store->write || !store->resume ||
        !store->tripped_topics || !store->lease || !store->unserved || !store->deliverable ||
        !store->list || !store->amend || !store->purge || !store->backlog || !store->owners)
        return ackline_set_error(ACKLINE_INVALID, "the store is NULL, or lacks a method");
    return akl_check_flags(store->flags, ACKLINE_STORE_WHOLE_MESSAGES, "ackline_store");
}

static bool uses(akl_client *client, const ackline_producer *producer)
{
    const ackline_outbox *outbox = AKL_CONTAINER_OF(client, ackline_outbox, client);
    const size_t count = atomic_load(&outbox->destination_count);

    for (size_t i = 0; i < count; i++) {
        const ackline_destination *destination = outbox->destinations[i];
        if (producer == destination->producer || producer == destination->dead_letter_producer)
            return true;
    }
    return false;
}

static void init_parts(ackline_outbox *outbox)
{
    outbox->client = (akl_client){.kind = "outbox",
                                  .uses = uses,
                                  .prepare_metrics = akl_outbox_prepare_metrics,
                                  .add_metrics = akl_outbox_add_metrics};
    if (outbox->options.instance)
        snprintf(outbox->instance, sizeof outbox->instance, "%s", outbox->options.instance);
    outbox->options.instance = NULL;
    outbox->quota.cap =
        (akl_amount){outbox->options.max_pending_rows, outbox->options.max_pending_bytes};
    pthread_mutex_init(&outbox->start_lock, NULL);
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_mutex_init(&outbox->quota.lock, NULL);
    akl_parker_init(&outbox->upkeep_parker, false);
}

ackline_status ackline_outbox_create(ackline_engine *engine, ackline_store *store,
                                     const ackline_outbox_options *options, ackline_outbox **out)
{
    ackline_outbox_options our_options;
    ackline_store our_store;

    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = read_options(options, &our_options);
    if (status == ACKLINE_OK)
        status = read_store(store, &our_store);
    if (status != ACKLINE_OK)
        return status;

    const akl_services services = akl_engine_services(engine);
    ackline_outbox *outbox =
        akl_allocate_zeroed(services.environment, sizeof *outbox, _Alignof(ackline_outbox));
    if (!outbox)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for an outbox");
    outbox->engine = engine;
    outbox->environment = services.environment;
    outbox->log = services.log;
    outbox->tracing = services.tracing;
    outbox->store = our_store;
    outbox->given_store = store;
    outbox->options = our_options;
    init_parts(outbox);

    outbox->closing_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (outbox->closing_fd < 0 || !akl_writer_create(outbox) || !akl_relays_create(outbox) ||
        !akl_store_use_begin(outbox)) {
        akl_outbox_free(outbox);
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory or descriptor for an outbox");
    }
    akl_engine_attach(engine, &outbox->client);
    *out = outbox;
    return ACKLINE_OK;
}

void akl_outbox_free(ackline_outbox *outbox)
{
    akl_relays_destroy(outbox);
    akl_writer_destroy(outbox);
    for (size_t i = 0; i < outbox->destination_count; i++)
        ackline_engine_release(outbox->engine, outbox->destinations[i]);
    if (outbox->closing_fd >= 0)
        close(outbox->closing_fd);
    akl_parker_destroy(&outbox->upkeep_parker);
    pthread_mutex_destroy(&outbox->start_lock);
    pthread_mutex_destroy(&outbox->quota.lock);
    pthread_mutex_destroy(&outbox->lock);
    ackline_engine_release(outbox->engine, outbox);
}

static bool is_foreign(const ackline_outbox *outbox, const ackline_producer *producer)
{
    return producer && akl_producer_engine(producer) != outbox->engine;
}

/* Under the lock. */
static ackline_status insert_destination(ackline_outbox *outbox, ackline_destination *destination)
{
    const char *problem = NULL;

    if (atomic_load(&outbox->started) || atomic_load(&outbox->closing))
        problem = "the outbox has started";
    else if (outbox->destination_count == AKL_MAX_DESTINATIONS)
        problem = "the outbox already has 256";
    else if (is_foreign(outbox, destination->producer) ||
             is_foreign(outbox, destination->dead_letter_producer))
        problem = "its producer belongs to another engine";
    for (size_t i = 0; i < outbox->destination_count; i++) {
        if (strcmp(outbox->destinations[i]->id, destination->id) == 0)
            problem = "its id is taken";
    }
    if (problem)
        return ackline_set_error(ACKLINE_INVALID, "destination \"%s\": %s", destination->id,
                                 problem);

    if (akl_destination_is_served(destination) && !akl_relays_add(outbox, destination))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a destination");
    outbox->destinations[outbox->destination_count] = destination;
    outbox->destination_count++;
    return ACKLINE_OK;
}

ackline_status ackline_outbox_add(ackline_outbox *outbox, const ackline_destination *destination)
{
    ackline_destination *copy = NULL;
    ackline_status status = akl_outbox_check(outbox);
    if (status == ACKLINE_OK)
        status = akl_destination_copy(outbox->engine, destination, &copy);
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&outbox->lock);
    status = insert_destination(outbox, copy);
    pthread_mutex_unlock(&outbox->lock);
    if (status != ACKLINE_OK)
        ackline_engine_release(outbox->engine, copy);
    return status;
}

void ackline_outbox_wake(ackline_outbox *outbox)
{
    if (akl_outbox_check(outbox) == ACKLINE_OK && atomic_load(&outbox->started))
        akl_relays_wake(outbox);
}

/* Relaxed: a counter orders nothing. */
static uint64_t read_counter(const _Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

ackline_status ackline_outbox_read_stats(ackline_outbox *outbox, ackline_outbox_stats *stats)
{
    const ackline_status status = akl_outbox_check(outbox);
    if (status != ACKLINE_OK)
        return status;

    const akl_outbox_counters *counters = &outbox->counters;
    ackline_outbox_stats ours = {
        .struct_size = sizeof ours,
        .scheduled = read_counter(&counters->scheduled),
        .duplicates = read_counter(&counters->duplicates),
        .schedule_errors = read_counter(&counters->schedule_errors),
        .attempts_completed = read_counter(&counters->attempts[AKL_ATTEMPT_COMPLETED]),
        .attempts_retry_scheduled = read_counter(&counters->attempts[AKL_ATTEMPT_RETRY_SCHEDULED]),
        .attempts_failed = read_counter(&counters->attempts[AKL_ATTEMPT_FAILED]),
        .attempts_compatibility_deferred =
            read_counter(&counters->attempts[AKL_ATTEMPT_COMPATIBILITY_DEFERRED]),
        .attempts_error = read_counter(&counters->attempts[AKL_ATTEMPT_ERROR]),
        .holds = read_counter(&counters->holds),
        .sweeps = read_counter(&counters->sweeps),
        .store_errors = read_counter(&counters->store_errors),
    };
    if (atomic_load(&outbox->started))
        akl_relays_add_stats(outbox, &ours);
    return akl_write_struct(stats, &ours, sizeof ours, "ackline_outbox_stats");
}
