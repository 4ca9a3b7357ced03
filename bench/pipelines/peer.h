/*
 * A pipeline made of a peer's queues: records from the senders to a pump, and receipts from the
 * pump to one confirming thread. With only one, the second queue can be the peer's cheapest kind.
 */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "bench/pipelines/job.h"

#include <string.h>

ACKLINE_BEGIN_DECLS

/* About as many records as fill Ackline's default ring. */
#define PEER_CAPACITY 8192
#define PEER_TAKE 256

/** What a confirmation needs. */
typedef struct peer_receipt {
    uint64_t token;
    ackline_span_context context;
    char id[sizeof JOB_ID - 1];
    char topic[sizeof JOB_TOPIC - 1];
} __attribute__((aligned(64))) peer_receipt;

typedef struct peer_record {
    peer_receipt receipt;
    char key[sizeof JOB_KEY - 1];
    char type_name[sizeof JOB_TYPE_NAME - 1], type[sizeof JOB_TYPE - 1];
    char tenant_name[sizeof JOB_TENANT_NAME - 1], tenant[sizeof JOB_TENANT - 1];
    char body[JOB_BODY_BYTES];
} peer_record;

/** The sizes are constants, which makes the copy as cheap as it can be. */
static inline void peer_fill(peer_record *record, const ackline_message *message)
{
    record->receipt.token = message->token;
    record->receipt.context = message->parent;
    memcpy(record->receipt.id, message->id.data, sizeof record->receipt.id);
    memcpy(record->receipt.topic, message->topic.data, sizeof record->receipt.topic);
    memcpy(record->key, message->key.data, sizeof record->key);
    memcpy(record->type_name, message->headers[0].name.data, sizeof record->type_name);
    memcpy(record->type, message->headers[0].value.data, sizeof record->type);
    memcpy(record->tenant_name, message->headers[1].name.data, sizeof record->tenant_name);
    memcpy(record->tenant, message->headers[1].value.data, sizeof record->tenant);
    memcpy(record->body, message->body.data, sizeof record->body);
}

/** Each call returns how many it moved. What is taken stays valid until the next take. */
typedef struct peer_queues {
    pipeline_offer *offer;
    size_t (*take_records)(void *queues, const peer_record **taken);
    size_t (*offer_receipts)(void *queues, const peer_record *records, size_t count);
    size_t (*take_receipts)(void *queues, const peer_receipt **taken);
    void (*destroy)(void *queues);
} peer_queues;

/** Start the two threads. The pipeline owns `queues`. */
pipeline *peer_open(const pipeline_setup *setup, const peer_queues *calls, void *queues);

ACKLINE_END_DECLS

#endif
