#include "engine/outbox/borrowing.h"

#include "engine/outbox/outbox.h"

static pthread_once_t hook_once = PTHREAD_ONCE_INIT;
static bool has_hook;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ackline_outbox *first;

/* A child has none of its parent's outboxes, nor the thread that may have held the lock. */
static void forget_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    first = NULL;
}

static void register_hook(void)
{
    has_hook = pthread_atfork(NULL, NULL, forget_parent) == 0;
}

static bool lock_list(void)
{
    pthread_once(&hook_once, register_hook);
    if (has_hook)
        pthread_mutex_lock(&lock);
    return has_hook;
}

bool akl_borrowing_begin(ackline_outbox *outbox)
{
    if (!lock_list())
        return false;
    outbox->next = first;
    first = outbox;
    pthread_mutex_unlock(&lock);
    return true;
}

void akl_borrowing_end(ackline_outbox *outbox)
{
    pthread_mutex_lock(&lock);
    ackline_outbox **link = &first;
    while (*link != outbox)
        link = &(*link)->next;
    *link = outbox->next;
    pthread_mutex_unlock(&lock);
}

static bool borrows(const ackline_outbox *outbox, const void *part)
{
    const size_t count = atomic_load(&outbox->destination_count);

    for (size_t i = 0; i < count; i++) {
        const ackline_destination *destination = outbox->destinations[i];
        if (part == destination->producer || part == destination->dead_letter_producer)
            return true;
    }
    return part == outbox->engine || part == outbox->given_store;
}

bool akl_refuse_borrowed(const void *part, const char *call)
{
    /* An on_log that destroys would otherwise be called for its own refusal, without end. */
    static _Thread_local bool is_refusing;

    if (!lock_list())
        return false;
    const ackline_outbox *outbox = first;
    while (outbox && !borrows(outbox, part))
        outbox = outbox->next;
    ackline_engine *engine = outbox ? outbox->engine : NULL;
    pthread_mutex_unlock(&lock);

    if (engine && !is_refusing) {
        is_refusing = true;
        ackline_engine_log(engine, ACKLINE_LOG_ERROR,
                           "%s did nothing: first destroy the outbox that uses it", call);
        is_refusing = false;
    }
    return engine != NULL;
}
