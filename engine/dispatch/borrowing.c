#include "engine/dispatch/borrowing.h"

#include <ackline/extension.h>
#include <pthread.h>

static pthread_once_t hook_once = PTHREAD_ONCE_INIT;
static bool has_hook;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static akl_borrower *first;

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

bool akl_borrowing_begin(akl_borrower *borrower)
{
    if (!lock_list())
        return false;
    borrower->next = first;
    first = borrower;
    pthread_mutex_unlock(&lock);
    return true;
}

void akl_borrowing_end(akl_borrower *borrower)
{
    pthread_mutex_lock(&lock);
    akl_borrower **link = &first;
    while (*link != borrower)
        link = &(*link)->next;
    *link = borrower->next;
    pthread_mutex_unlock(&lock);
}

bool akl_refuse_borrowed(const void *part, const char *call)
{
    /* An on_log that destroys would otherwise be called for its own refusal, without end. */
    static _Thread_local bool is_refusing;

    if (!lock_list())
        return false;
    akl_borrower *borrower = first;
    while (borrower && part != borrower->engine && !borrower->borrows(borrower, part))
        borrower = borrower->next;
    ackline_engine *engine = borrower ? borrower->engine : NULL;
    pthread_mutex_unlock(&lock);

    if (engine && !is_refusing) {
        is_refusing = true;
        ackline_engine_log(engine, ACKLINE_LOG_ERROR,
                           "%s did nothing: first destroy the outbox that uses it", call);
        is_refusing = false;
    }
    return engine != NULL;
}
