/* One librdkafka handle at a time, and the events that it sends back. For the pump alone. */
#ifndef AKL_KAFKA_CLIENT_H
#define AKL_KAFKA_CLIENT_H

#include "backlog.h"
#include "brokers.h"
#include "new_topics.h"
#include "outcome.h"
#include "progress.h"
#include "retries.h"
#include "settings.h"
#include "size_limits.h"
#include "topics.h"
#include "verdicts.h"

#include <stdatomic.h>

#define AKL_KAFKA_MOST_ASKED 256

typedef struct akl_kafka_client {
    ackline_engine *engine;
    ackline_producer *producer;
    const akl_kafka_settings *settings;
    rd_kafka_t *handle; /* NULL between two */
    rd_kafka_queue_t *events;
    akl_kafka_topics topics;
    akl_kafka_retries retries;
    akl_kafka_brokers brokers;
    akl_kafka_verdicts verdicts;
    akl_kafka_size_limits *size_limits;
    akl_kafka_backlog backlog;
    akl_kafka_progress progress;
    uint64_t answered_ns; /* when a message was last reported, other than by a purge */
    akl_kafka_new_topics new_topics;
    uint64_t offer_again_ns;                               /* set by a BUSY that time can end */
    size_t batch_bytes, handle_batch_bytes;                /* of the next handle, and of this one */
    akl_kafka_topic *to_ask, *asked[AKL_KAFKA_MOST_ASKED]; /* for their limits */
    size_t asked_count;
    bool is_stalled;  /* what is purged now has timed out */
    bool is_retiring; /* it takes no more messages, and is to be replaced once all are reported */
    bool has_paused;  /* a partition, so what is purged now is to be sent again */
    bool has_acked;   /* it has worked, so its successor need not wait */
    bool is_closing;  /* what is purged now is the close's doing */
    bool failed_to_start;    /* the last attempt to make a handle did */
    bool lacks_thread;       /* librdkafka could not start one for a broker */
    _Atomic bool has_events; /* set by librdkafka's threads */
    akl_kafka_last_error last_error;
} akl_kafka_client;

/** Make a handle, which connects by itself. If it cannot, `handle` stays NULL. */
void akl_kafka_client_open(akl_kafka_client *client);

/** TAKEN or BUSY. There must be a handle. */
ackline_offer akl_kafka_client_send(akl_kafka_client *client, const ackline_message *message,
                                    ackline_delivery delivery);

/** Settle whatever has been reported, and say whether there was any event. */
bool akl_kafka_client_serve(akl_kafka_client *client);

/** Settle a message that reached its deadline: as unknown, if librdkafka may yet deliver it. */
void akl_kafka_client_time_out(akl_kafka_client *client, ackline_delivery delivery,
                               ackline_outcome outcome);

/** Refuse larger records for this topic at the call. */
void akl_kafka_client_limit_records(akl_kafka_client *client, ackline_bytes topic, size_t bytes);

/** Make no larger batches. A handle has one size for all its topics, so it is replaced. */
void akl_kafka_client_limit_batches(akl_kafka_client *client, size_t bytes);

/** Fetch the password or token again. There must be a handle, and a source. */
void akl_kafka_client_renew_credentials(akl_kafka_client *client);

/** Any thread. */
void akl_kafka_client_log(const akl_kafka_client *client, ackline_log_level level,
                          const char *subject, const char *text);

/** Take back every message, settle them, and destroy the handle, if there is one. */
void akl_kafka_client_close(akl_kafka_client *client);

/** Close for good, and fail the backlog too. */
void akl_kafka_client_stop(akl_kafka_client *client);

#endif
