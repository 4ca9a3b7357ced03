#include "engine/base/environment.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/cpus.h"

static void *allocate_from_libc(size_t size, size_t alignment, void *user)
{
    void *memory;
    (void)user;
    return posix_memalign(&memory, alignment, size) ? NULL : memory;
}

static void release_to_libc(void *memory, void *user)
{
    (void)user;
    free(memory);
}

ackline_status akl_environment_init(akl_environment *environment,
                                    const ackline_engine_options *options)
{
    const char *name = options->thread_name;
    struct timespec tick = {0};

    if (!options->allocator.allocate != !options->allocator.release)
        return ackline_set_error(ACKLINE_INVALID, "an allocator needs both allocate and release");
    if (name && strnlen(name, 8) > 7)
        return ackline_set_error(ACKLINE_INVALID, "thread_name is longer than 7 bytes");

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    *environment = (akl_environment){
        .now_ns = options->now_ns,
        .user = options->user,
        .tick_ns = (uint64_t)tick.tv_nsec,
        .fork_generation = akl_fork_generation,
        .allocator = options->allocator.allocate
                         ? options->allocator
                         : (ackline_allocator){allocate_from_libc, release_to_libc, NULL},
    };
    snprintf(environment->thread_name, sizeof environment->thread_name, "%s",
             name && *name ? name : "ackline");
    /* Taken now, since the thread whose send starts the engine may be pinned to one CPU. */
    sched_getaffinity(0, sizeof environment->cpus, &environment->cpus);
    return akl_read_cpus(options->cpus, &environment->cpus);
}

void *akl_allocate(const akl_environment *environment, size_t size, size_t alignment)
{
    const ackline_allocator *allocator = &environment->allocator;
    return allocator->allocate(
        size ? size : 1, alignment < _Alignof(max_align_t) ? _Alignof(max_align_t) : alignment,
        allocator->user);
}

void *akl_allocate_zeroed(const akl_environment *environment, size_t size, size_t alignment)
{
    void *memory = akl_allocate(environment, size, alignment);
    return memory ? memset(memory, 0, size) : NULL;
}

void akl_release(const akl_environment *environment, void *memory)
{
    if (memory)
        environment->allocator.release(memory, environment->allocator.user);
}
