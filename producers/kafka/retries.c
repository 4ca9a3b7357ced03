#include "retries.h"

#include "outcome.h"

#include <string.h>

/* A broker has one librdkafka thread, which writes its requests, ends them and reports them. */
static _Thread_local struct {
    ackline_delivery newest_written;
    uint64_t ended_when_written;
    akl_kafka_ended_request *unreported;
} this_thread;

static ackline_delivery newer(ackline_delivery one, ackline_delivery other)
{
    return !one || (other && ackline_transport_precedes(one, other)) ? other : one;
}

/* Under the lock. Leaves out unreported requests that ended after number `last`. */
static ackline_delivery newest_until(const akl_kafka_retries *retries, uint64_t last)
{
    ackline_delivery newest = retries->newest_retried;
    for (size_t i = 0; i < AKL_KAFKA_BROKER_SLOTS; i++)
        if (retries->ended[i].number <= last)
            newest = newer(newest, retries->ended[i].newest);
    return newest;
}

void akl_kafka_retries_note_written(akl_kafka_retries *retries)
{
    this_thread.newest_written = atomic_load_explicit(&retries->last_given, memory_order_relaxed);
    this_thread.ended_when_written =
        atomic_load_explicit(&retries->ended_count, memory_order_relaxed);
}

void akl_kafka_retries_note_ended(akl_kafka_retries *retries, int32_t broker_id)
{
    akl_kafka_ended_request *slot = &retries->ended[(uint32_t)broker_id % AKL_KAFKA_BROKER_SLOTS];
    pthread_mutex_lock(&retries->lock);
    retries->newest_retried = newer(retries->newest_retried, slot->newest);
    const uint64_t number =
        1 + atomic_fetch_add_explicit(&retries->ended_count, 1, memory_order_relaxed);
    *slot = (akl_kafka_ended_request){&this_thread, number, this_thread.newest_written};
    pthread_mutex_unlock(&retries->lock);
    this_thread.unreported = slot;
}

void akl_kafka_retries_note_reported(akl_kafka_retries *retries, const rd_kafka_message_t *report)
{
    akl_kafka_ended_request *slot = this_thread.unreported;
    /* A message that ends in a queue, not with a request, has no broker. */
    if (!slot || rd_kafka_message_broker_id(report) < 0)
        return;
    this_thread.unreported = NULL;
    /* These may be only the messages that are out of retries, while the rest try again. */
    if (akl_kafka_may_follow_append(report->err) &&
        report->err != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
        return;

    pthread_mutex_lock(&retries->lock);
    if (slot->thread == &this_thread)
        slot->newest = 0;
    pthread_mutex_unlock(&retries->lock);
}

void akl_kafka_retries_note_bad_batch(akl_kafka_retries *retries)
{
    pthread_mutex_lock(&retries->lock);
    /* Another broker's thread may be about to report an ack. An earlier try ended before this. */
    if (!retries->bad_batches++)
        retries->before_bad_batches = newest_until(retries, this_thread.ended_when_written);
    pthread_mutex_unlock(&retries->lock);
}

void akl_kafka_retries_note_served(akl_kafka_retries *retries, const akl_kafka_progress *progress,
                                   rd_kafka_resp_err_t error, ackline_delivery first, size_t count)
{
    if (akl_kafka_is_bad_batch(error)) {
        retries->bad_batches_read++;
        retries->waiting = progress->unreported;
        retries->newest_waiting = progress->newest;
    } else if (retries->waiting && !ackline_transport_precedes(retries->newest_waiting, first)) {
        retries->waiting -= count < retries->waiting ? count : retries->waiting;
    }
    if (retries->waiting || !retries->bad_batches_read)
        return;
    pthread_mutex_lock(&retries->lock);
    retries->bad_batches -= retries->bad_batches_read < retries->bad_batches
                                ? retries->bad_batches_read
                                : retries->bad_batches;
    pthread_mutex_unlock(&retries->lock);
    retries->bad_batches_read = 0;
}

akl_kafka_retried akl_kafka_retries_newest(akl_kafka_retries *retries)
{
    pthread_mutex_lock(&retries->lock);
    const ackline_delivery now = newest_until(retries, UINT64_MAX);
    const akl_kafka_retried newest = {now,
                                      retries->bad_batches ? retries->before_bad_batches : now};
    pthread_mutex_unlock(&retries->lock);
    return newest;
}

void akl_kafka_retries_forget(akl_kafka_retries *retries)
{
    memset(retries->ended, 0, sizeof retries->ended);
    retries->newest_retried = 0;
    retries->bad_batches = retries->bad_batches_read = retries->waiting = 0;
}
