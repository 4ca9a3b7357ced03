/*
 * Each worker has a slot for its latest text. When it is gone, its counts are folded into one
 * text for all that have ended, so that no total falls at a reload or a crash.
 *
 * The zone's mutex guards everything, and the master unlocks it for a worker that dies. A text is
 * therefore complete before a pointer to it is stored.
 */
#include "nginx/metrics_zone.h"

#include <ackline/metrics.h>

#define ZONE_BYTES (32 << 20) /* only what is used becomes resident */
#define REFUSALS_BYTES 1024   /* five lines, each with a name of 63 and a count of 20 */

typedef struct text {
    size_t size;
    u_char bytes[];
} text;

typedef struct slot {
    ngx_pid_t owner;
    text *latest;
} slot;

typedef struct zone_data {
    text *ended;
    slot slots[NGX_MAX_PROCESSES]; /* by the master's slot, which no two live workers share */
} zone_data;

static ngx_slab_pool_t *pool;
static zone_data *shared;
static ackline_engine *own_engine;

static ngx_int_t init_zone(ngx_shm_zone_t *zone, void *before_reload)
{
    ngx_slab_pool_t *slab = (ngx_slab_pool_t *)zone->shm.addr;

    zone->data = before_reload ? before_reload : ngx_slab_calloc(slab, sizeof(zone_data));
    return zone->data ? NGX_OK : NGX_ERROR;
}

ngx_shm_zone_t *akl_metrics_zone_reserve(ngx_conf_t *cf)
{
    static ngx_str_t name = ngx_string("ackline_metrics");
    ngx_shm_zone_t *zone = ngx_shared_memory_add(cf, &name, ZONE_BYTES, &ngx_http_ackline_module);

    if (zone)
        zone->init = init_zone;
    return zone;
}

static ackline_bytes bytes_in(const text *stored)
{
    return stored ? (ackline_bytes){stored->bytes, stored->size} : (ackline_bytes){0};
}

static void replace_locked(text **where, text *fresh)
{
    text *stale = *where;

    *where = fresh;
    if (stale)
        ngx_slab_free_locked(pool, stale);
}

static ackline_status store_locked(ackline_bytes bytes, void *where)
{
    text *fresh = ngx_slab_alloc_locked(pool, sizeof *fresh + bytes.size);
    if (!fresh)
        return ACKLINE_NO_MEMORY;
    fresh->size = bytes.size;
    memcpy(fresh->bytes, bytes.data, bytes.size);
    replace_locked(where, fresh);
    return ACKLINE_OK;
}

static void retire_locked(slot *left)
{
    const ackline_bytes both[] = {bytes_in(shared->ended), bytes_in(left->latest)};

    if (left->latest)
        ackline_metrics_merge(NULL, 0, both, 2, store_locked, &shared->ended);
    replace_locked(&left->latest, NULL);
    left->owner = 0;
}

static slot *own_slot(void)
{
    return &shared->slots[ngx_process_slot];
}

void akl_metrics_zone_join(ngx_shm_zone_t *zone, ackline_engine *engine)
{
    pool = (ngx_slab_pool_t *)zone->shm.addr;
    shared = zone->data;
    own_engine = engine;

    ngx_shmtx_lock(&pool->mutex);
    retire_locked(own_slot()); /* a crashed worker's */
    own_slot()->owner = ngx_pid;
    ngx_shmtx_unlock(&pool->mutex);
}

/* Spelt as the engine spells that series, so that a merge adds the two. */
static u_char *write_refusals(u_char *end, const akl_producer_conf *conf)
{
    const akl_refusals *counts = &conf->refused;
    const struct {
        const char *cause;
        uint64_t count;
    } each[] = {{"full", counts->full},
                {"closed", counts->closed},
                {"tripped", counts->tripped},
                {"too_large", counts->too_large},
                {"invalid", counts->invalid}};

    for (size_t i = 0; i < sizeof each / sizeof *each; i++)
        end = ngx_sprintf(end, "ackline_messages_refused_total{producer=\"%s\",cause=\"%s\"} %uL\n",
                          conf->name, each[i].cause, each[i].count);
    return end;
}

static ackline_status store_own(ackline_bytes engines, void *user)
{
    const akl_main_conf *conf =
        ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_http_ackline_module);
    u_char *all = malloc(engines.size + conf->producers.nelts * REFUSALS_BYTES);

    (void)user;
    if (!all)
        return ACKLINE_NO_MEMORY;
    u_char *end = ngx_cpymem(all, engines.data, engines.size);
    for (ngx_uint_t i = 0; i < conf->producers.nelts; i++)
        end = write_refusals(end, (const akl_producer_conf *)conf->producers.elts + i);

    ngx_shmtx_lock(&pool->mutex);
    const ackline_status status =
        store_locked((ackline_bytes){all, (size_t)(end - all)}, &own_slot()->latest);
    ngx_shmtx_unlock(&pool->mutex);
    free(all);
    return status;
}

void akl_metrics_zone_update(void)
{
    if (shared)
        ackline_metrics_render(own_engine, 0, store_own, NULL);
}

void akl_metrics_zone_leave(void)
{
    if (!shared)
        return;
    akl_metrics_zone_update();
    ngx_shmtx_lock(&pool->mutex);
    retire_locked(own_slot());
    ngx_shmtx_unlock(&pool->mutex);
    shared = NULL;
}

typedef struct scrape {
    ngx_pool_t *pool;
    ngx_str_t *body;
} scrape;

static ackline_status copy_out(ackline_bytes bytes, void *user)
{
    const scrape *to = user;
    ngx_str_t merged = {bytes.size, (u_char *)bytes.data};

    *to->body = (ngx_str_t){merged.len, ngx_pstrdup(to->pool, &merged)};
    return to->body->data ? ACKLINE_OK : ACKLINE_NO_MEMORY;
}

static ackline_status merge_locked(scrape *to)
{
    ackline_bytes running[NGX_MAX_PROCESSES];
    size_t count = 0;

    for (slot *each = shared->slots; each < shared->slots + NGX_MAX_PROCESSES; each++) {
        if (each->owner && kill(each->owner, 0) != 0 && errno == ESRCH)
            retire_locked(each);
        if (each->latest)
            running[count++] = bytes_in(each->latest);
    }
    const ackline_bytes ended = bytes_in(shared->ended);
    return ackline_metrics_merge(running, count, &ended, 1, copy_out, to);
}

ngx_int_t akl_metrics_zone_answer(ngx_http_request_t *request)
{
    ngx_str_t type = ngx_string(ACKLINE_METRICS_CONTENT_TYPE);
    ngx_http_complex_value_t body = {0};

    if (!(request->method & (NGX_HTTP_GET | NGX_HTTP_HEAD)))
        return NGX_HTTP_NOT_ALLOWED;
    akl_metrics_zone_update();
    ngx_shmtx_lock(&pool->mutex);
    const ackline_status status = merge_locked(&(scrape){request->pool, &body.value});
    ngx_shmtx_unlock(&pool->mutex);
    if (status != ACKLINE_OK) {
        ngx_log_error(NGX_LOG_ERR, request->connection->log, 0,
                      "ackline: cannot merge the workers' metrics: %s",
                      ackline_status_text(status));
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    return ngx_http_send_response(request, NGX_HTTP_OK, &type, &body);
}
