/* Creating, starting and destroying an engine. */
#include "engine/dispatch/engine.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/cpus.h"
#include "engine/dispatch/producer.h"

#define KNOWN_FLAGS                                                                                \
    (ACKLINE_ENGINE_POLL | ACKLINE_ENGINE_SPIN | ACKLINE_ENGINE_TIMED |                            \
     ACKLINE_ENGINE_NO_RCU_FORK_HOOKS)

void *ackline_engine_allocate(ackline_engine *engine, size_t size)
{
    return ackline_engine_check(engine) == ACKLINE_OK
               ? akl_allocate(&engine->environment, size, _Alignof(max_align_t))
               : NULL;
}

void ackline_engine_release(ackline_engine *engine, void *memory)
{
    if (engine && !akl_is_forked(&engine->environment))
        akl_release(&engine->environment, memory);
}

void ackline_engine_log(ackline_engine *engine, ackline_log_level level, const char *format, ...)
{
    if (!engine || akl_is_forked(&engine->environment) || !format || level > ACKLINE_LOG_ERROR ||
        !akl_log_admits(&engine->log, level))
        return;

    const ackline_span_context context = ackline_span_current();
    va_list arguments;
    va_start(arguments, format);
    akl_log_write_list(&engine->log, level, &context, format, arguments);
    va_end(arguments);
}

uint64_t ackline_engine_now_ns(ackline_engine *engine)
{
    return ackline_engine_check(engine) == ACKLINE_OK ? akl_now(&engine->environment) : 0;
}

ackline_status ackline_engine_check(const ackline_engine *engine)
{
    if (!engine) {
        ackline_set_error(ACKLINE_INVALID, "engine is NULL");
        return ACKLINE_INVALID;
    }
    if (akl_is_forked(&engine->environment))
        return ackline_set_error(ACKLINE_FORKED, "the engine was made before this process forked");
    return ACKLINE_OK;
}

ackline_status akl_check_may_wait(const ackline_engine *engine, const char *call)
{
    const ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK && akl_callback_depth(&engine->environment))
        return ackline_set_error(ACKLINE_INVALID, "%s was called inside a callback of its engine",
                                 call);
    return status;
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
    return akl_check_flags(options->flags, KNOWN_FLAGS, "ackline_engine_options");
}

/* A sender, a pump and a worker cannot all spin on fewer than three CPUs. */
static bool has_cpus_to_spin(const ackline_engine *engine)
{
    /* CPUs that the host named for the engine are besides the senders'. */
    return (engine->options.cpus.count || CPU_COUNT(&engine->environment.cpus) >= 3) &&
           akl_cpu_quota("") >= 3;
}

static ackline_status initialise(ackline_engine *engine, const akl_environment *environment,
                                 const ackline_engine_options *options)
{
    engine->environment = *environment;
    engine->options = *options;
    akl_log_init(&engine->log, &engine->environment, options);
    engine->tracing.log = &engine->log;
    engine->tracing.sample_below = AKL_SAMPLE_ALL;
    if (akl_is_polled(engine))
        engine->options.confirm_threads = 0;
    else if (!options->confirm_threads)
        engine->options.confirm_threads = 2;
    if (!options->idle_spin_ns && has_cpus_to_spin(engine))
        engine->options.idle_spin_ns = 20000;

    engine->poll_fd = akl_is_polled(engine) ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (akl_is_polled(engine) && engine->poll_fd < 0)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no descriptor for poll mode: %s",
                                 strerror(errno));
    pthread_mutex_init(&engine->control, NULL);
    pthread_mutex_init(&engine->clients_mutex, NULL);
    pthread_cond_init(&engine->client_unpinned, NULL);
    akl_pool_init(&engine->pool);
    return ACKLINE_OK;
}

ackline_status ackline_engine_create(const ackline_engine_options *options, ackline_engine **out)
{
    ackline_engine_options ours;
    akl_environment environment;

    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = akl_read_struct(&ours, sizeof ours, options, "ackline_engine_options");
    if (status == ACKLINE_OK)
        status = check_options(&ours);
    if (status == ACKLINE_OK)
        status = akl_environment_init(&environment, &ours);
    if (status != ACKLINE_OK)
        return status;
    if (!akl_register_fork_hooks(!(ours.flags & ACKLINE_ENGINE_NO_RCU_FORK_HOOKS)))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the fork hooks");

    ackline_engine *engine =
        akl_allocate_zeroed(&environment, sizeof *engine, _Alignof(ackline_engine));
    if (!engine)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for an engine");
    status = initialise(engine, &environment, &ours);
    if (status == ACKLINE_OK)
        *out = engine;
    else
        akl_release(&environment, engine);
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

static ackline_status destroy(ackline_engine *engine, const char *call)
{
    if (!engine)
        return ACKLINE_OK;
    const ackline_status status = akl_check_destroy(engine, NULL, call);
    if (status != ACKLINE_OK)
        return status;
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
    for (uint32_t i = 0; i < akl_lane_count(engine); i++)
        ackline_engine_release(engine, engine->lanes[i]);
    if (engine->poll_fd >= 0)
        close(engine->poll_fd);
    pthread_cond_destroy(&engine->client_unpinned);
    pthread_mutex_destroy(&engine->clients_mutex);
    pthread_mutex_destroy(&engine->control);
    ackline_engine_release(engine, engine);
    return ACKLINE_OK;
}

void ackline_engine_destroy(ackline_engine *engine)
{
    destroy(engine, __func__);
}

ackline_status ackline_engine_try_destroy(ackline_engine *engine)
{
    return destroy(engine, __func__);
}
