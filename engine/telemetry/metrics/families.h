/* Every metric: its name, its type, and how the figures of several engines combine. */
#ifndef ACKLINE_ENGINE_TELEMETRY_METRICS_FAMILIES_H
#define ACKLINE_ENGINE_TELEMETRY_METRICS_FAMILIES_H

typedef enum akl_metric_kind {
    AKL_METRIC_COUNTER,
    AKL_METRIC_HISTOGRAM,
    AKL_METRIC_GAUGE_SUM, /* of something that each engine has to itself */
    AKL_METRIC_GAUGE_MAX, /* of something that they share */
    AKL_METRIC_GAUGE_MIN, /* the same, where less is worse */
} akl_metric_kind;

#define AKL_FAMILY_TABLE(X)                                                                        \
    X(UP, "producer_up", GAUGE_MIN, "1 while the producer is ready, and otherwise 0.")             \
    X(ACCEPTED, "messages_accepted_total", COUNTER, "Sends that were accepted.")                   \
    X(REFUSED, "messages_refused_total", COUNTER, "Sends that were refused.")                      \
    X(CONFIRMED, "messages_confirmed_total", COUNTER, "Accepted messages whose outcome is known.") \
    X(IN_FLIGHT, "messages_in_flight", GAUGE_SUM, "Out of the ring and not yet confirmed.")        \
    X(DELAYED, "messages_delayed", GAUGE_SUM, "Delayed sends that are not yet due.")               \
    X(RING_SIZE, "ring_size_bytes", GAUGE_SUM, "The ring's capacity.")                             \
    X(RING_USED, "ring_used_bytes", GAUGE_SUM, "Messages that wait in the ring.")                  \
    X(LATENCY, "confirm_latency_seconds", HISTOGRAM, "From acceptance to confirmation.")           \
    X(REQUESTS, "broker_requests_total", COUNTER, "Requests with messages that were answered.")    \
    X(ROUND_TRIP, "broker_round_trip_seconds_total", COUNTER, "The time that they took.")          \
    X(THROTTLE, "broker_throttle_seconds_total", COUNTER, "Delays imposed for a quota.")           \
    X(TRIPS, "breaker_trips_total", COUNTER, "Failures that the breaker has counted.")             \
    X(NOT_CLOSED, "breaker_topics_not_closed", GAUGE_MAX, "Topics that are open or half-open.")    \
    X(CIRCUIT, "breaker_state", GAUGE_MAX, "A tripped topic: 0 closed, 1 half-open, 2 open.")      \
    X(SCHEDULED, "outbox_scheduled_total", COUNTER, "Records that were stored.")                   \
    X(DUPLICATES, "outbox_duplicates_total", COUNTER, "Records whose id was already stored.")      \
    X(SCHEDULE_ERRORS, "outbox_schedule_errors_total", COUNTER, "Schedules refused or failed.")    \
    X(ATTEMPTS, "outbox_attempts_total", COUNTER, "Attempts to deliver a record.")                 \
    X(HOLDS, "outbox_holds_total", COUNTER, "Times that a row was held.")                          \
    X(STORE_ERRORS, "outbox_store_errors_total", COUNTER, "Calls to the store that failed.")       \
    X(RECORDS_IN_FLIGHT, "outbox_in_flight", GAUGE_SUM, "Records that are being delivered.")       \
    X(PARTITIONS, "outbox_partitions", GAUGE_SUM, "Partitions leased, over all destinations.")     \
    X(PENDING_ROWS, "outbox_pending_rows", GAUGE_MAX, "The backlog, held rows included.")          \
    X(PENDING_BYTES, "outbox_pending_bytes", GAUGE_MAX, "The bodies of the backlog.")              \
    X(OLDEST_AGE, "outbox_oldest_pending_age_seconds", GAUGE_MAX, "Zero with no backlog.")         \
    X(HELD_ROWS, "outbox_held_rows", GAUGE_MAX, "Rows that no instance could take.")               \
    X(FAILED_ROWS, "outbox_failed_rows", GAUGE_MAX, "Rows to be requeued or discarded.")           \
    X(SPANS_DROPPED, "spans_dropped_total", COUNTER, "Spans that an exporter lost.")               \
    X(OBSERVER_ERRORS, "observer_errors_total", COUNTER, "Observer callbacks that failed.")        \
    X(LOGS_LEFT_OUT, "log_entries_left_out_total", COUNTER, "Entries over the log's rate limit.")

typedef enum akl_family {
#define AKL_FAMILY_ENUMERATOR(id, name, kind, help) AKL_FAMILY_##id,
    AKL_FAMILY_TABLE(AKL_FAMILY_ENUMERATOR)
#undef AKL_FAMILY_ENUMERATOR
    AKL_FAMILY_COUNT
} akl_family;

typedef struct akl_family_facts {
    const char *name;
    akl_metric_kind kind;
    const char *help;
} akl_family_facts;

extern const akl_family_facts akl_families[AKL_FAMILY_COUNT];

#endif
