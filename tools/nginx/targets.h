/* Reading ackline_producer and ackline_outbox. Neither touches a broker or a store. */
#ifndef AKL_NGINX_TARGETS_H
#define AKL_NGINX_TARGETS_H

#include "nginx/module.h"

char *akl_read_producer(ngx_conf_t *cf, ngx_command_t *command, void *main_conf);
char *akl_read_outbox(ngx_conf_t *cf, ngx_command_t *command, void *main_conf);

/** NULL if there is none. Valid once the http block has been read. */
akl_producer_conf *akl_find_producer(const akl_main_conf *conf, const char *name);

/** ackline_producer_open, with the module's defaults. */
ackline_status akl_open_producer(ackline_engine *engine, const akl_producer_conf *conf,
                                 ackline_producer **out);

#endif
