#include "nginx/worker.h"

#include "nginx/log.h"
#include "nginx/metrics_zone.h"
#include "nginx/outbox.h"
#include "nginx/send.h"
#include "nginx/targets.h"
#include "nginx/watch.h"

#include <ackline/otlp.h>

#define CONFIRMATIONS_PER_TURN 1024
#define SCRATCH_BYTES (64 << 10)
#define LOG_ENTRIES_PER_SECOND 10
#define GRACEFUL_STOP_MS 60000
#define FAST_STOP_MS 500 /* the master sends SIGKILL after about 1.5 s */

static ackline_engine *engine;
static ngx_pool_t *scratch;
static ngx_connection_t *watch;
static ngx_event_t tick;
static size_t holds;

ackline_engine *akl_worker_engine(void)
{
    return engine;
}

ngx_pool_t *akl_worker_scratch(void)
{
    return scratch;
}

/* A reset keeps a pool's blocks and walks them all, so one large request would slow the rest. */
void akl_worker_clear_scratch(void)
{
    ngx_pool_t *fresh = scratch->d.next ? ngx_create_pool(SCRATCH_BYTES, scratch->log) : NULL;

    if (fresh) {
        ngx_destroy_pool(scratch);
        scratch = fresh;
    } else {
        ngx_reset_pool(scratch);
    }
}

/* nginx ends a stopping worker as soon as all of its timers are cancelable. */
void akl_worker_hold(void)
{
    holds++;
    tick.cancelable = 0;
}

void akl_worker_release(void)
{
    tick.cancelable = --holds == 0;
}

static void on_tick(ngx_event_t *event)
{
    akl_metrics_zone_update();
    ngx_add_timer(event, AKL_MS_PER_SECOND);
}

static void on_confirmations(ngx_event_t *event)
{
    (void)event;
    ackline_engine_poll(engine, CONFIRMATIONS_PER_TURN, NULL);
}

static bool succeeded(ackline_status status, ngx_uint_t level, const char *step, const char *name)
{
    if (status != ACKLINE_OK) {
        ngx_log_error(level, ngx_cycle->log, 0, "ackline: cannot %s%s: %s", step, name,
                      ackline_last_error());
    }
    return status == ACKLINE_OK;
}

static bool create_engine(const akl_main_conf *conf)
{
    /* The workers have the cores, so a pump that spun would take its time from one of them. */
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL |
                                        (conf->metrics_zone ? ACKLINE_ENGINE_TIMED : 0),
                               .idle_spin_ns = 1, .on_confirm = akl_send_on_confirm,
                               .on_log = akl_error_log_write,
                               .log_entries_per_second = LOG_ENTRIES_PER_SECOND);
    if (!succeeded(ackline_engine_create(&options, &engine), NGX_LOG_EMERG, "make an engine", ""))
        return false;
#ifdef ACKLINE_WITH_OTLP
    succeeded(ackline_otlp_create(engine, NULL, NULL), NGX_LOG_WARN, "export traces", "");
#endif
    return true;
}

/* A worker may lack rights that the master had. It then serves all but that producer. */
static void open_producers(const akl_main_conf *conf)
{
    akl_producer_conf *each = conf->producers.elts;

    for (ngx_uint_t i = 0; i < conf->producers.nelts; i++, each++)
        succeeded(akl_open_producer(engine, each, &each->producer), NGX_LOG_ALERT,
                  "open the producer ", each->name);
}

static ngx_int_t start(ngx_cycle_t *cycle)
{
    const akl_main_conf *conf = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_ackline_module);

    if (ngx_process == NGX_PROCESS_HELPER || !conf ||
        !(conf->producers.nelts || conf->metrics_zone))
        return NGX_OK;
    akl_sends_start(cycle->log);
    scratch = ngx_create_pool(SCRATCH_BYTES, cycle->log);
    if (!scratch || !akl_error_log_open() || !create_engine(conf))
        return NGX_ERROR;
    open_producers(conf);
    watch = akl_watch_begin(ackline_engine_fd(engine), on_confirmations);
    if (!watch || !succeeded(ackline_engine_start(engine), NGX_LOG_EMERG, "start", "") ||
        (conf->outbox_url && !akl_outbox_open(engine, conf)))
        return NGX_ERROR;

    if (conf->metrics_zone)
        akl_metrics_zone_join(conf->metrics_zone, engine);
    tick = (ngx_event_t){.handler = on_tick, .log = cycle->log, .data = watch, .cancelable = 1};
    on_tick(&tick);
    return NGX_OK;
}

ngx_int_t akl_worker_start(ngx_cycle_t *cycle)
{
    static ngx_int_t result = NGX_AGAIN;

    if (result == NGX_AGAIN)
        result = start(cycle);
    return result;
}

static ngx_msec_t stop_timeout_ms(const ngx_cycle_t *cycle)
{
    const ngx_core_conf_t *core = (ngx_core_conf_t *)ngx_get_conf(cycle->conf_ctx, ngx_core_module);

    if (ngx_terminate)
        return FAST_STOP_MS;
    return core->shutdown_timeout ? core->shutdown_timeout : GRACEFUL_STOP_MS;
}

static uint64_t ns_until(ngx_msec_t deadline)
{
    ngx_time_update();
    const ngx_msec_int_t left_ms = (ngx_msec_int_t)(deadline - ngx_current_msec);
    return left_ms > 0 ? (uint64_t)left_ms * AKL_NS_PER_MS : 0;
}

/* The loop has ended, so this may wait: for messages whose clients got a 202, or hung up. */
void akl_worker_stop(ngx_cycle_t *cycle)
{
    if (!engine)
        return;
    ngx_time_update();
    const ngx_msec_t deadline = ngx_current_msec + stop_timeout_ms(cycle);

    akl_sends_stop();
    akl_watch_end(watch);
    akl_outbox_finish(ns_until(deadline));
    if (ackline_engine_close(engine, ns_until(deadline)) == ACKLINE_TIMEOUT) {
        ngx_log_error(NGX_LOG_ERR, cycle->log, 0,
                      "ackline: stopping with messages that no broker has confirmed");
        ackline_engine_close(engine, FAST_STOP_MS * AKL_NS_PER_MS); /* to count them */
    }
    akl_metrics_zone_leave();
    if (!akl_outbox_release()) {
        ngx_log_error(NGX_LOG_WARN, cycle->log, 0,
                      "ackline: stopping while the outbox still opens");
        return;
    }
    ackline_engine_destroy(engine);
    engine = NULL;
    ngx_destroy_pool(scratch);
    akl_error_log_close();
}
