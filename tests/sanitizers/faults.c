/* Tests with deliberate faults, which expect-report requires to fail. */
#include <criterion/criterion.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

Test(fault, leak)
{
    static void *volatile block;
    /* Several, since a stale copy of a pointer can hide one. */
    for (int i = 0; i < 8; i++)
        block = malloc(100);
    cr_assert_not_null(block);
}

Test(fault, overflow)
{
    volatile int largest = INT_MAX;
    volatile int beyond = largest + 1;
    cr_assert_neq(beyond, 0);
}

static int unguarded;
static atomic_bool written;

static void *write_unguarded(void *unused)
{
    unguarded++;
    /* Relaxed at both ends, so that the writes take turns and are still not ordered. */
    atomic_store_explicit(&written, true, memory_order_relaxed);
    return unused;
}

Test(fault, race)
{
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, write_unguarded, NULL), 0);
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        sched_yield();
    unguarded++;
    pthread_join(thread, NULL);
    cr_assert_eq(unguarded, 2);
}
