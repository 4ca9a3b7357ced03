#include "exposure.h"

#define INTERCEPTOR_NAME "ackline"
#define PRODUCE_API_KEY 0

/* On librdkafka's threads, once the whole request is written. */
static rd_kafka_resp_err_t count_request(rd_kafka_t *handle, int descriptor, const char *broker,
                                         int32_t broker_id, int16_t api_key, int16_t api_version,
                                         int32_t correlation_id, size_t size, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)broker_id;
    (void)api_version, (void)correlation_id, (void)size;
    akl_kafka_exposure *exposure = opaque;
    if (api_key == PRODUCE_API_KEY)
        atomic_fetch_add_explicit(&exposure->requests, 1, memory_order_relaxed);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTBEGIN(readability-non-const-parameter): librdkafka sets the signature. */
static rd_kafka_resp_err_t watch_handle(rd_kafka_t *handle, const rd_kafka_conf_t *conf,
                                        void *opaque, char *error, size_t error_size)
{
    (void)conf, (void)error, (void)error_size;
    return rd_kafka_interceptor_add_on_request_sent(handle, INTERCEPTOR_NAME, count_request,
                                                    opaque);
}
/* NOLINTEND(readability-non-const-parameter) */

void akl_kafka_exposure_watch(akl_kafka_exposure *exposure, rd_kafka_conf_t *conf)
{
    /* Adding an interceptor fails only if its name is taken. */
    rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, watch_handle, exposure);
}

bool akl_kafka_exposure_covers(akl_kafka_exposure *exposure, ackline_delivery delivery)
{
    akl_kafka_exposure_catch_up(exposure);
    return exposure->last_exposed && !ackline_transport_precedes(exposure->last_exposed, delivery);
}
