#include "retries.h"

#include "outcome.h"

#define INTERCEPTOR_NAME "ackline"
#define PRODUCE_API_KEY 0

/* A broker has one librdkafka thread, which writes its requests, ends them and reports them. */
static _Thread_local struct {
    ackline_delivery newest_written;
    akl_kafka_ended_request *unreported;
} this_thread;

static ackline_delivery newer(ackline_delivery one, ackline_delivery other)
{
    return !one || (other && ackline_transport_precedes(one, other)) ? other : one;
}

static rd_kafka_resp_err_t request_written(rd_kafka_t *handle, int descriptor, const char *broker,
                                           int32_t broker_id, int16_t api_key, int16_t api_version,
                                           int32_t correlation_id, size_t size, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)broker_id;
    (void)api_version, (void)correlation_id, (void)size;
    akl_kafka_retries *retries = opaque;
    if (api_key == PRODUCE_API_KEY)
        this_thread.newest_written =
            atomic_load_explicit(&retries->last_given, memory_order_relaxed);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Also called for a request that ends with no answer, and before its batch is retried. */
static rd_kafka_resp_err_t request_ended(rd_kafka_t *handle, int descriptor, const char *broker,
                                         int32_t broker_id, int16_t api_key, int16_t api_version,
                                         int32_t correlation_id, size_t size, int64_t round_trip_us,
                                         rd_kafka_resp_err_t error, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)api_version;
    (void)correlation_id, (void)size, (void)round_trip_us, (void)error;
    if (api_key != PRODUCE_API_KEY)
        return RD_KAFKA_RESP_ERR_NO_ERROR;

    akl_kafka_retries *retries = opaque;
    akl_kafka_ended_request *slot = &retries->ended[(uint32_t)broker_id % AKL_KAFKA_BROKER_SLOTS];
    pthread_mutex_lock(&retries->lock);
    retries->newest_retried = newer(retries->newest_retried, slot->newest);
    *slot = (akl_kafka_ended_request){&this_thread, this_thread.newest_written};
    pthread_mutex_unlock(&retries->lock);
    this_thread.unreported = slot;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t message_reported(rd_kafka_t *handle, rd_kafka_message_t *report,
                                            void *opaque)
{
    (void)handle;
    akl_kafka_ended_request *slot = this_thread.unreported;
    /* A message that ends in a queue, not with a request, has no broker. */
    if (!slot || rd_kafka_message_broker_id(report) < 0)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    this_thread.unreported = NULL;
    /* These may be only the messages that are out of retries, while the rest try again. */
    if (akl_kafka_may_follow_append(report->err) &&
        report->err != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
        return RD_KAFKA_RESP_ERR_NO_ERROR;

    akl_kafka_retries *retries = opaque;
    pthread_mutex_lock(&retries->lock);
    if (slot->thread == &this_thread)
        slot->newest = 0;
    pthread_mutex_unlock(&retries->lock);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTBEGIN(readability-non-const-parameter): librdkafka sets the signature. */
static rd_kafka_resp_err_t watch_handle(rd_kafka_t *handle, const rd_kafka_conf_t *conf,
                                        void *opaque, char *error, size_t error_size)
{
    (void)conf, (void)error, (void)error_size;
    /* Adding an interceptor fails only if its name is taken. */
    rd_kafka_interceptor_add_on_request_sent(handle, INTERCEPTOR_NAME, request_written, opaque);
    rd_kafka_interceptor_add_on_response_received(handle, INTERCEPTOR_NAME, request_ended, opaque);
    rd_kafka_interceptor_add_on_acknowledgement(handle, INTERCEPTOR_NAME, message_reported, opaque);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
/* NOLINTEND(readability-non-const-parameter) */

void akl_kafka_retries_watch(akl_kafka_retries *retries, rd_kafka_conf_t *conf)
{
    rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, watch_handle, retries);
}

ackline_delivery akl_kafka_retries_newest(akl_kafka_retries *retries)
{
    pthread_mutex_lock(&retries->lock);
    ackline_delivery newest = retries->newest_retried;
    for (size_t i = 0; i < AKL_KAFKA_BROKER_SLOTS; i++)
        newest = newer(newest, retries->ended[i].newest);
    pthread_mutex_unlock(&retries->lock);
    return newest;
}
