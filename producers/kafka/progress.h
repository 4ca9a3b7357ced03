/*
 * Telling a slow broker from one that has stopped, without a list of messages.
 *
 * The messages inside librdkafka are in two generations. When the last of the old one is reported,
 * all that remain become the old one. A slow broker keeps reporting old messages. Once only stuck
 * messages are old, no report counts, however well other partitions do.
 */
#ifndef AKL_KAFKA_PROGRESS_H
#define AKL_KAFKA_PROGRESS_H

#include <ackline/transport.h>

typedef struct akl_kafka_progress {
    size_t unreported, old; /* the second are among the first */
    ackline_delivery newest, newest_old;
    size_t old_when_noted;
    uint64_t advanced_ns; /* when the old generation last began or shrank */
} akl_kafka_progress;

static inline void akl_kafka_progress_give(akl_kafka_progress *progress, ackline_delivery delivery)
{
    progress->unreported++;
    progress->newest = delivery;
}

static inline void akl_kafka_progress_report(akl_kafka_progress *progress,
                                             ackline_delivery delivery)
{
    progress->unreported--;
    progress->old -= progress->old && !ackline_transport_precedes(progress->newest_old, delivery);
}

/** For how long no old message has been reported. Call after each run of the two above. */
static inline uint64_t akl_kafka_progress_stalled_ns(akl_kafka_progress *progress, uint64_t now_ns)
{
    if (!progress->old || progress->old != progress->old_when_noted)
        progress->advanced_ns = now_ns;
    if (!progress->old) {
        progress->old = progress->unreported;
        progress->newest_old = progress->newest;
    }
    progress->old_when_noted = progress->old;
    return now_ns - progress->advanced_ns;
}

#endif
