#include "nginx/watch.h"

static void release(ngx_connection_t *watch)
{
    ngx_free_connection(watch);
    watch->fd = -1;
}

ngx_connection_t *akl_watch_begin(int fd, ngx_event_handler_pt handler)
{
    ngx_connection_t *watch = ngx_get_connection(fd, ngx_cycle->log);
    if (!watch)
        return NULL;

    watch->read->log = watch->write->log = ngx_cycle->log;
    watch->read->handler = handler;
    watch->read->channel = 1; /* not a client, so shutdown passes it by */
    if (ngx_add_event(watch->read, NGX_READ_EVENT, NGX_LEVEL_EVENT) == NGX_OK)
        return watch;
    release(watch);
    return NULL;
}

void akl_watch_end(ngx_connection_t *watch)
{
    if (!watch)
        return;
    ngx_del_event(watch->read, NGX_READ_EVENT, 0);
    release(watch);
}
