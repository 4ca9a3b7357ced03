/*
 * The outbox's calls of its store that are under way, so that a shutdown can see that one is stuck.
 *
 * To *give up* on the store is to interrupt those calls and refuse all later ones. The interrupt is
 * lifted when the last has returned, since other outboxes may share the store. A store with no
 * `interrupt` is never given up on.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_STORE_CALLS_H
#define ACKLINE_ENGINE_OUTBOX_STORE_CALLS_H

#include <ackline/store.h>
#include <pthread.h>

#include "engine/base/clock.h"

#define AKL_STUCK_AFTER_NS AKL_NS_PER_SECOND

typedef struct akl_store_call {
    struct akl_store_call *older;
    uint64_t began_ns;
} akl_store_call;

/* All zero is ready. */
typedef struct akl_store_calls {
    pthread_mutex_t lock;
    pthread_cond_t none_left;
    akl_store_call *newest;
    bool is_refusing, is_interrupting;
} akl_store_calls;

/* False, with the error text set, once the outbox has given up. */
bool akl_store_call_begin(ackline_outbox *outbox, akl_store_call *call);
/*
 * Returns `status`. A closing outbox gives up when a stuck call fails, as the next would be stuck
 * too; but it leaves a commit to the store's own timeout.
 */
ackline_status akl_store_call_end(ackline_outbox *outbox, akl_store_call *call,
                                  ackline_status status);

/* Calls a method with these arguments and the store's state. */
#define AKL_STORE_CALL(outbox, method, ...)                                                        \
    __extension__({                                                                                \
        akl_store_call tracked;                                                                    \
        akl_store_call_begin(outbox, &tracked)                                                     \
            ? akl_store_call_end(outbox, &tracked,                                                 \
                                 (outbox)->store.method(__VA_ARGS__, (outbox)->store.state))       \
            : ACKLINE_STORE;                                                                       \
    })

/* Whether it gave up. */
bool akl_store_give_up_if_stuck(ackline_outbox *outbox);

/* Refuses new calls, and waits for the rest until they are stuck. */
void akl_store_calls_finish(ackline_outbox *outbox);

#endif
