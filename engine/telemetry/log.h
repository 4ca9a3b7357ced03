/* The engine's log: a level, a rate limit, and the host's callback or standard error. */
#ifndef ACKLINE_ENGINE_TELEMETRY_LOG_H
#define ACKLINE_ENGINE_TELEMETRY_LOG_H

#include <stdarg.h>

#include "engine/base/environment.h"

typedef struct akl_log {
    const akl_environment *environment;
    void (*on_log)(const ackline_log_entry *entry, void *user);
    ackline_log_level level;
    uint64_t per_second;

    AKL_APART _Atomic uint64_t window; /* the current second, above a 32-bit count of its entries */
    _Atomic uint64_t left_out, left_out_untold;
} akl_log;

/* `log` arrives zeroed. */
void akl_log_init(akl_log *log, const akl_environment *environment,
                  const ackline_engine_options *options);

/* Whether the level and the rate limit let an entry through. If so, akl_log_write must follow. */
bool akl_log_admits(akl_log *log, ackline_log_level level);

/* `context` may be NULL. */
void akl_log_write(akl_log *log, ackline_log_level level, const ackline_span_context *context,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

void akl_log_write_list(akl_log *log, ackline_log_level level, const ackline_span_context *context,
                        const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));

#endif
