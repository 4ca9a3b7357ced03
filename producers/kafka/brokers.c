#include "brokers.h"

#include <stdio.h>
#include <string.h>

#define INTERCEPTOR_NAME "ackline-brokers"
#define PRODUCE_API_KEY 0

/* A broker has one librdkafka thread, which makes every change to its state. */
static _Thread_local struct {
    bool is_up, is_trying, has_failed;
} this_broker;

static void count(_Atomic int *total, bool *is_counted, bool counts)
{
    atomic_fetch_add_explicit(total, (int)counts - (int)*is_counted, memory_order_relaxed);
    *is_counted = counts;
}

static void remember_address(akl_kafka_brokers *brokers, const char *host, int port)
{
    char address[300];
    const size_t size = (size_t)snprintf(address, sizeof address,
                                         strchr(host, ':') ? "[%s]:%d," : "%s:%d,", host, port);
    pthread_mutex_lock(&brokers->lock);
    if (brokers->are_addresses_inherited)
        *brokers->addresses = '\0';
    brokers->are_addresses_inherited = false;
    const size_t used = strlen(brokers->addresses);
    if (size < sizeof address && used + size < sizeof brokers->addresses &&
        !strstr(brokers->addresses, address))
        memcpy(brokers->addresses + used, address, size + 1);
    pthread_mutex_unlock(&brokers->lock);
}

static rd_kafka_resp_err_t state_changed(rd_kafka_t *handle, int32_t id, const char *protocol,
                                         const char *host, int port, const char *state,
                                         void *opaque)
{
    (void)handle, (void)protocol;
    akl_kafka_brokers *brokers = opaque;
    /* UPDATE: a bootstrap broker that is up has learnt its id. */
    const bool is_up = !strcmp(state, "UP") || !strcmp(state, "UPDATE");
    const bool is_down = !strcmp(state, "DOWN");
    /* Only librdkafka's internal broker has no port. */
    if (!port || !(is_up || is_down || !strcmp(state, "CONNECT")))
        return RD_KAFKA_RESP_ERR_NO_ERROR;

    if (is_up) {
        this_broker.has_failed = false;
        remember_address(brokers, host, port);
        if (id >= 0)
            atomic_store_explicit(&brokers->up_id, id, memory_order_relaxed);
    } else if (is_down && this_broker.is_up) {
        atomic_compare_exchange_strong_explicit(&brokers->up_id, &id, AKL_KAFKA_ID_LOST,
                                                memory_order_relaxed, memory_order_relaxed);
    } else if (is_down) {
        this_broker.has_failed = true;
        atomic_fetch_add_explicit(&brokers->failures, 1, memory_order_relaxed);
    }
    count(&brokers->up, &this_broker.is_up, is_up);
    count(&brokers->trying, &this_broker.is_trying, !is_up && !is_down && !this_broker.has_failed);
    ackline_transport_wake(brokers->producer);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t request_ended(rd_kafka_t *handle, int descriptor, const char *broker,
                                         int32_t broker_id, int16_t api_key, int16_t api_version,
                                         int32_t correlation_id, size_t size, int64_t round_trip_us,
                                         rd_kafka_resp_err_t error, void *opaque)
{
    (void)handle, (void)descriptor, (void)broker, (void)broker_id;
    (void)api_version, (void)correlation_id, (void)size;
    if (api_key != PRODUCE_API_KEY || error || round_trip_us < 0)
        return RD_KAFKA_RESP_ERR_NO_ERROR;

    akl_kafka_brokers *brokers = opaque;
    const uint64_t round_trip_ns = (uint64_t)round_trip_us * 1000;
    atomic_fetch_add_explicit(&brokers->requests, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&brokers->round_trip_ns, round_trip_ns, memory_order_relaxed);
    atomic_store_explicit(&brokers->last_round_trip_ns, round_trip_ns, memory_order_relaxed);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTBEGIN(readability-non-const-parameter): librdkafka sets the signature. */
static rd_kafka_resp_err_t watch_handle(rd_kafka_t *handle, const rd_kafka_conf_t *conf,
                                        void *opaque, char *error, size_t error_size)
{
    (void)conf, (void)error, (void)error_size;
    rd_kafka_interceptor_add_on_broker_state_change(handle, INTERCEPTOR_NAME, state_changed,
                                                    opaque);
    rd_kafka_interceptor_add_on_response_received(handle, INTERCEPTOR_NAME, request_ended, opaque);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
/* NOLINTEND(readability-non-const-parameter) */

void akl_kafka_brokers_watch(akl_kafka_brokers *brokers, rd_kafka_conf_t *conf)
{
    rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, watch_handle, brokers);
}

void akl_kafka_brokers_introduce(akl_kafka_brokers *brokers, rd_kafka_t *handle)
{
    char addresses[sizeof brokers->addresses] = "";
    pthread_mutex_lock(&brokers->lock);
    if (brokers->are_addresses_inherited)
        memcpy(addresses, brokers->addresses, sizeof addresses);
    pthread_mutex_unlock(&brokers->lock);
    if (*addresses)
        rd_kafka_brokers_add(handle, addresses);
}

void akl_kafka_brokers_forget(akl_kafka_brokers *brokers)
{
    atomic_store_explicit(&brokers->up, 0, memory_order_relaxed);
    atomic_store_explicit(&brokers->trying, 0, memory_order_relaxed);
    atomic_store_explicit(&brokers->up_id, AKL_KAFKA_NO_ID_YET, memory_order_relaxed);
    brokers->are_addresses_inherited = true;
}
