#include "interceptors.h"

#include "resend.h"

#define NAME "ackline"
#define PRODUCE_API_KEY 0

/* Of the request that this thread ended last. Its batch is reported at once, or not at all. */
static _Thread_local size_t refused_records;

static rd_kafka_resp_err_t state_changed(rd_kafka_t *handle, int32_t id, const char *protocol,
                                         const char *host, int port, const char *state,
                                         void *opaque)
{
    (void)handle, (void)protocol;
    akl_kafka_client *client = opaque;
    akl_kafka_brokers_note_state(&client->brokers, id, host, port, state);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t request_written(rd_kafka_t *handle, int descriptor, const char *broker,
                                           int32_t broker_id, int16_t api_key, int16_t api_version,
                                           int32_t correlation_id, size_t size, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)broker_id;
    (void)api_version, (void)correlation_id, (void)size;
    akl_kafka_client *client = opaque;
    if (api_key == PRODUCE_API_KEY) {
        akl_kafka_brokers_note_written(&client->brokers);
        akl_kafka_retries_note_written(&client->retries);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Also called for a request that ends with no answer, and before its batch is retried. */
static rd_kafka_resp_err_t request_ended(rd_kafka_t *handle, int descriptor, const char *broker,
                                         int32_t broker_id, int16_t api_key, int16_t api_version,
                                         int32_t correlation_id, size_t size, int64_t round_trip_us,
                                         rd_kafka_resp_err_t error, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)api_version;
    (void)correlation_id, (void)size;
    akl_kafka_client *client = opaque;
    if (api_key == PRODUCE_API_KEY) {
        refused_records = 0;
        akl_kafka_brokers_note_ended(&client->brokers, error ? -1 : round_trip_us);
        akl_kafka_retries_note_ended(&client->retries, broker_id);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t message_reported(rd_kafka_t *handle, rd_kafka_message_t *report,
                                            void *opaque)
{
    akl_kafka_client *client = opaque;
    akl_kafka_retries_note_reported(&client->retries, report);
    if (!report->err || !akl_kafka_is_bad_batch(report->err))
        return RD_KAFKA_RESP_ERR_NO_ERROR;

    if (++refused_records == 1)
        akl_kafka_retries_note_bad_batch(&client->retries);
    else if (refused_records == 2 && akl_kafka_resend_may_split(client, report->err))
        akl_kafka_resend_pause(handle, report);
    akl_kafka_verdicts_note(&client->verdicts, report);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTBEGIN(readability-non-const-parameter): librdkafka sets the signature. */
static rd_kafka_resp_err_t watch_handle(rd_kafka_t *handle, const rd_kafka_conf_t *conf,
                                        void *opaque, char *error, size_t error_size)
{
    (void)conf, (void)error, (void)error_size;
    /* Adding an interceptor fails only if its name is taken. */
    rd_kafka_interceptor_add_on_broker_state_change(handle, NAME, state_changed, opaque);
    rd_kafka_interceptor_add_on_request_sent(handle, NAME, request_written, opaque);
    rd_kafka_interceptor_add_on_response_received(handle, NAME, request_ended, opaque);
    rd_kafka_interceptor_add_on_acknowledgement(handle, NAME, message_reported, opaque);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
/* NOLINTEND(readability-non-const-parameter) */

void akl_kafka_interceptors_add(akl_kafka_client *client, rd_kafka_conf_t *conf)
{
    rd_kafka_conf_interceptor_add_on_new(conf, NAME, watch_handle, client);
}
