/* The exporter's public calls, and its side of the observer interface. */
#include "exporter.h"

#include <ackline/extension.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "engine/base/structs.h"

static ackline_status queue_span(const ackline_span *span, void *state, void *user)
{
    (void)state;
    ackline_otlp *exporter = user;
    uint64_t queued = akl_otlp_queue_push(&exporter->queue, span);
    if (queued && queued % exporter->spans_per_wake == 0)
        eventfd_write(exporter->wake_fd, 1);
    return ACKLINE_OK;
}

/* The engine samples every failure's settle span. A sampler that is off overrules that. */
static ackline_status queue_span_of_sampled_trace(const ackline_span *span, void *state, void *user)
{
    const bool is_forced =
        span->operation == ACKLINE_OPERATION_SETTLE && !(span->link.flags & ACKLINE_TRACE_SAMPLED);
    return is_forced ? ACKLINE_OK : queue_span(span, state, user);
}

static ackline_otlp_stats current_stats(ackline_otlp *exporter)
{
    pthread_mutex_lock(&exporter->lock);
    uint64_t finished = exporter->exported + exporter->failed;
    uint64_t taken = akl_otlp_queue_taken(&exporter->queue);
    ackline_otlp_stats stats = {
        .queued = (uint32_t)(MAX(taken, finished) - finished),
        .exported = exporter->exported,
        .dropped_full = akl_otlp_queue_refused(&exporter->queue),
        .dropped_failed = exporter->failed,
        .retries = exporter->retries,
    };
    pthread_mutex_unlock(&exporter->lock);
    return stats;
}

static uint64_t dropped_spans(void *user)
{
    ackline_otlp_stats stats = current_stats(user);
    return stats.dropped_full + stats.dropped_failed;
}

/* With the lock held. */
static uint64_t order_flush(ackline_otlp *exporter)
{
    exporter->flush_ticket = akl_otlp_queue_taken(&exporter->queue);
    eventfd_write(exporter->wake_fd, 1);
    return exporter->flush_ticket;
}

static void destroy(void *user)
{
    ackline_otlp *exporter = user;
    if (exporter->has_thread) {
        pthread_mutex_lock(&exporter->lock);
        exporter->close_deadline_ns = akl_deadline_after(exporter->timeout_ns);
        order_flush(exporter);
        pthread_mutex_unlock(&exporter->lock);
        pthread_join(exporter->thread, NULL);
    }

    akl_otlp_collector_close(&exporter->collector);
    if (exporter->wake_fd >= 0)
        close(exporter->wake_fd);
    pthread_cond_destroy(&exporter->progressed);
    pthread_mutex_destroy(&exporter->lock);
    ackline_engine_release(exporter->engine, exporter->request);
    ackline_engine_release(exporter->engine, exporter);
}

static ackline_status start_thread(ackline_otlp *exporter)
{
    exporter->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (exporter->wake_fd < 0)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no descriptor for the OTLP exporter: %s",
                                 strerror(errno));

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&exporter->thread, NULL, akl_otlp_work, exporter);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no thread for the OTLP exporter: %s",
                                 strerror(error));
    exporter->has_thread = true;
    return ACKLINE_OK;
}

static ackline_status attach(ackline_otlp *exporter, const akl_otlp_settings *settings)
{
    ackline_engine *engine = exporter->engine;
    ackline_observer observer =
        ACKLINE_OBSERVER(.flags = ACKLINE_OBSERVER_SAMPLED_ONLY, .end = queue_span,
                         .destroy = destroy, .user = exporter, .dropped = dropped_spans);
    if (settings->is_sampler_off)
        observer.end = settings->sample_flags & ACKLINE_SAMPLE_IGNORE_PARENT
                           ? NULL
                           : queue_span_of_sampled_trace;

    ackline_status status = akl_otlp_collector_open(&exporter->collector, settings);
    if (status == ACKLINE_OK)
        status = akl_otlp_request_create(engine, settings, &exporter->request);
    if (status == ACKLINE_OK)
        status = start_thread(exporter);
    if (status == ACKLINE_OK)
        status = ackline_engine_observe(engine, &observer);
    /* It fails only on an engine that has started, which the line above has ruled out. */
    if (status == ACKLINE_OK && settings->has_sampler)
        ackline_engine_sample(engine, settings->sample_ratio, settings->sample_flags);
    return status;
}

static ackline_status create(ackline_engine *engine, const akl_otlp_settings *settings,
                             ackline_otlp **out)
{
    const ackline_otlp_options *options = &settings->options;
    ackline_otlp *exporter = ackline_engine_allocate(
        engine, sizeof *exporter + options->queue_spans * AKL_OTLP_QUEUE_BYTES_PER_SPAN);
    if (!exporter)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for an OTLP queue of %u spans",
                                 options->queue_spans);

    *exporter = (ackline_otlp){
        .engine = engine,
        .batch_spans = options->batch_spans,
        .batch_delay_ns = options->batch_delay_ns,
        .timeout_ns = options->timeout_ns,
        .batch_timeout_ns = options->batch_timeout_ns,
        /* Early enough to leave room for the spans that end while the thread wakes. */
        .spans_per_wake = MIN(options->batch_spans, (options->queue_spans + 1) / 2),
        .wake_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .progressed = PTHREAD_COND_INITIALIZER,
    };
    akl_otlp_queue_init(&exporter->queue, exporter + 1, options->queue_spans);

    ackline_status status = attach(exporter, settings);
    if (status != ACKLINE_OK)
        destroy(exporter);
    else if (out)
        *out = exporter;
    return status;
}

ackline_status ackline_otlp_create(ackline_engine *engine, const ackline_otlp_options *options,
                                   ackline_otlp **out)
{
    if (out)
        *out = NULL;
    ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;

    akl_otlp_settings *settings = ackline_engine_allocate(engine, sizeof *settings);
    if (!settings)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the OTLP exporter's settings");
    status = akl_otlp_settings_read(engine, options, settings);
    if (status == ACKLINE_OK && settings->options.endpoint)
        status = create(engine, settings, out);
    ackline_engine_release(engine, settings);
    return status;
}

ackline_status ackline_otlp_flush(ackline_otlp *exporter, uint64_t timeout_ns)
{
    if (!exporter)
        return ACKLINE_OK;
    ackline_status status = ackline_engine_check(exporter->engine);
    if (status != ACKLINE_OK)
        return status;
    if (pthread_equal(pthread_self(), exporter->thread))
        return ackline_set_error(ACKLINE_INVALID, "ackline_otlp_flush was called inside on_log");

    struct timespec deadline = akl_timespec(akl_deadline_after(timeout_ns));
    pthread_mutex_lock(&exporter->lock);
    uint64_t ticket = order_flush(exporter);
    while (status == ACKLINE_OK && exporter->exported + exporter->failed < ticket) {
        if (pthread_cond_clockwait(&exporter->progressed, &exporter->lock, CLOCK_MONOTONIC,
                                   &deadline) != 0)
            status = ACKLINE_TIMEOUT;
    }
    pthread_mutex_unlock(&exporter->lock);
    return status;
}

ackline_status ackline_otlp_read_stats(ackline_otlp *exporter, ackline_otlp_stats *stats)
{
    ackline_status status = exporter ? ackline_engine_check(exporter->engine) : ACKLINE_OK;
    if (status != ACKLINE_OK)
        return status;

    ackline_otlp_stats ours = exporter ? current_stats(exporter) : (ackline_otlp_stats){0};
    return akl_write_struct(stats, &ours, sizeof ours, "ackline_otlp_stats");
}
