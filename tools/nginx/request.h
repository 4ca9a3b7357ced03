/* A request's way through ackline_pass. All of it runs on the event loop. */
#ifndef AKL_NGINX_REQUEST_H
#define AKL_NGINX_REQUEST_H

#include "nginx/module.h"

/** The location's handler. */
ngx_int_t akl_request_begin(ngx_http_request_t *request);

#endif
