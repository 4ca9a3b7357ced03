/*
 * Sending the records of a batch that was too large again, in order and only once.
 *
 * librdkafka fails such a batch and goes on with the next, which would overtake it. So the thread
 * that reads the refusal pauses the partition before it writes anything more. The broker refuses
 * the batches that are already on the wire, for the gap in their sequence numbers. Once the other
 * partitions have finished, a purge returns the rest. All are copied to the backlog, and go through
 * a new handle with smaller batches.
 *
 * A broker sees no gap without idempotence, or before a handle's first batch on the partition, so
 * there it may store a later batch. The refused records that have keys then fail.
 */
#ifndef AKL_KAFKA_RESEND_H
#define AKL_KAFKA_RESEND_H

#include "client.h"

/** Whether the records of a batch that met `error` can go in smaller ones. Any thread. */
bool akl_kafka_resend_may_split(const akl_kafka_client *client, rd_kafka_resp_err_t error);

/** On the broker's thread, for a batch of several that may be split. */
void akl_kafka_resend_pause(rd_kafka_t *handle, const rd_kafka_message_t *report);

/** Copy a record that was certainly not stored to the backlog. If false, it has to fail. */
bool akl_kafka_resend_keep(akl_kafka_client *client, const rd_kafka_message_t *report);

/** Fail the copies that this record, which is or may be stored, has overtaken. */
void akl_kafka_resend_fail_overtaken(akl_kafka_client *client, const rd_kafka_message_t *stored);

#endif
