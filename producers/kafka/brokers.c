#include "brokers.h"

#include <stdio.h>
#include <string.h>

/* A broker has one librdkafka thread, which makes every change to its state. */
static _Thread_local struct {
    bool is_up, is_trying, has_failed;
    int unanswered;
} this_broker;

static void count(_Atomic int *total, bool *is_counted, bool counts)
{
    atomic_fetch_add_explicit(total, (int)counts - (int)*is_counted, memory_order_relaxed);
    *is_counted = counts;
}

static bool has_address(const char *addresses, const char *address, size_t size)
{
    for (; (addresses = strstr(addresses, address)); addresses += size)
        if (!addresses[size] || addresses[size] == ',')
            return true;
    return false;
}

static void remember_address(akl_kafka_brokers *brokers, const char *host, int port)
{
    char address[300];
    const size_t size = (size_t)snprintf(address, sizeof address,
                                         strchr(host, ':') ? ",[%s]:%d" : ",%s:%d", host, port);
    pthread_mutex_lock(&brokers->lock);
    if (brokers->are_addresses_inherited)
        *brokers->addresses = '\0';
    brokers->are_addresses_inherited = false;
    const size_t used = strlen(brokers->addresses);
    if (size < sizeof address && used + size < sizeof brokers->addresses &&
        !has_address(brokers->addresses, address, size))
        memcpy(brokers->addresses + used, address, size + 1);
    pthread_mutex_unlock(&brokers->lock);
}

void akl_kafka_brokers_note_state(akl_kafka_brokers *brokers, int32_t id, const char *host,
                                  int port, const char *state)
{
    /* UPDATE: a bootstrap broker that is up has learnt its id. */
    const bool is_up = !strcmp(state, "UP") || !strcmp(state, "UPDATE");
    const bool is_down = !strcmp(state, "DOWN");
    /* Only librdkafka's internal broker has no port. */
    if (!port || !(is_up || is_down || !strcmp(state, "CONNECT")))
        return;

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
}

void akl_kafka_brokers_note_written(akl_kafka_brokers *brokers)
{
    this_broker.unanswered++;
    atomic_fetch_add_explicit(&brokers->unanswered, 1, memory_order_relaxed);
}

void akl_kafka_brokers_note_ended(akl_kafka_brokers *brokers, int64_t round_trip_us)
{
    /* A request can end without having been written. */
    if (this_broker.unanswered) {
        this_broker.unanswered--;
        atomic_fetch_sub_explicit(&brokers->unanswered, 1, memory_order_relaxed);
    }
    if (round_trip_us < 0)
        return;

    const uint64_t round_trip_ns = (uint64_t)round_trip_us * 1000;
    atomic_fetch_add_explicit(&brokers->requests, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&brokers->round_trip_ns, round_trip_ns, memory_order_relaxed);
    atomic_store_explicit(&brokers->last_round_trip_ns, round_trip_ns, memory_order_relaxed);
}

void akl_kafka_brokers_introduce(akl_kafka_brokers *brokers, rd_kafka_t *handle)
{
    char addresses[sizeof brokers->addresses] = "";
    pthread_mutex_lock(&brokers->lock);
    if (brokers->are_addresses_inherited)
        memcpy(addresses, brokers->addresses, sizeof addresses);
    pthread_mutex_unlock(&brokers->lock);
    if (*addresses)
        rd_kafka_brokers_add(handle, addresses + 1);
}

void akl_kafka_brokers_forget(akl_kafka_brokers *brokers)
{
    atomic_store_explicit(&brokers->up, 0, memory_order_relaxed);
    atomic_store_explicit(&brokers->trying, 0, memory_order_relaxed);
    atomic_store_explicit(&brokers->unanswered, 0, memory_order_relaxed);
    atomic_store_explicit(&brokers->up_id, AKL_KAFKA_NO_ID_YET, memory_order_relaxed);
    brokers->are_addresses_inherited = true;
}
