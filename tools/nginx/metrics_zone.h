/* The shared memory where each worker writes its metrics, and ackline_metrics reads them all. */
#ifndef AKL_NGINX_METRICS_ZONE_H
#define AKL_NGINX_METRICS_ZONE_H

#include "nginx/module.h"

/** While the configuration is read. A reload keeps the zone as it is. NULL on failure. */
ngx_shm_zone_t *akl_metrics_zone_reserve(ngx_conf_t *cf);

void akl_metrics_zone_join(ngx_shm_zone_t *zone, ackline_engine *engine);

/* Both do nothing unless this worker has joined. */
void akl_metrics_zone_update(void);
void akl_metrics_zone_leave(void);

/** The location's handler. */
ngx_int_t akl_metrics_zone_answer(ngx_http_request_t *request);

#endif
