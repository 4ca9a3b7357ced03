/*
 * Which messages a broker may have seen.
 *
 * A broker can answer "not the leader" or "disk error" after it has stored a message. librdkafka
 * retries, and if it then gives up, its report does not tell of that answer. Nor does it say which
 * messages a request held, so every Produce request exposes all that were given before it.
 */
#ifndef AKL_KAFKA_EXPOSURE_H
#define AKL_KAFKA_EXPOSURE_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

typedef struct akl_kafka_exposure {
    /* Counted by librdkafka's threads. Relaxed: a request is counted before its answer is read,
     * and the lock of the event queue puts that before the pump's look at any later report. */
    _Atomic uint64_t requests;
    uint64_t requests_seen;
    ackline_delivery last_given, last_exposed;
} akl_kafka_exposure;

/** Count the Produce requests of the handle that is made from `conf`. */
void akl_kafka_exposure_watch(akl_kafka_exposure *exposure, rd_kafka_conf_t *conf);

static inline void akl_kafka_exposure_catch_up(akl_kafka_exposure *exposure)
{
    const uint64_t requests = atomic_load_explicit(&exposure->requests, memory_order_relaxed);
    if (requests != exposure->requests_seen) {
        exposure->requests_seen = requests;
        exposure->last_exposed = exposure->last_given;
    }
}

/** Call it before librdkafka has the message, or its own request could pass for an earlier one. */
static inline void akl_kafka_exposure_give(akl_kafka_exposure *exposure, ackline_delivery delivery)
{
    akl_kafka_exposure_catch_up(exposure);
    exposure->last_given = delivery;
}

/** For a message that has been reported: was a Produce request written after it was given? */
bool akl_kafka_exposure_covers(akl_kafka_exposure *exposure, ackline_delivery delivery);

#endif
