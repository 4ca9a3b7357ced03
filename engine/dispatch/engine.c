/* Creating, starting and destroying an engine. */
#include "engine/dispatch/engine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/dispatch/borrowing.h"
#include "engine/dispatch/producer.h"

#define KNOWN_FLAGS                                                                                \
    (ACKLINE_ENGINE_POLL | ACKLINE_ENGINE_SPIN | ACKLINE_ENGINE_TIMED |                            \
     ACKLINE_ENGINE_NO_RCU_FORK_HOOKS)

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

void *akl_allocate(const ackline_engine *engine, size_t size, size_t alignment)
{
    const ackline_allocator *allocator = &engine->options.allocator;
    return allocator->allocate(
        size ? size : 1, alignment < _Alignof(max_align_t) ? _Alignof(max_align_t) : alignment,
        allocator->user);
}

void *akl_allocate_zeroed(const ackline_engine *engine, size_t size, size_t alignment)
{
    void *memory = akl_allocate(engine, size, alignment);
    return memory ? memset(memory, 0, size) : NULL;
}

void *ackline_engine_allocate(ackline_engine *engine, size_t size)
{
    return ackline_engine_check(engine) == ACKLINE_OK
               ? akl_allocate(engine, size, _Alignof(max_align_t))
               : NULL;
}

void ackline_engine_release(ackline_engine *engine, void *memory)
{
    if (memory && engine && !akl_is_forked(engine))
        engine->options.allocator.release(memory, engine->options.allocator.user);
}

uint64_t ackline_engine_now_ns(ackline_engine *engine)
{
    return ackline_engine_check(engine) == ACKLINE_OK ? akl_now(engine) : 0;
}

ackline_status ackline_engine_check(const ackline_engine *engine)
{
    if (!engine) {
        ackline_set_error(ACKLINE_INVALID, "engine is NULL");
        return ACKLINE_INVALID;
    }
    if (akl_is_forked(engine))
        return ackline_set_error(ACKLINE_FORKED, "the engine was made before this process forked");
    return ACKLINE_OK;
}

ackline_status akl_check_may_wait(const ackline_engine *engine, const char *call)
{
    const ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK && akl_callback_depth(engine))
        return ackline_set_error(ACKLINE_INVALID, "%s was called inside a callback of its engine",
                                 call);
    return status;
}

bool akl_may_destroy(ackline_engine *engine, const char *call)
{
    /* An on_log that destroys would otherwise be called for its own refusal, without end. */
    static _Thread_local bool is_refusing;
    const ackline_status status = akl_check_may_wait(engine, call);

    if (status == ACKLINE_INVALID && !is_refusing) {
        is_refusing = true;
        ackline_engine_log(engine, ACKLINE_LOG_ERROR, "%s, and did nothing", ackline_last_error());
        is_refusing = false;
    }
    return status == ACKLINE_OK;
}

bool akl_engine_has_work_approx(const ackline_engine *engine)
{
    const uint32_t count = akl_lane_count(engine);
    for (uint32_t i = 0; i < count; i++)
        if (akl_lane_has_work_approx(engine->lanes[i]))
            return true;
    return false;
}

static ackline_status check_options(const ackline_engine_options *options)
{
    if (options->confirm_threads > AKL_MAX_WORKERS)
        return ackline_set_error(ACKLINE_INVALID, "confirm_threads is %u; the limit is %d",
                                 options->confirm_threads, AKL_MAX_WORKERS);
    if ((unsigned)options->log_level > ACKLINE_LOG_ERROR)
        return ackline_set_error(ACKLINE_INVALID, "log_level %d is unknown",
                                 (int)options->log_level);
    if (!options->allocator.allocate != !options->allocator.release)
        return ackline_set_error(ACKLINE_INVALID, "an allocator needs both allocate and release");
    if (options->thread_name && strnlen(options->thread_name, 8) > 7)
        return ackline_set_error(ACKLINE_INVALID, "thread_name is longer than 7 bytes");
    return akl_check_flags(options->flags, KNOWN_FLAGS, "ackline_engine_options");
}

static void fill_defaults(ackline_engine_options *options)
{
    if (options->flags & ACKLINE_ENGINE_POLL)
        options->confirm_threads = 0;
    else if (!options->confirm_threads)
        options->confirm_threads = 2;
    if (!options->log_level)
        options->log_level = ACKLINE_LOG_WARNING;
    if (!options->allocator.allocate)
        options->allocator = (ackline_allocator){allocate_from_libc, release_to_libc, NULL};
    if (!options->log_entries_per_second)
        options->log_entries_per_second = options->on_log ? UINT64_MAX : 10;
    if (!options->thread_name || !*options->thread_name)
        options->thread_name = "ackline";
}

static ackline_status initialise(ackline_engine *engine, const ackline_engine_options *options)
{
    memset(engine, 0, sizeof *engine);
    engine->options = *options;
    engine->fork_generation = akl_fork_generation;
    engine->tracing.sample_below = AKL_SAMPLE_ALL;
    snprintf(engine->thread_name, sizeof engine->thread_name, "%s", options->thread_name);
    engine->options.thread_name = engine->thread_name;
    engine->options.cpus = (ackline_cpus){0};

    /* Taken now, since the thread whose send starts the engine may be pinned to one CPU. */
    sched_getaffinity(0, sizeof engine->cpus, &engine->cpus);
    if (!options->idle_spin_ns) {
        engine->options.idle_spin_ns = 20000;
        /* A sender, a pump and a worker cannot all spin on fewer than three cores. */
        if (!options->cpus.count && CPU_COUNT(&engine->cpus) < 3)
            atomic_init(&engine->weather.shy_until_ns, AKL_NEVER);
    }
    const ackline_status status = akl_read_cpus(options->cpus, &engine->cpus);
    if (status != ACKLINE_OK)
        return status;

    engine->poll_fd = akl_is_polled(engine) ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (akl_is_polled(engine) && engine->poll_fd < 0)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no descriptor for poll mode: %s",
                                 strerror(errno));
    pthread_mutex_init(&engine->control, NULL);
    akl_pool_init(&engine->pool);
    return ACKLINE_OK;
}

ackline_status ackline_engine_create(const ackline_engine_options *options, ackline_engine **out)
{
    ackline_engine_options ours;

    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = akl_read_struct(&ours, sizeof ours, options, "ackline_engine_options");
    if (status == ACKLINE_OK)
        status = check_options(&ours);
    if (status != ACKLINE_OK)
        return status;
    fill_defaults(&ours);
    if (!akl_register_fork_hooks(!(ours.flags & ACKLINE_ENGINE_NO_RCU_FORK_HOOKS)))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the fork hooks");

    ackline_engine *engine =
        ours.allocator.allocate(sizeof *engine, _Alignof(ackline_engine), ours.allocator.user);
    if (!engine)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for an engine");
    status = initialise(engine, &ours);
    if (status == ACKLINE_OK)
        *out = engine;
    else
        ours.allocator.release(engine, ours.allocator.user);
    return status;
}

static ackline_status start_threads(ackline_engine *engine)
{
    if (atomic_load_explicit(&engine->is_closing, memory_order_relaxed))
        return ackline_set_error(ACKLINE_CLOSED, "the engine is closed");
    if (engine->is_started)
        return ACKLINE_OK;

    engine->has_threads = true;
    ackline_status status = akl_pool_start(engine);
    for (uint32_t i = 0; status == ACKLINE_OK && i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_producer_locked(engine->lanes[i]);
        if (producer)
            status = akl_producer_start(producer);
    }
    /* Nothing is accepted until every thread is there. */
    for (uint32_t i = 0; status == ACKLINE_OK && i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_producer_locked(engine->lanes[i]);
        if (producer)
            akl_ring_open_gate(&producer->ring);
    }
    engine->is_started = status == ACKLINE_OK;
    return status;
}

ackline_status ackline_engine_start(ackline_engine *engine)
{
    ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&engine->control);
    status = start_threads(engine);
    pthread_mutex_unlock(&engine->control);
    return status;
}

void ackline_engine_destroy(ackline_engine *engine)
{
    if (!engine || !akl_may_destroy(engine, "ackline_engine_destroy") ||
        akl_refuse_borrowed(engine, "ackline_engine_destroy"))
        return;
    ackline_engine_close(engine, AKL_DESTROY_TIMEOUT_NS);
    ackline_engine_close(engine, ACKLINE_FOREVER);

    for (uint32_t i = 0; i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_producer_locked(engine->lanes[i]);
        if (producer)
            akl_producer_free(producer);
    }
    akl_pool_destroy(&engine->pool);
    for (uint32_t i = engine->tracing.count; i-- > 0;)
        if (engine->tracing.observers[i].destroy)
            engine->tracing.observers[i].destroy(engine->tracing.observers[i].user);
    /* Last, since an observer may read the engine's figures until its destroy returns. */
    for (uint32_t i = 0; i < akl_lane_count(engine); i++) {
        pthread_mutex_destroy(&engine->lanes[i]->cursor.mutex);
        ackline_engine_release(engine, engine->lanes[i]);
    }
    if (engine->poll_fd >= 0)
        close(engine->poll_fd);
    pthread_mutex_destroy(&engine->control);
    ackline_engine_release(engine, engine);
}
