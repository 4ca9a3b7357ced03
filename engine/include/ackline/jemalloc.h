/*
 * Allocator hooks on a private jemalloc arena, for a host that already links jemalloc. It is all in
 * this header because a library linked to jemalloc replaces malloc and cannot be loaded by dlopen.
 */
#ifndef ACKLINE_JEMALLOC_H
#define ACKLINE_JEMALLOC_H

#include <ackline/extension.h>
#include <jemalloc/jemalloc.h>
#include <stdio.h>

ACKLINE_BEGIN_DECLS

/** The arena's index, for mallctl names such as "stats.arenas.<index>.pactive". */
static inline unsigned ackline_jemalloc_arena(const ackline_allocator *allocator)
{
    return (unsigned)(uintptr_t)allocator->user;
}

/* The two hooks. They bypass the thread caches, which would mix this arena's blocks with others. */
static inline void *ackline_jemalloc_allocate(size_t size, size_t alignment, void *user)
{
    return mallocx(size ? size : 1,
                   MALLOCX_ARENA((uintptr_t)user) | MALLOCX_ALIGN(alignment) | MALLOCX_TCACHE_NONE);
}

static inline void ackline_jemalloc_release(void *memory, void *user)
{
    (void)user;
    dallocx(memory, MALLOCX_TCACHE_NONE);
}

/** Make an arena, and hooks for the `allocator` of any number of engines and buses. Any thread. */
static inline ackline_status ackline_jemalloc_create(ackline_allocator *out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    unsigned arena = 0;
    size_t size = sizeof arena;
    const int error = mallctl("arenas.create", &arena, &size, NULL, 0);
    if (error)
        return ackline_set_error(ACKLINE_NO_MEMORY, "jemalloc made no arena (errno %d)", error);
    out->allocate = ackline_jemalloc_allocate;
    out->release = ackline_jemalloc_release;
    out->user = (void *)(uintptr_t)arena;
    return ACKLINE_OK;
}

/**
 * Give the arena's memory back, and clear the hooks. Whatever used them must be gone: engines,
 * buses and received messages. NULL, and hooks that are clear, are ignored.
 */
static inline void ackline_jemalloc_destroy(ackline_allocator *allocator)
{
    if (!allocator || !allocator->allocate)
        return;
    char name[32];
    snprintf(name, sizeof name, "arena.%u.destroy", ackline_jemalloc_arena(allocator));
    mallctl(name, NULL, NULL, NULL, 0);
    allocator->allocate = NULL;
    allocator->release = NULL;
    allocator->user = NULL;
}

ACKLINE_END_DECLS

#endif
