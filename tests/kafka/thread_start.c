/* Takes the place of glibc's thrd_create, which librdkafka uses: sanitizers see it, and it can
 * fail. */
#include "thread_start.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

static _Atomic int starts_until_failure;

void fail_thread_start(int number)
{
    starts_until_failure = number;
}

bool thread_start_has_failed(void)
{
    return starts_until_failure <= 0;
}

typedef struct thread_entry {
    thrd_start_t run;
    void *argument;
} thread_entry;

static void *enter(void *given)
{
    const thread_entry entry = *(thread_entry *)given;
    free(given);
    return (void *)(intptr_t)entry.run(entry.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    if (atomic_fetch_sub(&starts_until_failure, 1) == 1) {
        errno = EAGAIN;
        return thrd_error;
    }
    thread_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return thrd_nomem;
    *entry = (thread_entry){run, argument};
    if (pthread_create(thread, NULL, enter, entry) == 0)
        return thrd_success;
    free(entry);
    return thrd_error;
}
