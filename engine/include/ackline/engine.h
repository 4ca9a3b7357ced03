/* The engine: owns the producers, and runs their confirmations on a pool or on the host's loop. */
#ifndef ACKLINE_ENGINE_H
#define ACKLINE_ENGINE_H

#include <ackline/breaker.h>
#include <ackline/health.h>
#include <ackline/message.h>

ACKLINE_BEGIN_DECLS

typedef enum ackline_log_level {
    ACKLINE_LOG_DEBUG = 1,
    ACKLINE_LOG_INFO,
    ACKLINE_LOG_WARNING,
    ACKLINE_LOG_ERROR,
} ackline_log_level;

/** Valid until the callback returns. */
typedef struct ackline_log_entry {
    uint32_t struct_size;
    ackline_log_level level;
    const char *text; /* one line; control bytes from ids, topics and brokers are escaped */
    ackline_span_context context;
} ackline_log_entry;

/** Both functions must be safe to call from any thread. `alignment` is a power of two. */
typedef struct ackline_allocator {
    void *(*allocate)(size_t size, size_t alignment, void *user); /* NULL if it cannot */
    void (*release)(void *memory, void *user);                    /* never given NULL */
    void *user;
} ackline_allocator;

/** CPU numbers, as sched_setaffinity counts them. */
typedef struct ackline_cpus {
    const uint32_t *numbers;
    size_t count;
} ackline_cpus;

#define ACKLINE_ENGINE_POLL 1u  /* no pool: confirmations run inside ackline_engine_poll */
#define ACKLINE_ENGINE_SPIN 2u  /* idle threads never park; each needs a core of its own */
#define ACKLINE_ENGINE_TIMED 4u /* read the clock for every message, for the latency metric */
#define ACKLINE_ENGINE_NO_RCU_FORK_HOOKS 8u /* the host calls liburcu-bp's fork hooks itself */

typedef struct ackline_engine_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t confirm_threads;    /* default 2, at most 256 */
    ackline_log_level log_level; /* default WARNING */
    /* Runs once for each accepted message, in no order, on several threads at once. A producer's
     * own replaces it. */
    void (*on_confirm)(const ackline_confirmation *confirmation, void *user);
    /* Runs once when a producer that answered ACKLINE_FULL has room again. */
    void (*on_writable)(ackline_producer *producer, void *user);
    /* Runs on any thread. Without it, entries go to standard error. */
    void (*on_log)(const ackline_log_entry *entry, void *user);
    void *user;
    /* Runs on the thread that changed the state, so two calls may overlap. The end of a cooldown
     * is reported by the first send or ackline_breaker_state that meets it. */
    void (*on_circuit)(ackline_producer *producer, ackline_bytes topic, ackline_circuit state,
                       void *user);
    /* Replaces the monotonic clock for cooldowns, delays, message timeouts and the log's rate
     * limit. The timeouts of calls that wait always use real time. */
    uint64_t (*now_ns)(void *user);
    ackline_allocator allocator;     /* default: the C library's */
    uint64_t log_entries_per_second; /* default: no limit with on_log, 10 without */
    uint64_t idle_spin_ns;           /* how long an idle thread looks for work; default 20 us */
    const char *thread_name;         /* prefix of up to 7 bytes; default "ackline" */
    ackline_cpus cpus;               /* where its threads run; default: where the creator may */
    /* Runs when a producer's state changes, on the thread that reported it: for the bundled
     * producers, the pump. */
    void (*on_health)(ackline_producer *producer, const ackline_health *health, void *user);
} ackline_engine_options;

#define ACKLINE_ENGINE_OPTIONS(...) ACKLINE_INIT(ackline_engine_options, __VA_ARGS__)

/** Starts no thread, so a process may still fork or daemonise. On failure `*out` is NULL. */
ACKLINE_API ackline_status ackline_engine_create(const ackline_engine_options *options,
                                                 ackline_engine **out);

/** Start the threads and dial the brokers. Optional: the first send does it. Any thread. */
ACKLINE_API ackline_status ackline_engine_start(ackline_engine *engine);

/**
 * Wait until the callbacks of everything accepted before the call have returned. Later sends, and
 * delayed sends that are not yet due, are not waited for. In poll mode the caller serves them.
 *
 * Threads: any, but not inside one of this engine's callbacks (ACKLINE_INVALID).
 *
 * @retval ACKLINE_TIMEOUT Some are still owed. Nothing was given up.
 */
ACKLINE_API ackline_status ackline_engine_flush(ackline_engine *engine, uint64_t timeout_ns);

/**
 * Refuse new sends, and wait for every confirmation. In poll mode the caller serves them.
 *
 * Threads: as flush. May race with sends and with itself; the earliest deadline holds.
 *
 * @retval ACKLINE_OK      Every confirmation has run.
 * @retval ACKLINE_TIMEOUT The deadline came first. What the transport never saw will be confirmed
 *                         as failed and the rest as unknown, by the time a later close succeeds
 *                         or destroy returns.
 */
ACKLINE_API ackline_status ackline_engine_close(ackline_engine *engine, uint64_t timeout_ns);

/** The same without waiting, so a callback may call it. Poll then tells when it is over. */
ACKLINE_API ackline_status ackline_engine_close_begin(ackline_engine *engine, uint64_t timeout_ns);

/**
 * Close if needed (10 s), wait for what is owed, and free the engine with its producers.
 *
 * Threads: must overlap no other call on the engine, except those its callbacks make. Inside one
 * of its callbacks, or while it has an outbox, it logs an error and does nothing. NULL is ignored.
 */
ACKLINE_API void ackline_engine_destroy(ackline_engine *engine);

/**
 * The same, waits included, with a status.
 *
 * @retval ACKLINE_OK      It is freed, and no callback runs again: what they use may be freed.
 * @retval ACKLINE_INVALID Refused, and still running. ackline_last_error says why.
 */
ACKLINE_API ackline_status ackline_engine_try_destroy(ackline_engine *engine);

/**
 * In poll mode, a descriptor that is readable while ackline_engine_poll has work; otherwise -1.
 * It is signalled again whenever a poll leaves work, so edge triggering is safe. Do not read or
 * close it.
 */
ACKLINE_API int ackline_engine_fd(ackline_engine *engine);

/**
 * Run up to `limit` confirmations, and any `on_writable` that is due. Never waits. A limit of zero
 * means all that were waiting at the call. `served` may be NULL.
 *
 * Threads: any, but not inside one of this engine's callbacks.
 *
 * @retval ACKLINE_CLOSED  The engine is closed and nothing more is owed; `*served` is still set.
 * @retval ACKLINE_INVALID Not in poll mode, or inside a callback.
 */
ACKLINE_API ackline_status ackline_engine_poll(ackline_engine *engine, size_t limit,
                                               size_t *served);

typedef struct ackline_engine_stats {
    uint32_t struct_size; /* set by the caller */
    uint32_t producers;
    uint64_t observer_errors;
    uint64_t log_entries_left_out;
} ackline_engine_stats;

#define ACKLINE_ENGINE_STATS(...) ACKLINE_INIT(ackline_engine_stats, __VA_ARGS__)

ACKLINE_API ackline_status ackline_engine_read_stats(ackline_engine *engine,
                                                     ackline_engine_stats *stats);

ACKLINE_END_DECLS

#endif
