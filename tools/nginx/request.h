/* A request's way through ackline_pass. All of it runs on the event loop. */
#ifndef AKL_NGINX_REQUEST_H
#define AKL_NGINX_REQUEST_H

#include "nginx/module.h"

void akl_requests_start(ngx_log_t *log);

/** Once the loop has ended: the requests that still wait will not be answered. */
void akl_requests_stop(void);

/** The location's handler. */
ngx_int_t akl_request_begin(ngx_http_request_t *request);

/* The engine's and the outbox's callbacks. They only decide; akl_requests_answer follows. */
void akl_request_on_confirm(const ackline_confirmation *confirmation, void *user);
void akl_request_on_stored(const ackline_receipt *receipt, void *user);

/** Answer each request whose answer is decided. */
void akl_requests_answer(void);

#endif
