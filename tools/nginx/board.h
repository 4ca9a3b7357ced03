/* The board in shared memory where each worker posts its metrics, and ackline_metrics reads all. */
#ifndef AKL_NGINX_BOARD_H
#define AKL_NGINX_BOARD_H

#include "nginx/module.h"

/** While the configuration is read. A reload keeps the board as it is. NULL on failure. */
ngx_shm_zone_t *akl_board_reserve(ngx_conf_t *cf);

void akl_board_join(ngx_shm_zone_t *zone, ackline_engine *engine);

/* Both do nothing unless this worker has joined. */
void akl_board_post(void);
void akl_board_leave(void);

/** The location's handler. */
ngx_int_t akl_board_answer(ngx_http_request_t *request);

#endif
