/* The engine's log: a level, a rate limit, and the host's callback or standard error. */
#ifndef ACKLINE_ENGINE_OBSERVATION_LOG_H
#define ACKLINE_ENGINE_OBSERVATION_LOG_H

#include <ackline/engine.h>
#include <stdatomic.h>

typedef struct akl_log_limit {
    _Atomic uint64_t window; /* the current second, above a 32-bit count of its entries */
    _Atomic uint64_t left_out, left_out_untold;
} akl_log_limit;

/* Whether the level and the rate limit let an entry through. If so, akl_log_write must follow. */
bool akl_log_admits(ackline_engine *engine, ackline_log_level level);

/* `context` may be NULL. */
void akl_log_write(ackline_engine *engine, ackline_log_level level,
                   const ackline_span_context *context, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
