/* One librdkafka handle at a time, and the events that it sends back. For the pump alone. */
#ifndef AKL_KAFKA_CLIENT_H
#define AKL_KAFKA_CLIENT_H

#include "outcome.h"
#include "retries.h"
#include "settings.h"
#include "topics.h"

#include <stdatomic.h>

typedef struct akl_kafka_client {
    ackline_engine *engine;
    ackline_producer *producer;
    const akl_kafka_settings *settings;
    rd_kafka_t *handle; /* NULL between two */
    rd_kafka_queue_t *events;
    akl_kafka_topics topics;
    akl_kafka_retries retries;
    size_t unreported;
    bool is_retiring; /* it takes no more messages, and is to be replaced once all are reported */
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

/** Settle whatever has been reported, and say whether there was any. */
bool akl_kafka_client_serve(akl_kafka_client *client);

/** Settle a message at its deadline, on our own account. */
void akl_kafka_client_time_out(akl_kafka_client *client, ackline_delivery delivery,
                               ackline_outcome outcome);

/** Take back every message, settle them, and destroy the handle, if there is one. */
void akl_kafka_client_close(akl_kafka_client *client);

#endif
