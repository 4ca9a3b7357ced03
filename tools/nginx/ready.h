/* ackline_ready: whether this worker's producers are connected. */
#ifndef AKL_NGINX_READY_H
#define AKL_NGINX_READY_H

#include "nginx/module.h"

/** The location's handler. */
ngx_int_t akl_ready_answer(ngx_http_request_t *request);

#endif
