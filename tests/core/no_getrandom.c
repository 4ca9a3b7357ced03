/* Ids in a sandbox that denies getrandom. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "fixture.h"

#define THREADS 4
#define IDS_EACH 2500

static char ids[THREADS * IDS_EACH][37];
static _Atomic uint32_t denials;

/* Stands in front of the C library's, for the whole of this program. */
ssize_t getrandom(void *buffer, size_t length, unsigned flags)
{
    (void)buffer, (void)length, (void)flags;
    denials++;
    errno = EPERM;
    return -1;
}

static void *make_ids(void *first)
{
    for (size_t i = 0; i < IDS_EACH; i++)
        ackline_uuid7(((char(*)[37])first)[i]);
    return NULL;
}

static int compare_random_parts(const void *a, const void *b)
{
    return strcmp((const char *)a + 14, (const char *)b + 14);
}

Test(no_getrandom, ids_differ_within_and_between_threads_whatever_their_times)
{
    for (size_t i = 0; i < THREADS; i++)
        thread_join(thread_start(make_ids, ids[i * IDS_EACH]));
    REQUIRE(denials >= THREADS);
    qsort(ids, COUNT_OF(ids), sizeof *ids, compare_random_parts);
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        REQUIRE(compare_random_parts(ids[i - 1], ids[i]) != 0);
}
