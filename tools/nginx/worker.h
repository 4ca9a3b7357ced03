/* A worker process's engine, from its start to its last confirmation. */
#ifndef AKL_NGINX_WORKER_H
#define AKL_NGINX_WORKER_H

#include "nginx/module.h"

/** A later call returns what the first did. */
ngx_int_t akl_worker_start(ngx_cycle_t *cycle);
void akl_worker_stop(ngx_cycle_t *cycle);

ackline_engine *akl_worker_engine(void);

/** For the bytes of a message that is being made. Whoever sends it then clears the pool. */
ngx_pool_t *akl_worker_scratch(void);
void akl_worker_clear_scratch(void);

/** A graceful stop keeps the event loop running until each hold has been released. */
void akl_worker_hold(void);
void akl_worker_release(void);

#endif
