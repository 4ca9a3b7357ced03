/*
 * Writing a store for the outbox. The memory, SQLite and PostgreSQL stores use nothing but this.
 *
 * A store keeps rows and leases; the outbox decides what happens to them. Only READY rows are ever
 * scanned. A row that cannot go is moved to another state, once, and is moved back by whatever ends
 * its wait, so a sweep costs the same however many rows are blocked:
 *
 *     WAITING, HELD   by `fetch`, when due; HELD also by `resume`, for a new owner
 *     TRIPPED         by `resume`, when the topic's circuit lets it
 *     BEHIND          by the `write` or `amend` that takes an earlier row of its key out of the way
 *
 * So a row may become BEHIND only while it has a *blocker*: an earlier row of its key that is READY
 * or blocks it (see `fetch`). The blocker must not change between that test and the commit, even
 * if the call has failed by then and the commit comes late.
 *
 * A row in flight stays READY: its partition's lease keeps other instances off it.
 *
 * Rules for every method:
 *
 * - Any may be called from many threads at once. `lease` should not queue behind the others.
 * - It fails with ackline_set_error(ACKLINE_STORE, ...), in bounded time, and a later call tries
 *   afresh. A change is atomic, and durable when it answers ACKLINE_OK. After a failure it may or
 *   may not have happened.
 * - Visitors do not call the store, so it may hold a lock around them.
 * - "Key" means a destination and a non-empty key. All ackline_bytes may hold any bytes.
 * - Times are below 2^63. A store may round them down to microseconds.
 * - Where a lease's expiry is judged, a `clock_unix_ns` of zero means the store's own clock.
 */
#ifndef ACKLINE_STORE_H
#define ACKLINE_STORE_H

#include <ackline/outbox.h>

ACKLINE_BEGIN_DECLS

/** The partitions of one destination that a call may touch. */
typedef struct ackline_fence {
    uint32_t struct_size;
    uint32_t flags; /* the destination's: ACKLINE_DESTINATION_LET_PASS */
    const char *destination;
    /* One for each partition. It is inside the fence if this is nonzero and equals its stored
     * epoch, whether or not the lease has expired. NULL: the partitions with no live lease. */
    const uint64_t *epochs;
    uint64_t clock_unix_ns;
} ackline_fence;

typedef struct ackline_fetch {
    uint32_t struct_size;
    uint32_t limit;       /* rows; at least 1 */
    uint64_t limit_bytes; /* stop after the row whose body takes the total to this */
    uint64_t now_unix_ns;
    const uint64_t *skip; /* sequences in flight, ascending */
    size_t skip_count;
    void (*visit)(const ackline_row *row, void *user);
    void *user;
    /* Results, which arrive zeroed. */
    uint64_t next_due_unix_ns; /* of the WAITING and HELD rows left inside the fence, or earlier */
    uint64_t more;             /* nonzero if a limit cut any step short */
    /* Nonzero: there is time for step 3 to look past blocked rows that it leaves READY. */
    uint64_t may_look_ahead;
} ackline_fetch;

/** New values for one row. */
typedef struct ackline_row_update {
    uint32_t struct_size;
    ackline_row_state state;
    uint64_t sequence;
    ackline_bytes key; /* the row's, as is `partition` */
    uint32_t partition;
    uint32_t attempts, crashes, claim;
    uint64_t due_unix_ns; /* COMPLETED with zero: delete the row */
    ackline_bytes reason; /* empty leaves the stored one */
    uint64_t blocker;     /* for BEHIND: the sequence of the row that this one waits for */
} ackline_row_update;

typedef struct ackline_lease {
    uint32_t struct_size;
    uint32_t share; /* result: ACKLINE_OUTBOX_PARTITIONS over the live instances, rounded up */
    const char *destination;
    const char *instance; /* never reused by another outbox */
    uint64_t clock_unix_ns;
    uint64_t duration_ns; /* zero: leave, and release everything */
    const bool *release;  /* one for each partition, or NULL */
    uint64_t *epochs;     /* result, one for each partition: its epoch if held, or else zero */
} ackline_lease;

typedef enum ackline_amendment {
    ACKLINE_AMEND_REQUEUE = 1, /* READY, with attempts, crashes, claim and due time zero */
    ACKLINE_AMEND_DISCARD,     /* delete, then advance each one's key */
    ACKLINE_AMEND_MAKE_DUE,    /* READY, and nothing else changes */
} ackline_amendment;

/** It keeps a row's `message_flags`, `timestamp_unix_ns` and `message_partition`. Otherwise a
 * message that has any of them is refused at the call. */
#define ACKLINE_STORE_WHOLE_MESSAGES 1u

/**
 * To *advance* a key is to make its BEHIND row of the lowest sequence, if it has one, READY.
 * `await_commit` and the methods after `destroy` may be NULL.
 */
struct ackline_store {
    uint32_t struct_size;
    uint32_t flags;
    const char *system; /* OpenTelemetry's db.system.name, such as "sqlite" */
    void *state;

    /* Insert the rows, all or none, giving them rising sequences that are never used again. They
     * come READY or WAITING, with id, partition and creation time set. One whose destination and id
     * are already stored, or came earlier in the array, is left out, and `duplicate[i]`, which
     * arrives false, is set. But if any such row differs from the stored one in topic, key, type,
     * body, `message_flags` or `message_partition`, insert nothing, set `duplicate[i]` for only
     * those that differ, and answer ACKLINE_CONFLICT. With a `transaction` it runs inside that, and
     * does not end it. */
    ackline_status (*append)(const ackline_row *const *rows, size_t count, bool *duplicate,
                             void *transaction, void *state);

    /* In three steps, each bounded by `limit`:
     * 1. Give rows that another program inserted for this destination their id (from the
     *    header MessageId, or ackline_uuid7) and partition, in sequence order, and make them
     *    WAITING if due > now. Step 3 stops short of the first row that lacks them.
     * 2. Inside the fence, make WAITING and HELD rows READY if due <= now, the earliest first, and
     *    at most (limit + 1) / 2 of them, so that they cannot crowd out new rows.
     * 3. Take the `limit` READY rows of the lowest sequence inside the fence that are not in
     *    `skip`. A row is blocked if an earlier row of its key is HELD, TRIPPED or BEHIND; or,
     *    without LET_PASS, WAITING or FAILED. Make the blocked ones BEHIND; one whose blocker is
     *    being changed may stay READY. Visit the others in order, unchanged; several may share
     *    a key.
     * A row that cannot be loaded is visited with `unreadable`, and at least sequence, key and
     * partition. If the call fails, the outbox forgets what it was shown. Steps 2 and 3 need not
     * be durable. Step 3 need not check the stored epochs unless it changes a row. */
    ackline_status (*fetch)(const ackline_fence *fence, ackline_fetch *fetch, void *state);

    /* Apply each update whose partition is inside the fence and whose row is READY, and set its
     * `applied[i]`, which arrives false. No partition may change hands between that check and the
     * commit. Then, after all of them, advance the key of each row that was made COMPLETED; with
     * LET_PASS, WAITING or FAILED too. At most one update of a call advances any one key.
     * Updates to BEHIND go first, change only the state, and apply only if `blocker` is one. */
    ackline_status (*write)(const ackline_fence *fence, const ackline_row_update *const *updates,
                            size_t count, bool *applied, void *state);

    /* Inside the fence, make up to `limit` rows READY: the TRIPPED ones of `*topic`, the oldest
     * first; or, if `topic` is NULL, HELD ones. */
    ackline_status (*resume)(const ackline_fence *fence, const ackline_bytes *topic, uint32_t limit,
                             uint64_t *changed, void *state);

    /* Visit up to `limit` distinct topics that have TRIPPED rows for the destination and sort
     * after `after`, in the order of memcmp. Its cost should follow the topics, not the rows. */
    ackline_status (*tripped_topics)(const char *destination, ackline_bytes after, uint32_t limit,
                                     void (*visit)(ackline_bytes topic, void *user), void *user,
                                     void *state);

    /* One heartbeat. Record the instance as live for `duration_ns`, and forget those that have
     * expired. Free its partitions that `release` names. Renew the rest of those that still bear
     * its name, expired or not. Then, while it holds fewer than `share`, take partitions that are
     * free or expired (expiry <= clock), but none that this call freed. Taking or freeing a
     * partition raises its epoch, which never falls. */
    ackline_status (*lease)(ackline_lease *lease, void *state);

    /* Visit each destination that has no live instance, and has a READY row or a WAITING or HELD
     * one that is due. Its cost should follow the destinations, not the rows. */
    ackline_status (*unserved)(uint64_t now_unix_ns, uint64_t clock_unix_ns,
                               void (*visit)(const char *destination, void *user), void *user,
                               void *state);

    /* Whether, in one snapshot of all partitions, the destination has a row that is READY (as rows
     * inserted by other programs are), TRIPPED, or WAITING and either due or with attempts. */
    ackline_status (*deliverable)(const char *destination, uint64_t now_unix_ns, bool *any,
                                  void *state);

    /* As ackline_outbox_list. The filter is never NULL. This visitor may be slow, so hold no lock
     * or snapshot around it. */
    ackline_status (*list)(const ackline_row_filter *filter,
                           bool (*visit)(const ackline_row *row, void *user), void *user,
                           void *state);

    /* Change the rows that the filter selects, whose `states` and `limit` are always set. */
    ackline_status (*amend)(ackline_amendment amendment, const ackline_row_filter *filter,
                            uint64_t *changed, void *state);

    /* Delete up to `limit` COMPLETED rows with due <= `through_unix_ns`. */
    ackline_status (*purge)(uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                            void *state);

    /* Visit each destination that has rows. */
    ackline_status (*backlog)(void (*visit)(const ackline_backlog *backlog, void *user), void *user,
                              void *state);

    /* As ackline_outbox_list_owners. */
    ackline_status (*owners)(uint64_t clock_unix_ns,
                             void (*visit)(const ackline_owner *owner, void *user), void *user,
                             void *state);

    /* The commit hint. Sleep until another connection may have added rows since the last call
     * (true), or until `cancel_fd` is readable (false). Each outbox that serves a destination calls
     * it in a loop, on a thread of its own. After an error, pause and answer true. */
    bool (*await_commit)(int cancel_fd, void *state);

    /* Free everything, this struct too. In a forked child it must leave the parent's
     * files alone. */
    void (*destroy)(void *state);

    /* From any thread, without waiting. While it is set, calls that wait for the database, those
     * already waiting included, fail promptly with ACKLINE_STORE. */
    void (*interrupt)(bool is_interrupted, void *state);

    /* As `purge`, for one destination, the earliest first. It need not look at rows due before
     * `*from_unix_ns`, and may raise that past the times that it has found to have no rows left.
     * Without it, `keep_completed_ns` falls back on `purge`. */
    ackline_status (*purge_destination)(const char *destination, uint64_t *from_unix_ns,
                                        uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                                        void *state);

    /* Inside the fence, make up to `limit` rows READY that are WAITING, have attempts, and are due
     * after `after_unix_ns`. The outbox asks when the clock may have been set back. */
    ackline_status (*resume_retries)(const ackline_fence *fence, uint64_t after_unix_ns,
                                     uint32_t limit, uint64_t *changed, void *state);

    /* Advance up to `limit` of the destination's keys whose first BEHIND row has no blocker, as
     * after a DELETE by another program. It may ignore the epochs, and take time in proportion to
     * the pending rows. */
    ackline_status (*release_keys)(const ackline_fence *fence, uint32_t limit, uint64_t *changed,
                                   void *state);
};

/* The rules that are the same wherever the rows are kept. These calls keep no state. */

/** The low 8 bits of XXH64, with seed 0, of the key; or of the id, if the key is empty. */
ACKLINE_API uint32_t ackline_store_partition(ackline_bytes key, ackline_bytes id);

/** One partition's lease, as the calling instance sees it. It grows by new flags. */
typedef struct ackline_partition_lease {
    uint64_t epoch; /* zero if it was never leased */
    uint64_t flags;
} ackline_partition_lease;

#define ACKLINE_PARTITION_LIVE 1u    /* its holder has not expired */
#define ACKLINE_PARTITION_MINE 2u    /* it bears the caller's name */
#define ACKLINE_PARTITION_CHANGED 4u /* taken or freed by ackline_lease_decide: store it */

/** Free and take partitions for one heartbeat, and fill in the lease's results. */
ACKLINE_API void
ackline_lease_decide(ackline_lease *lease, uint32_t live_instances,
                     ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS]);

/**
 * The latest that an instance can rightly expire: `clock_unix_ns` plus the lease time that ends its
 * name, or 2^63 - 1 if none does. A later expiry means that the clock was set back, so `lease`
 * lowers each of the destination's instances to this.
 */
ACKLINE_API uint64_t ackline_lease_latest_expiry(const char *instance, uint64_t clock_unix_ns);

/** Whether the partition with this index is inside the fence. */
ACKLINE_API bool ackline_fence_admits(const ackline_fence *fence, uint32_t index,
                                      const ackline_partition_lease *partition);

/** The states, as ACKLINE_ROWS(), in which a row blocks the later rows of its key. */
ACKLINE_API uint32_t ackline_fence_blocking_states(const ackline_fence *fence);

/** Those and READY: the states of a row that another may be put BEHIND. */
ACKLINE_API uint32_t ackline_fence_awaitable_states(const ackline_fence *fence);

/** Whether `write` deletes the row for this update, and whether it then advances its key. */
ACKLINE_API bool ackline_row_update_deletes(const ackline_row_update *update);
ACKLINE_API bool ackline_row_update_advances(const ackline_fence *fence,
                                             const ackline_row_update *update);

/**
 * ackline_outbox_schedule on the calling thread, passing `transaction` to the store's `append`. A
 * store wraps this in a call that names its own type of connection.
 *
 * @retval ACKLINE_INVALID The outbox's store is not of this `system`.
 */
ACKLINE_API ackline_status ackline_outbox_schedule_in(ackline_outbox *outbox, const char *system,
                                                      void *transaction,
                                                      const ackline_message *message,
                                                      const ackline_schedule_options *options,
                                                      ackline_receipt *receipt);

ACKLINE_END_DECLS

#endif
