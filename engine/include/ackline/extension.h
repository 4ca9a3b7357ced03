/* The engine's services, for code that extends it: transports, stores and exporters. */
#ifndef ACKLINE_EXTENSION_H
#define ACKLINE_EXTENSION_H

#include <ackline/engine.h>

ACKLINE_BEGIN_DECLS

/** Set the text of ackline_last_error, with control bytes escaped, and return `status`. */
ACKLINE_API ackline_status ackline_set_error(ackline_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** ACKLINE_OK, or ACKLINE_INVALID for NULL, or ACKLINE_FORKED in a forked child. */
ACKLINE_API ackline_status ackline_engine_check(const ackline_engine *engine);

/** Uninitialised memory from the engine's allocator, aligned for any type; or NULL. Any thread. */
ACKLINE_API void *ackline_engine_allocate(ackline_engine *engine, size_t size);

/** NULL is ignored. */
ACKLINE_API void ackline_engine_release(ackline_engine *engine, void *memory);

/** The engine's monotonic clock, which the host may have replaced. */
ACKLINE_API uint64_t ackline_engine_now_ns(ackline_engine *engine);

/** Write to the engine's log, under its level and rate limit, with control bytes escaped. */
ACKLINE_API void ackline_engine_log(ackline_engine *engine, ackline_log_level level,
                                    const char *format, ...) __attribute__((format(printf, 3, 4)));

ACKLINE_END_DECLS

#endif
