/*
 * What a broker said of each record in a batch that it found invalid.
 *
 * librdkafka's report points to the text, but 2.8 frees the text before the report can be read. So
 * it is copied on the broker's thread.
 */
#ifndef AKL_KAFKA_VERDICTS_H
#define AKL_KAFKA_VERDICTS_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>

typedef struct akl_kafka_verdict {
    struct akl_kafka_verdict *next;
    ackline_delivery delivery;
    bool is_at_fault; /* and not merely in the same batch */
    char text[];
} akl_kafka_verdict;

typedef struct akl_kafka_verdicts {
    ackline_engine *engine;
    pthread_mutex_t lock;
    akl_kafka_verdict *first, *last;
} akl_kafka_verdicts;

/** On a broker's thread, for each record that failed. */
void akl_kafka_verdicts_note(akl_kafka_verdicts *verdicts, const rd_kafka_message_t *report);

/** The caller releases it. NULL if the broker or librdkafka gave none. */
akl_kafka_verdict *akl_kafka_verdicts_take(akl_kafka_verdicts *verdicts, ackline_delivery delivery);

/** The handle has been destroyed. */
void akl_kafka_verdicts_clear(akl_kafka_verdicts *verdicts);

#endif
