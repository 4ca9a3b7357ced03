/* The private calls of a producer's breaker. breaker.c explains how it works. */
#ifndef ACKLINE_ENGINE_BREAKER_BREAKER_H
#define ACKLINE_ENGINE_BREAKER_BREAKER_H

#include <ackline/producer.h>

#include "engine/breaker/history.h"
#include "engine/breaker/table.h"

/* Runs on the thread that changed the state, under no lock. */
typedef void akl_circuit_listener(ackline_breaker *breaker, ackline_bytes topic,
                                  ackline_circuit state);

struct ackline_breaker {
    _Atomic uint32_t not_closed; /* circuits that are open or half-open */
    uint32_t threshold, failure_percent;
    uint64_t cooldown_ns, max_cooldown_ns;
    const akl_environment *environment;
    akl_circuit_listener *on_change;
    akl_histories histories;
    akl_topic_table table;
    uint64_t generations; /* under the table's mutex */
};

/* False if there is no memory. Destroy it all the same. */
bool akl_breaker_init(ackline_breaker *breaker, const akl_environment *environment,
                      akl_circuit_listener *on_change, const ackline_producer_options *options);
void akl_breaker_destroy(ackline_breaker *breaker);

AKL_INLINE bool akl_breaker_is_quiet(const ackline_breaker *breaker)
{
    /* Relaxed: a trip that overlaps the caller may count as before it or after. */
    return !atomic_load_explicit(&breaker->not_closed, memory_order_relaxed);
}

/* Takes no lock, and reads no clock. */
bool akl_breaker_is_closed(const ackline_breaker *breaker, ackline_bytes topic);

/*
 * Takes no lock. With `fail_fast`, false while the topic is open or another probe has the turn.
 * `*probe` is zero unless the message is a probe; one of the next four calls must then follow.
 */
bool akl_breaker_admit(ackline_breaker *breaker, ackline_bytes topic, bool fail_fast,
                       uint64_t *probe);

/* The probe never reached the broker. Takes no lock. */
void akl_breaker_withdraw(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe);

/* In these `probe` may be zero. For an ack that is no probe, akl_ack_run_add does as well. */
void akl_breaker_succeed(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe);
void akl_breaker_fail(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe);

/* A failure that says nothing about the topic: it is counted as a trip, and moves no circuit. */
void akl_breaker_count_isolated(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe);

#endif
