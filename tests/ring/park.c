/* A lost wake-up shows here as a test that times out. */
#include "engine/base/park.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/event.h"

#define ROUNDS 2000

TestSuite(park, .timeout = 120);

static akl_parker parkers[2];
static akl_event event;
static _Atomic unsigned turn;

static void *take_turns_parking(void *own_parker)
{
    const unsigned self = (unsigned)((akl_parker *)own_parker - parkers);

    for (unsigned mine = self; mine < ROUNDS; mine += 2) {
        while (atomic_load(&turn) != mine)
            akl_park(&parkers[self], AKL_NEVER, NULL);
        atomic_store(&turn, mine + 1);
        akl_unpark(&parkers[!self]);
    }
    return NULL;
}

Test(park, no_unpark_is_lost_on_a_futex_or_an_eventfd)
{
    pthread_t other;

    cr_assert(akl_parker_init(&parkers[0], false) && akl_parker_init(&parkers[1], true));
    cr_assert_eq(pthread_create(&other, NULL, take_turns_parking, &parkers[1]), 0);
    take_turns_parking(&parkers[0]);
    pthread_join(other, NULL);
    cr_assert_eq(atomic_load(&turn), ROUNDS);
    akl_parker_destroy(&parkers[1]);
}

Test(park, an_early_unpark_ends_one_park)
{
    cr_assert(akl_parker_init(&parkers[0], false));
    akl_unpark(&parkers[0]);
    cr_assert(akl_parker_was_unparked_approx(&parkers[0]));
    akl_park(&parkers[0], AKL_NEVER, NULL);
    cr_assert_not(akl_parker_was_unparked_approx(&parkers[0]));
}

Test(park, a_watched_descriptor_ends_the_park_and_stays_unread)
{
    const struct pollfd watched = {.fd = eventfd(1, EFD_NONBLOCK), .events = POLLIN};
    eventfd_t count;

    cr_assert(akl_parker_init(&parkers[0], true));
    akl_park(&parkers[0], AKL_NEVER, &watched);
    cr_assert_eq(eventfd_read(watched.fd, &count), 0);
    close(watched.fd);
    akl_parker_destroy(&parkers[0]);
}

static void *take_turns_waiting(void *first_turn)
{
    for (unsigned mine = *(const unsigned *)first_turn; mine < ROUNDS; mine += 4) {
        for (uint32_t key; key = akl_event_key(&event), atomic_load(&turn) != mine;)
            akl_event_wait(&event, key, AKL_NEVER);
        atomic_store(&turn, mine + 1);
        akl_event_notify(&event);
    }
    return NULL;
}

Test(park, an_event_wakes_every_waiter)
{
    static unsigned first_turns[] = {0, 1, 2, 3};
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, take_turns_waiting, &first_turns[i]), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(atomic_load(&turn), ROUNDS);
}
