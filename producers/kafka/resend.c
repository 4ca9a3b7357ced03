#include "resend.h"

#include "record.h"

#include "engine/base/bytes.h"

bool akl_kafka_resend_may_split(const akl_kafka_client *client, rd_kafka_resp_err_t error)
{
    return akl_kafka_is_too_large(error) &&
           client->handle_batch_bytes > AKL_KAFKA_LEAST_BATCH_BYTES;
}

void akl_kafka_resend_pause(rd_kafka_t *handle, const rd_kafka_message_t *report)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(report->rkt), report->partition);
    rd_kafka_pause_partitions(handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

bool akl_kafka_resend_keep(akl_kafka_client *client, const rd_kafka_message_t *report)
{
    ackline_header headers[AKL_KAFKA_MOST_HEADERS];
    ackline_message message;
    return akl_kafka_record_read(report, &message, headers) &&
           akl_kafka_backlog_add(&client->backlog, &message, akl_kafka_record_delivery(report));
}

void akl_kafka_resend_fail_overtaken(akl_kafka_client *client, const rd_kafka_message_t *stored)
{
    const ackline_bytes topic = ackline_text(rd_kafka_topic_name(stored->rkt));
    char reason[AKL_KAFKA_REASON_BYTES];
    const ackline_settlement failure =
        akl_kafka_failure(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, 2, &client->last_error, reason);

    akl_kafka_copy *previous = NULL;
    for (akl_kafka_copy *copy = client->backlog.first, *next; copy; copy = next) {
        next = copy->next;
        if (copy->message.key.size && copy->message.partition == stored->partition &&
            ackline_transport_precedes(copy->delivery, akl_kafka_record_delivery(stored)) &&
            akl_bytes_equal(copy->message.topic, topic)) {
            ackline_transport_settle(client->producer, copy->delivery, &failure);
            akl_kafka_backlog_remove(&client->backlog, previous);
        } else {
            previous = copy;
        }
    }
}
