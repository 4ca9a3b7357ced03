#include "command/relay_service.h"

#include "command/command.h"
#include "command/console.h"
#include "command/output.h"
#include "command/signals.h"
#include "command/tracing.h"
#include "engine/base/deadline.h"
#include "engine/url/store_url.h"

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

static bool open_route(akl_relay *relay, akl_route *route)
{
    ackline_destination *destination = &route->destination;
    if (relay->only_stores) {
        *destination = (ackline_destination)ACKLINE_DESTINATION(.id = destination->id);
        const akl_property *unused = akl_scheme_property(route->target.properties);
        if (unused)
            akl_say("with --no-relay there is no producer to take \"%s\"", unused->name);
        return !unused;
    }
    /* Metrics and logs tell producers apart by name. */
    ackline_producer_options options;
    if (akl_target_read_options(&route->target, &options) == ACKLINE_OK && !options.name)
        akl_target_set(&route->target, "name", destination->id);
    if (akl_target_open(&route->target, relay->engine, &destination->producer) != ACKLINE_OK) {
        akl_say("destination %s: %s", destination->id, ackline_last_error());
        return false;
    }
    if (destination->dead_letter_topic)
        destination->dead_letter_producer = destination->producer;
    if (!route->target.url)
        akl_say("there is no --to, so records go to memory://, which acks and discards them");
    return true;
}

static bool open_producers(akl_relay *relay)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = relay->metrics_address ? ACKLINE_ENGINE_TIMED : 0,
                               .confirm_threads = 1, .on_confirm = on_confirm,
                               .on_log = akl_console_log, .user = relay,
                               .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND);
    bool is_open = akl_succeeded(ackline_engine_create(&options, &relay->engine)) &&
                   akl_succeeded(akl_tracing_attach(relay->engine, relay->trace));
    for (size_t i = 0; i < relay->plan->route_count && is_open; i++)
        is_open = open_route(relay, &relay->plan->routes[i]);
    return is_open;
}

static ackline_status open_outbox(akl_relay *relay)
{
    akl_relay_plan *plan = relay->plan;
    plan->outbox.struct_size = sizeof plan->outbox;
    ackline_status status =
        akl_store_open(relay->engine, plan->outbox_url, AKL_STORE_CREATE, &relay->store);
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
    if (!open_producers(relay))
        return AKL_EXIT_USAGE;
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
    ackline_outbox_stats stats = {.struct_size = sizeof stats};
    ackline_outbox_read_stats(relay->outbox, &stats);
    if (stats.in_flight || stats.store_errors ||
        stats.partitions == relay->plan->route_count * ACKLINE_OUTBOX_PARTITIONS)
        return false;
    akl_say(
        "other relays hold some partitions; one that was killed keeps them until its lease ends");
    return true;
}

bool akl_relay_drain(akl_relay *relay)
{
    uint64_t explain_at_ns = akl_monotonic_ns() + EXPLAIN_AFTER_NS;

    while (!akl_relay_should_stop()) {
        ackline_status status = ackline_outbox_drain(relay->outbox, STEP_NS);
        if (status == ACKLINE_OK)
            return true;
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

void akl_relay_close(akl_relay *relay)
{
    bool has_explained = false;
    while (ackline_outbox_close(relay->outbox, STEP_NS) == ACKLINE_TIMEOUT) {
        if (akl_stop_is_requested() && !has_explained) {
            akl_say("waiting for the records in flight; interrupt again to leave them pending");
            has_explained = true;
        }
        if (akl_give_up_is_requested())
            ackline_engine_close_begin(relay->engine, 0);
    }
}

bool akl_relay_report(akl_relay *relay)
{
    akl_summary_print(&relay->summary, akl_monotonic_ns() - relay->start_ns, stderr);
    for (size_t i = 0; i < relay->plan->route_count; i++)
        akl_summary_print_trips(relay->plan->routes[i].destination.producer, stderr);

    ackline_outbox_stats stats = {.struct_size = sizeof stats};
    ackline_outbox_read_stats(relay->outbox, &stats);
    fprintf(stderr, "records   %" PRIu64 " completed, %" PRIu64 " failed, %" PRIu64 " held\n",
            stats.attempts_completed, stats.attempts_failed, stats.holds);
    return stats.attempts_failed == 0;
}

void akl_relay_release(akl_relay *relay)
{
    akl_metrics_server_stop(relay->metrics);
    ackline_outbox_destroy(relay->outbox);
    ackline_store_destroy(relay->store);
    ackline_engine_destroy(relay->engine);
    pthread_mutex_destroy(&relay->lock);
}
