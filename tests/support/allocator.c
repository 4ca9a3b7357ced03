#include "allocator.h"

#include <stdlib.h>
#include <string.h>

#include "sync.h"

static void *allocate(size_t size, size_t alignment, void *user)
{
    allocation_counts *counts = user;
    REQUIRE(alignment && !(alignment & (alignment - 1)));
    uint64_t call = ++counts->calls;
    uint64_t fail_from = counts->fail_from;
    if ((fail_from && call >= fail_from) || call == counts->fail_only)
        return NULL;

    void *memory = NULL;
    if (posix_memalign(&memory, alignment < sizeof(void *) ? sizeof(void *) : alignment, size))
        return NULL;
    counts->live++;
    return memset(memory, 0xa5, size);
}

static void release(void *memory, void *user)
{
    allocation_counts *counts = user;
    REQUIRE(memory != NULL);
    counts->live--;
    free(memory);
}

ackline_allocator counting_allocator(allocation_counts *counts)
{
    return (ackline_allocator){.allocate = allocate, .release = release, .user = counts};
}
