/*
 * The outbox: store a message first, and deliver it at least once afterwards.
 *
 * Threads: any call may overlap any other, except destroy. The calls that read or change the store
 * wait for it, and answer ACKLINE_STORE, with the cause in ackline_last_error, when it fails.
 */
#ifndef ACKLINE_OUTBOX_H
#define ACKLINE_OUTBOX_H

#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

typedef struct ackline_outbox ackline_outbox;
typedef struct ackline_store ackline_store;

#define ACKLINE_OUTBOX_MAX_KEY_BYTES 1024
#define ACKLINE_REASON_SIZE 256
#define ACKLINE_OUTBOX_PARTITIONS 256
#define ACKLINE_OUTBOX_MAX_BATCH_RECORDS 4096

/* Stores. sqlite.h and postgres.h open those that last, and store.h says how to write one. */

/** Keeps rows in this process, until it is destroyed. On failure `*out` is NULL. */
ACKLINE_API ackline_status ackline_memory_store_create(ackline_engine *engine, ackline_store **out);

/** Before its engine. While an outbox uses it, logs an error and does nothing. NULL is ignored. */
ACKLINE_API void ackline_store_destroy(ackline_store *store);

/** The same, with a status: ACKLINE_INVALID if it is refused, and otherwise ACKLINE_OK. */
ACKLINE_API ackline_status ackline_store_try_destroy(ackline_store *store);

/* Destinations */

/** A stored message as a handler sees it. Valid until the handler returns. */
typedef struct ackline_record {
    uint32_t struct_size;
    uint32_t attempt; /* the first is 1 */
    const char *destination;
    const ackline_message *message; /* its parent is the process span */
    ackline_bytes type;
    void *value;         /* what the type's decoder made, or NULL */
    const char *failure; /* for a fallback, why the primary failed; otherwise NULL */
} ackline_record;

typedef enum ackline_verdict {
    ACKLINE_HANDLED = 1,
    ACKLINE_RETRY,   /* failed; a later attempt may succeed */
    ACKLINE_GIVE_UP, /* failed for good: straight to the fallback */
} ackline_verdict;

/**
 * Runs on the destination's threads. On failure it may write a C string to `reason`. ACKLINE_OK is
 * no verdict, and counts as ACKLINE_RETRY.
 */
typedef ackline_verdict ackline_handler(const ackline_record *record,
                                        char reason[ACKLINE_REASON_SIZE], void *user);

/** Turns bodies of one type into values. A record that does not decode is held, not failed. */
typedef struct ackline_decoder {
    const char *type;
    bool (*decode)(ackline_bytes body, void **value, void *user);
    void (*release)(void *value, void *user); /* may be NULL */
} ackline_decoder;

typedef enum ackline_backoff {
    ACKLINE_BACKOFF_EXPONENTIAL = 0, /* delay, 2 x delay, 4 x delay */
    ACKLINE_BACKOFF_LINEAR,          /* delay, 2 x delay, 3 x delay */
    ACKLINE_BACKOFF_FIXED,
} ackline_backoff;

#define ACKLINE_UNLIMITED_ATTEMPTS UINT32_MAX

/** Give `producer` or `handler` to serve it here; with neither, this outbox only stores for it. */
typedef struct ackline_destination {
    uint32_t struct_size;
    uint32_t flags;
    const char *id;            /* stable; 1 to 255 printable ASCII characters */
    const char *const *topics; /* those it subscribes to; none means all */
    size_t topic_count;
    ackline_producer *producer; /* of the outbox's engine; must outlive the outbox */
    ackline_handler *handler;
    const ackline_decoder *decoders; /* for a handler */
    size_t decoder_count;
    /* When attempts run out: a handler, or a producer and topic as a dead-letter queue. */
    ackline_handler *fallback;
    ackline_producer *dead_letter_producer;
    const char *dead_letter_topic;
    void *user;            /* for the handler, the fallback, the decoders and `on_confirm` */
    uint32_t max_attempts; /* default 4 for a handler, unlimited for a producer */
    ackline_backoff backoff;
    uint64_t retry_delay_ns;     /* default 2 s for a handler, 100 ms for a producer */
    uint64_t max_retry_delay_ns; /* default 30 s, or the first delay if that is more */
    uint32_t jitter_percent;     /* shorten each delay by a random share, up to this */
    uint32_t max_crashes;        /* a record that has ended this many processes fails; default 3 */
    uint32_t threads;            /* that run the handler or the fallback; default 4, at most 256 */
    uint32_t window;             /* records in flight; default 2,048, at most 65,536 */
    /* Reports its sends, dead letters too, in place of the producer's or the engine's. If `user` is
     * NULL it gets the producer's. */
    void (*on_confirm)(const ackline_confirmation *confirmation, void *user);
} ackline_destination;

/** A key's later records may pass one that is waiting or has failed. */
#define ACKLINE_DESTINATION_LET_PASS 1u

#define ACKLINE_DESTINATION(...) ACKLINE_INIT(ackline_destination, __VA_ARGS__)

/* Life cycle */

/** What became of one schedule. A call that is refused before the store leaves it untouched. */
typedef struct ackline_receipt {
    uint32_t struct_size;              /* set by the caller, where the caller provides it */
    ackline_status status;             /* OK, DUPLICATE, CONFLICT or STORE */
    uint32_t stored;                   /* records made */
    uint32_t duplicates;               /* destinations that already had this id */
    uint64_t token;                    /* the message's */
    char id[ACKLINE_MAX_ID_BYTES + 1]; /* as given or generated, then a NUL */
    size_t id_size;
    char error[ACKLINE_REASON_SIZE]; /* empty for OK and DUPLICATE */
    uint64_t conflicts;              /* destinations that have this id with another message */
} ackline_receipt;

#define ACKLINE_RECEIPT(...) ACKLINE_INIT(ackline_receipt, __VA_ARGS__)

#define ACKLINE_OUTBOX_POLL 1u /* `on_stored` runs inside ackline_outbox_poll */
/** After a commit fails, later ones fail too, until a flush has seen every submit reported. */
#define ACKLINE_OUTBOX_STOP_AT_FAILURE 2u

typedef struct ackline_outbox_options {
    uint32_t struct_size;
    uint32_t flags;
    /* Runs once for each submitted message, in order. It must not wait on the outbox.
     * `on_confirm` reports deliveries to producers: always on the outbox's threads,
     * also in poll mode, and before the record is marked done. */
    void (*on_stored)(const ackline_receipt *receipt, void *user);
    void *user;
    const char *instance;       /* shown as a lease's owner, before a suffix; default host:pid */
    uint64_t poll_interval_ns;  /* between sweeps that nothing prompted; default 250 ms */
    uint64_t lease_ns;          /* how long a dead instance keeps its partitions; default 10 s */
    uint64_t keep_completed_ns; /* then purged, if served here; by default deleted at once */
    uint64_t max_pending_rows;  /* in the whole store; default: no cap */
    uint64_t max_pending_bytes; /* of their bodies; default: no cap */
    size_t max_message_bytes;   /* id, topic, key, body and headers; default 1 MiB */
    size_t max_queued_bytes;    /* submitted and not yet reported; default 16 MiB */
    /* Replaces the wall clock, and the store's, for due times and leases. */
    uint64_t (*now_unix_ns)(void *user);
} ackline_outbox_options;

#define ACKLINE_OUTBOX_OPTIONS(...) ACKLINE_INIT(ackline_outbox_options, __VA_ARGS__)

/**
 * Starts no thread. The engine and the store must outlive the outbox; several outboxes may share
 * them. On failure `*out` is NULL.
 */
ACKLINE_API ackline_status ackline_outbox_create(ackline_engine *engine, ackline_store *store,
                                                 const ackline_outbox_options *options,
                                                 ackline_outbox **out);

/** @retval ACKLINE_INVALID Malformed, its id is taken, the outbox has started, or it has 256. */
ACKLINE_API ackline_status ackline_outbox_add(ackline_outbox *outbox,
                                              const ackline_destination *destination);

/** Start the engine and the outbox's threads. The first schedule, submit or drain does it too. */
ACKLINE_API ackline_status ackline_outbox_start(ackline_outbox *outbox);

/**
 * Wait until the destinations served here have nothing deliverable, in any instance's partitions.
 * It waits for retries, open circuits and a dead instance's leases; not for records that are
 * failed, held, behind those, or short of their not-before time. While it waits it serves the
 * confirmations of an engine in poll mode. Not inside a callback (ACKLINE_INVALID).
 *
 * @retval ACKLINE_TIMEOUT Some remain. Nothing was given up, so it may be called in a loop. It may
 *                         wait a second past the timeout for the store's answer.
 */
ACKLINE_API ackline_status ackline_outbox_drain(ackline_outbox *outbox, uint64_t timeout_ns);

/**
 * Refuse schedules, store what was submitted, finish and record the attempts that have begun, and
 * release the leases. The rest stays pending. Close the outbox before its engine. Like drain, it
 * serves an engine in poll mode, and is not for callbacks (ACKLINE_INVALID).
 *
 * @retval ACKLINE_TIMEOUT Closing goes on; a later close or destroy waits for it.
 */
ACKLINE_API ackline_status ackline_outbox_close(ackline_outbox *outbox, uint64_t timeout_ns);

/**
 * Close, however long that takes, and free it. If a broker never answers, closing the engine ends
 * the wait. A silent database costs it, and close, one of the store's own timeouts. NULL is
 * ignored.
 */
ACKLINE_API void ackline_outbox_destroy(ackline_outbox *outbox);

/**
 * Close, and free it if that succeeds. At the timeout it gives up on a store whose call has lasted
 * a second, and waits up to a second more: that call and all later ones fail, unconfirmed submits
 * are reported as ACKLINE_STORE, and what is stored stays pending.
 *
 * @retval ACKLINE_OK      It is freed, and no callback runs again: what they use may be freed.
 * @retval ACKLINE_TIMEOUT Closing goes on, and callbacks may still run. Call it again.
 * @retval ACKLINE_INVALID Refused inside a callback, and still running.
 */
ACKLINE_API ackline_status ackline_outbox_try_destroy(ackline_outbox *outbox, uint64_t timeout_ns);

/* Scheduling. sqlite.h and postgres.h have the form that joins the caller's transaction. */

typedef struct ackline_schedule_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *type; /* the payload's type, up to 255 bytes; default: none */
    uint64_t not_before_unix_ns;
    /* Store for this subscriber alone. What its producer could never send is then refused, even if
     * it has a fallback. */
    const char *destination;
} ackline_schedule_options;

#define ACKLINE_SCHEDULE_OPTIONS(...) ACKLINE_INIT(ackline_schedule_options, __VA_ARGS__)

/**
 * Store one record for each destination that subscribes to the topic, all or none, and wait until
 * they are durable. Overlapping calls share a commit. The message needs a topic, and may not have a
 * timeout. An empty id comes from the id header, or else is a new UUIDv7. `options` and `receipt`
 * may be NULL.
 *
 * @retval ACKLINE_DUPLICATE Every destination already has this message: its id, topic, key, type
 *                           and body, its partition and whether it is a tombstone.
 * @retval ACKLINE_INVALID   Malformed; or the store, or a destination's producer, could never take
 *                           it. A producer may also answer ACKLINE_TOO_LARGE.
 * @retval ACKLINE_CONFLICT  A destination has this id with another message. Nothing was stored.
 * @retval ACKLINE_NOT_FOUND No destination subscribes to the topic.
 * @retval ACKLINE_FULL      A cap on pending rows or bytes has been reached.
 * @retval ACKLINE_STORE     Not known to be stored. Scheduling the same id again is safe.
 */
ACKLINE_API ackline_status ackline_outbox_schedule(ackline_outbox *outbox,
                                                   const ackline_message *message,
                                                   const ackline_schedule_options *options,
                                                   ackline_receipt *receipt);

/**
 * The same without waiting for the store. It copies the message, and takes a brief lock. Calls
 * that do not overlap are stored in call order. Later submits may be stored after one has failed,
 * so submitting that one again can reorder its key; ACKLINE_OUTBOX_STOP_AT_FAILURE prevents it.
 *
 * @retval ACKLINE_OK   `on_stored` will run exactly once. After any other answer it does not.
 * @retval ACKLINE_FULL A cap has been reached, or `max_queued_bytes`, which a flush relieves.
 */
ACKLINE_API ackline_status ackline_outbox_submit(ackline_outbox *outbox,
                                                 const ackline_message *message,
                                                 const ackline_schedule_options *options);

/**
 * Submit several messages, to be stored all or none. The array's stride is
 * `messages[0].struct_size`. Their receipts are each OK or DUPLICATE, or all STORE, or all
 * CONFLICT; then `conflicts` is nonzero in those of the messages at fault.
 *
 * @param refused May be NULL. Gets the index of the message that was refused, or else `count`.
 *
 * @retval ACKLINE_OK        `on_stored` will run once for each. After any other answer, for none.
 * @retval ACKLINE_TOO_LARGE A message is; or together they make more records than
 *                           ACKLINE_OUTBOX_MAX_BATCH_RECORDS, or pass `max_queued_bytes`.
 */
ACKLINE_API ackline_status ackline_outbox_submit_batch(ackline_outbox *outbox,
                                                       const ackline_message *messages,
                                                       size_t count,
                                                       const ackline_schedule_options *options,
                                                       size_t *refused);

/** Wait until `on_stored` has run for every earlier submit. With POLL the caller serves them. */
ACKLINE_API ackline_status ackline_outbox_flush(ackline_outbox *outbox, uint64_t timeout_ns);

/** With POLL, a descriptor that is readable while receipts wait; otherwise -1. Do not read it. */
ACKLINE_API int ackline_outbox_fd(ackline_outbox *outbox);

/**
 * Run `on_stored` for up to `limit` receipts; zero means all that wait. If it leaves any, the
 * descriptor is signalled again. Never waits. One thread at a time. `served` may be NULL.
 */
ACKLINE_API ackline_status ackline_outbox_poll(ackline_outbox *outbox, size_t limit,
                                               size_t *served);

/** Sweep now. Call it after committing a transaction that scheduled. Never waits for the store. */
ACKLINE_API void ackline_outbox_wake(ackline_outbox *outbox);

/** Make the pending records with these ids due now, and sweep. They keep their place in a key. */
ACKLINE_API ackline_status ackline_outbox_make_due(ackline_outbox *outbox, const ackline_bytes *ids,
                                                   size_t count);

/* Operating. These calls need no destination and start no thread. */

/** The first five are the kinds of pending. The values are stored. */
typedef enum ackline_row_state {
    ACKLINE_ROW_READY = 0,
    ACKLINE_ROW_WAITING, /* for a retry, or its not-before time */
    ACKLINE_ROW_HELD,    /* no instance could take it when it was last looked at */
    ACKLINE_ROW_TRIPPED, /* for its topic's circuit to close, or its broker to answer */
    ACKLINE_ROW_BEHIND,  /* for an earlier record of its key */
    ACKLINE_ROW_FAILED,
    ACKLINE_ROW_COMPLETED,
} ackline_row_state;

/** One lower-case word. Never NULL. */
ACKLINE_API const char *ackline_row_state_text(ackline_row_state state);

/** A record as it is stored. Valid until the callback returns. */
typedef struct ackline_row {
    uint32_t struct_size;
    ackline_row_state state;
    uint64_t sequence;
    const char *destination;
    ackline_bytes id, topic, key, type, body;
    ackline_bytes headers; /* netstrings: name, value, name, value */
    ackline_bytes context; /* a traceparent, or empty */
    ackline_bytes reason;  /* of the last failure or hold */
    uint64_t created_unix_ns;
    uint64_t due_unix_ns; /* waiting or held: when it is next looked at; completed: since when */
    uint32_t partition;
    uint32_t attempts; /* those that have been recorded */
    uint32_t crashes;
    uint32_t claim;         /* nonzero from before a handler's call until its result is recorded */
    const char *unreadable; /* NULL, or why the store could not load all of this row */
    uint64_t message_flags; /* ACKLINE_MESSAGE_TOMBSTONE and _PARTITION */
    uint64_t timestamp_unix_ns; /* the message's, or zero */
    int64_t message_partition;  /* the broker's; zero without its flag */
} ackline_row;

#define ACKLINE_ROWS(state) (1u << (state))
#define ACKLINE_ROWS_PENDING (ACKLINE_ROWS(ACKLINE_ROW_FAILED) - 1)

/** Selects the rows that match every field that is set. */
typedef struct ackline_row_filter {
    uint32_t struct_size;
    uint32_t states; /* a union of ACKLINE_ROWS() */
    const char *destination;
    ackline_bytes id;
    uint64_t after_sequence;
    uint64_t limit; /* the oldest this many */
} ackline_row_filter;

#define ACKLINE_ROW_FILTER(...) ACKLINE_INIT(ackline_row_filter, __VA_ARGS__)

/** Visit rows in sequence order until `visit` returns false. No visitor may call the outbox. */
ACKLINE_API ackline_status ackline_outbox_list(ackline_outbox *outbox,
                                               const ackline_row_filter *filter,
                                               bool (*visit)(const ackline_row *row, void *user),
                                               void *user);

/** Make failed rows pending again, with a fresh budget. `changed` may be NULL, here and below. */
ACKLINE_API ackline_status ackline_outbox_requeue(ackline_outbox *outbox,
                                                  const ackline_row_filter *filter,
                                                  uint64_t *changed);

/**
 * Delete failed rows, and let their keys go on. Held rows too, if `states` names them; but those
 * held only because nobody serves their destination stay, with a warning, unless the filter names
 * it.
 */
ACKLINE_API ackline_status ackline_outbox_discard(ackline_outbox *outbox,
                                                  const ackline_row_filter *filter,
                                                  uint64_t *changed);

/** Delete the rows that were completed at least `age_ns` ago, in bounded batches. */
ACKLINE_API ackline_status ackline_outbox_purge(ackline_outbox *outbox, uint64_t age_ns,
                                                uint64_t *changed);

/** One destination's rows in the store. Valid until the callback returns. */
typedef struct ackline_backlog {
    uint32_t struct_size;
    uint32_t reserved;
    const char *destination;
    uint64_t pending; /* of every kind, so held rows too */
    uint64_t held, failed, completed;
    uint64_t pending_bytes;          /* of bodies */
    uint64_t oldest_pending_unix_ns; /* when it was created; zero if none is pending */
} ackline_backlog;

/** Visit each destination that has rows or was added here. Takes time in proportion to the rows. */
ACKLINE_API ackline_status ackline_outbox_read_backlog(
    ackline_outbox *outbox, void (*visit)(const ackline_backlog *backlog, void *user), void *user);

/** A partition's live lease. Valid until the callback returns. */
typedef struct ackline_owner {
    uint32_t struct_size;
    uint32_t partition;
    const char *destination, *instance;
    uint64_t epoch;
    uint64_t expires_unix_ns;
} ackline_owner;

/** Visit the live leases, by destination and then partition. */
ACKLINE_API ackline_status ackline_outbox_list_owners(
    ackline_outbox *outbox, void (*visit)(const ackline_owner *owner, void *user), void *user);

/** What this instance has done. Each figure is read on its own. */
typedef struct ackline_outbox_stats {
    uint32_t struct_size; /* set by the caller */
    uint32_t partitions;  /* leased now, over all destinations */
    uint64_t scheduled;   /* records stored */
    uint64_t duplicates;
    uint64_t schedule_errors; /* schedules that were refused, or that the store failed */
    uint64_t attempts_completed, attempts_retry_scheduled, attempts_failed;
    uint64_t attempts_compatibility_deferred, attempts_error;
    uint64_t holds; /* times that a row was held */
    uint64_t in_flight;
    uint64_t sweeps;
    uint64_t store_errors;
} ackline_outbox_stats;

#define ACKLINE_OUTBOX_STATS(...) ACKLINE_INIT(ackline_outbox_stats, __VA_ARGS__)

/** Never waits for the store. */
ACKLINE_API ackline_status ackline_outbox_read_stats(ackline_outbox *outbox,
                                                     ackline_outbox_stats *stats);

ACKLINE_END_DECLS

#endif
