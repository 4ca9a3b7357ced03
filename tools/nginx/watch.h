/* A descriptor of ours on nginx's event loop. */
#ifndef AKL_NGINX_WATCH_H
#define AKL_NGINX_WATCH_H

#include "nginx/module.h"

/** Run `handler` while `fd` is readable. Takes one of worker_connections; NULL if it cannot. */
ngx_connection_t *akl_watch_begin(int fd, ngx_event_handler_pt handler);

/** Leaves the descriptor open. NULL is ignored. */
void akl_watch_end(ngx_connection_t *watch);

#endif
