#include "command/relay_service.h"

#include "command/command.h"
#include "command/console.h"
#include "command/health_log.h"
#include "command/output.h"
#include "command/signals.h"
#include "command/tracing.h"
#include "engine/base/deadline.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <string.h>

#define STEP_NS (100 * AKL_NS_PER_MS) /* how long a wait may take to notice a signal */
#define EXPLAIN_AFTER_NS (2000 * AKL_NS_PER_MS)

static const akl_route *route_of(const akl_relay_plan *plan, const ackline_producer *producer)
{
    const akl_route *route = plan->routes;
    while (route->destination.producer != producer)
        route++;
    return route;
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    akl_relay *relay = user;
    pthread_mutex_lock(&relay->lock);
    akl_summary_count(&relay->summary, confirmation->outcome);
    pthread_mutex_unlock(&relay->lock);
    if (!relay->json)
        return;

    akl_place place;
    bool has_place = relay->find_place && relay->find_place(confirmation, &place, relay->user);
    json_t *object = akl_confirmation_json(confirmation, has_place ? &place : NULL);
    const char *id = route_of(relay->plan, confirmation->producer)->destination.id;
    json_object_set_new(object, "destination", json_string(id));
    akl_output_json(object);
    akl_output_flush(); /* the record is marked done once this returns */
}

static ackline_status open_route(akl_relay *relay, akl_route *route)
{
    ackline_destination *destination = &route->destination;
    if (relay->only_stores) {
        *destination = (ackline_destination)ACKLINE_DESTINATION(.id = destination->id);
        const ackline_property *unused = akl_scheme_property(route->target.properties);
        return unused ? ackline_set_error(ACKLINE_INVALID,
                                          "with --no-relay there is no producer to take \"%s\"",
                                          unused->name)
                      : ACKLINE_OK;
    }
    /* Metrics and logs tell producers apart by name. */
    ackline_producer_options options;
    if (akl_target_read_options(&route->target, &options) == ACKLINE_OK && !options.name)
        akl_target_set(&route->target, "name", destination->id);
    const ackline_status status =
        akl_target_open(&route->target, relay->engine, &destination->producer);
    if (destination->dead_letter_topic)
        destination->dead_letter_producer = destination->producer;
    return status;
}

/* Returns an exit status. */
static int open_producers(akl_relay *relay)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = relay->metrics_address ? ACKLINE_ENGINE_TIMED : 0,
                               .confirm_threads = 1, .on_confirm = on_confirm,
                               .on_log = akl_console_log, .on_health = akl_log_health,
                               .user = relay, .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND,
                               .log_level = akl_log_level());
    ackline_status status = ackline_engine_create(&options, &relay->engine);
    if (status == ACKLINE_OK)
        status = akl_tracing_attach(relay->engine, relay->trace);
    if (status != ACKLINE_OK)
        return akl_exit_status(status);

    for (size_t i = 0; i < relay->plan->route_count && status == ACKLINE_OK; i++) {
        akl_route *route = &relay->plan->routes[i];
        status = open_route(relay, route);
        if (status != ACKLINE_OK)
            akl_say("destination %s: %s", route->destination.id, ackline_last_error());
    }
    return akl_exit_status_of(status);
}

static ackline_status open_outbox(akl_relay *relay)
{
    akl_relay_plan *plan = relay->plan;
    plan->outbox.struct_size = sizeof plan->outbox;
    akl_target_set(&plan->store, "create", relay->creates_store ? "true" : "false");
    ackline_status status = ackline_store_open(
        relay->engine, plan->outbox_url, plan->store.properties, plan->store.count, &relay->store);
    if (status != ACKLINE_OK)
        return status;
    status = ackline_outbox_create(relay->engine, relay->store, &plan->outbox, &relay->outbox);
    for (size_t i = 0; i < plan->route_count && status == ACKLINE_OK; i++)
        status = ackline_outbox_add(relay->outbox, &plan->routes[i].destination);
    return status;
}

int akl_relay_start(akl_relay *relay)
{
    pthread_mutex_init(&relay->lock, NULL);
    /* Producers first: a mistyped URL then leaves no new database behind. */
    const int exit_status = open_producers(relay);
    if (exit_status != AKL_EXIT_OK)
        return exit_status;
    ackline_status status = open_outbox(relay);
    if (status == ACKLINE_OK)
        status = akl_metrics_server_start(relay->engine, relay->metrics_address, &relay->metrics);
    if (status != ACKLINE_OK)
        return akl_exit_status(status);
    akl_signals_catch();
    relay->start_ns = akl_monotonic_ns();
    return akl_exit_status(ackline_outbox_start(relay->outbox));
}

bool akl_relay_should_stop(void)
{
    return akl_stop_is_requested() || akl_output_has_failed();
}

void akl_relay_show_progress(akl_relay *relay)
{
    if (!akl_progress_is_due())
        return;
    pthread_mutex_lock(&relay->lock);
    akl_summary_show_progress(&relay->summary);
    pthread_mutex_unlock(&relay->lock);
}

/* Nothing else would tell why a restarted relay sits still. */
static bool explain_idleness(akl_relay *relay)
{
    ackline_outbox_stats stats = ACKLINE_OUTBOX_STATS();
    ackline_outbox_read_stats(relay->outbox, &stats);
    if (stats.in_flight || stats.store_errors ||
        stats.partitions == relay->plan->route_count * ACKLINE_OUTBOX_PARTITIONS)
        return false;
    akl_say(
        "other relays hold some partitions; one that was killed keeps them until its lease ends");
    return true;
}

static bool note_row(const ackline_row *row, void *is_found)
{
    (void)row;
    *(bool *)is_found = true;
    return false;
}

/* A drain does not wait for these, so its end does not mean that all was delivered. */
static bool has_stuck_records(const akl_relay *relay, const char *destination)
{
    const ackline_row_filter filter =
        ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_FAILED) |
                                     ACKLINE_ROWS(ACKLINE_ROW_HELD) |
                                     ACKLINE_ROWS(ACKLINE_ROW_BEHIND),
                           .destination = destination, .limit = 1);
    bool is_found = false;
    if (!akl_succeeded(ackline_outbox_list(relay->outbox, &filter, note_row, &is_found)))
        return true;
    if (is_found)
        akl_say("destination %s: some records have failed, are held, or wait behind another; "
                "see 'ackline outbox list'",
                destination);
    return is_found;
}

static bool is_all_delivered(const akl_relay *relay)
{
    bool is_clear = true;
    for (size_t i = 0; i < relay->plan->route_count; i++)
        is_clear &= !has_stuck_records(relay, relay->plan->routes[i].destination.id);
    return is_clear;
}

bool akl_relay_drain(akl_relay *relay)
{
    uint64_t explain_at_ns = akl_monotonic_ns() + EXPLAIN_AFTER_NS;

    while (!akl_relay_should_stop()) {
        ackline_status status = ackline_outbox_drain(relay->outbox, STEP_NS);
        if (status == ACKLINE_OK)
            return is_all_delivered(relay);
        if (status == ACKLINE_STORE) /* the outbox logs it, and recovers by itself */
            akl_signals_poll(NULL, 0, AKL_PROGRESS_MS);
        else if (status != ACKLINE_TIMEOUT)
            return akl_succeeded(status);
        if (akl_monotonic_ns() >= explain_at_ns && explain_idleness(relay))
            explain_at_ns = UINT64_MAX;
        akl_relay_show_progress(relay);
    }
    return false;
}

/* One turn of a wait that only a second signal may cut short. False once that has come. */
static bool should_keep_waiting(akl_relay *relay)
{
    if (akl_stop_is_requested() && !relay->has_explained_wait) {
        akl_say("waiting for the records in flight; interrupt again to leave them pending");
        relay->has_explained_wait = true;
    }
    return !akl_give_up_is_requested();
}

void akl_relay_flush(akl_relay *relay)
{
    while (ackline_outbox_flush(relay->outbox, STEP_NS) == ACKLINE_TIMEOUT &&
           should_keep_waiting(relay))
        continue;
}

void akl_relay_close(akl_relay *relay)
{
    relay->stats = (ackline_outbox_stats)ACKLINE_OUTBOX_STATS();
    for (;;) {
        const ackline_status status = ackline_outbox_close(relay->outbox, STEP_NS);
        ackline_outbox_read_stats(relay->outbox, &relay->stats);
        if (status != ACKLINE_TIMEOUT)
            return;
        if (should_keep_waiting(relay))
            continue;
        ackline_engine_close_begin(relay->engine, 0);
        /* Unlike a close, this gives up on a silent store. */
        if (ackline_outbox_try_destroy(relay->outbox, 0) == ACKLINE_OK) {
            relay->outbox = NULL;
            return;
        }
    }
}

bool akl_relay_report(akl_relay *relay)
{
    akl_summary_print(&relay->summary, akl_monotonic_ns() - relay->start_ns, stderr);
    for (size_t i = 0; i < relay->plan->route_count; i++)
        akl_summary_print_trips(relay->plan->routes[i].destination.producer, stderr);

    fprintf(stderr, "records   %" PRIu64 " completed, %" PRIu64 " failed, %" PRIu64 " held\n",
            relay->stats.attempts_completed, relay->stats.attempts_failed, relay->stats.holds);
    return relay->stats.attempts_failed == 0;
}

void akl_relay_release(akl_relay *relay)
{
    akl_metrics_server_stop(relay->metrics);
    /* Unlike destroy, it does not wait for a silent store to count for the metrics. */
    ackline_outbox_try_destroy(relay->outbox, ACKLINE_FOREVER);
    ackline_store_destroy(relay->store);
    ackline_engine_destroy(relay->engine);
    pthread_mutex_destroy(&relay->lock);
}
