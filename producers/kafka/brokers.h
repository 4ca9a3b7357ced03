/* What librdkafka's broker threads tell of their connections and their Produce requests. */
#ifndef AKL_KAFKA_BROKERS_H
#define AKL_KAFKA_BROKERS_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

#define AKL_KAFKA_NO_ID_YET (-2)
#define AKL_KAFKA_ID_LOST (-3)

/* The atomics are relaxed: each stands alone, and a change to a connection then wakes the pump. */
typedef struct akl_kafka_brokers {
    ackline_producer *producer;
    _Atomic int up;            /* connected and logged in */
    _Atomic int trying;        /* connecting, with no failed attempt since they were last up */
    _Atomic unsigned failures; /* of attempts to connect */
    _Atomic int unanswered;    /* Produce requests */
    _Atomic int32_t up_id;     /* one that is up, or one of the two above */
    _Atomic uint64_t requests, round_trip_ns, throttle_ns; /* totals */
    _Atomic uint64_t last_round_trip_ns;
    pthread_mutex_t lock; /* guards the rest */
    /* ",HOST:PORT" of those that answered the last handle that any did. */
    char addresses[1024];
    bool are_addresses_inherited;
} akl_kafka_brokers;

#define AKL_KAFKA_BROKERS_INIT {.up_id = AKL_KAFKA_NO_ID_YET, .lock = PTHREAD_MUTEX_INITIALIZER}

/* On a broker's thread. The round trip is negative if the request ended with no answer. */
void akl_kafka_brokers_note_state(akl_kafka_brokers *brokers, int32_t id, const char *host,
                                  int port, const char *state);
void akl_kafka_brokers_note_written(akl_kafka_brokers *brokers);
void akl_kafka_brokers_note_ended(akl_kafka_brokers *brokers, int64_t round_trip_us);

/** Tell a new handle of the brokers that answered the last: the bootstrap ones may be gone. */
void akl_kafka_brokers_introduce(akl_kafka_brokers *brokers, rd_kafka_t *handle);

/** The handle has been destroyed. */
void akl_kafka_brokers_forget(akl_kafka_brokers *brokers);

static inline bool akl_kafka_brokers_any_up(const akl_kafka_brokers *brokers)
{
    return atomic_load_explicit(&brokers->up, memory_order_relaxed) > 0;
}

#endif
