/* Ackline's calls, from the shared library that is linked or from another build of it. */
#ifndef BENCH_LIBRARY_H
#define BENCH_LIBRARY_H

#include <ackline/ackline.h>
#include <ackline/transport.h>

/* clang-format off */
#define LIBRARY_CALLS(X) \
    X(engine_create) \
    X(engine_start) \
    X(engine_flush) \
    X(engine_destroy) \
    X(producer_create) \
    X(memory_producer_create) \
    X(producer_breaker) \
    X(breaker_trip) \
    X(send) \
    X(send_batch) \
    X(send_wait) \
    X(transport_settle)
/* clang-format on */

typedef struct library {
#define LIBRARY_MEMBER(name) __typeof__(ackline_##name) *(name);
    LIBRARY_CALLS(LIBRARY_MEMBER)
#undef LIBRARY_MEMBER
} library;

/** NULL is the linked one. */
library library_open(const char *path);

/** A producer whose transport behaves as a broker's does, and delivers to job_on_message. */
ackline_producer *broker_create(const library *calls, ackline_engine *engine,
                                const ackline_producer_options *options, bool gives_offsets);

#endif
