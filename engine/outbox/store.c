/* What is the same for every store. */
#include <ackline/store.h>

#include "engine/outbox/outbox.h"

/* A store does not name its engine, so the outboxes that may use one are listed for the process. */
static pthread_mutex_t outboxes_lock = PTHREAD_MUTEX_INITIALIZER;
static ackline_outbox *outboxes;
static bool has_fork_hook;

/* A child has none of its parent's outboxes, nor the thread that may have held the lock. */
static void forget_parent(void)
{
    pthread_mutex_init(&outboxes_lock, NULL);
    outboxes = NULL;
}

static void register_fork_hook(void)
{
    has_fork_hook = pthread_atfork(NULL, NULL, forget_parent) == 0;
}

static bool lock_outboxes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_fork_hook);
    if (has_fork_hook)
        pthread_mutex_lock(&outboxes_lock);
    return has_fork_hook;
}

bool akl_store_use_begin(ackline_outbox *outbox)
{
    if (!lock_outboxes())
        return false;
    outbox->next_in_process = outboxes;
    outboxes = outbox;
    pthread_mutex_unlock(&outboxes_lock);
    return true;
}

void akl_store_use_end(ackline_outbox *outbox)
{
    pthread_mutex_lock(&outboxes_lock);
    ackline_outbox **link = &outboxes;
    while (*link != outbox)
        link = &(*link)->next_in_process;
    *link = outbox->next_in_process;
    pthread_mutex_unlock(&outboxes_lock);
}

/* The engine of an outbox that uses the store, or NULL. */
static ackline_engine *find_user(const ackline_store *store)
{
    if (!lock_outboxes())
        return NULL;
    const ackline_outbox *outbox = outboxes;
    while (outbox && outbox->given_store != store)
        outbox = outbox->next_in_process;
    ackline_engine *engine = outbox ? outbox->engine : NULL;
    pthread_mutex_unlock(&outboxes_lock);
    return engine;
}

static ackline_status destroy(ackline_store *store, const char *call)
{
    if (!store)
        return ACKLINE_OK;
    ackline_engine *user = find_user(store);
    if (user)
        return akl_refuse_destroy(user, call, "outbox");
    store->destroy(store->state);
    return ACKLINE_OK;
}

void ackline_store_destroy(ackline_store *store)
{
    destroy(store, __func__);
}

ackline_status ackline_store_try_destroy(ackline_store *store)
{
    return destroy(store, __func__);
}

const char *ackline_row_state_text(ackline_row_state state)
{
    static const char *const texts[] = {"ready",  "waiting", "held",     "tripped",
                                        "behind", "failed",  "completed"};
    return (size_t)state < sizeof texts / sizeof *texts ? texts[state] : "unknown";
}
