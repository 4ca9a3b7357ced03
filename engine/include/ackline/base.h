/* Statuses, handles and the small value types that every other header uses. */
#ifndef ACKLINE_BASE_H
#define ACKLINE_BASE_H

#include <ackline/init.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ACKLINE_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define ACKLINE_BEGIN_DECLS extern "C" {
#define ACKLINE_END_DECLS }
#else
#define ACKLINE_BEGIN_DECLS
#define ACKLINE_END_DECLS
#endif

ACKLINE_BEGIN_DECLS

#define ACKLINE_FOREVER UINT64_MAX

/* Append only: a status's position is its value. */
#define ACKLINE_STATUS_TABLE(X)                                                                    \
    X(OK, "ok")                                                                                    \
    X(FULL, "no room now")                                                                         \
    X(CLOSED, "closed")                                                                            \
    X(TRIPPED, "the producer is down, or the topic's circuit is open")                             \
    X(TOO_LARGE, "too large")                                                                      \
    X(INVALID, "invalid argument")                                                                 \
    X(TIMEOUT, "timed out")                                                                        \
    X(FORKED, "the handle was inherited across fork()")                                            \
    X(NO_MEMORY, "out of memory, threads or descriptors")                                          \
    X(NOT_FOUND, "not found")                                                                      \
    X(DUPLICATE, "already stored")                                                                 \
    X(STORE, "the store failed")                                                                   \
    X(CONFLICT, "the id is already stored, with another message")

typedef enum ackline_status {
#define ACKLINE_STATUS_ENUMERATOR(name, text) ACKLINE_##name,
    ACKLINE_STATUS_TABLE(ACKLINE_STATUS_ENUMERATOR)
#undef ACKLINE_STATUS_ENUMERATOR
} ackline_status;

typedef struct ackline_engine ackline_engine;
typedef struct ackline_producer ackline_producer;
typedef struct ackline_breaker ackline_breaker;

/** Borrowed bytes, not NUL-terminated. `data` may be NULL when `size` is zero. */
typedef struct ackline_bytes {
    const void *data;
    size_t size;
} ackline_bytes;

/** The bytes of a C string, without its terminator. NULL gives no bytes. */
static inline ackline_bytes ackline_text(const char *text)
{
    ackline_bytes bytes = {text, text ? __builtin_strlen(text) : 0};
    return bytes;
}

/** The running library's version, as "MAJOR.MINOR.PATCH". */
ACKLINE_API const char *ackline_version(void);

/** A short fixed description. Never NULL. */
ACKLINE_API const char *ackline_status_text(ackline_status status);

/**
 * One line naming the cause of this thread's last failed set-up call, or of its last
 * ACKLINE_INVALID or ACKLINE_TOO_LARGE from any call. Never NULL. Valid until the thread's next
 * call into the library.
 */
ACKLINE_API const char *ackline_last_error(void);

ACKLINE_END_DECLS

#endif
