/* Reading and checking the directives that act on requests. */
#ifndef AKL_NGINX_DIRECTIVES_H
#define AKL_NGINX_DIRECTIVES_H

#include "nginx/module.h"

char *akl_read_pass(ngx_conf_t *cf, ngx_command_t *command, void *location_conf);
char *akl_read_log(ngx_conf_t *cf, ngx_command_t *command, void *location_conf);
char *akl_read_ready(ngx_conf_t *cf, ngx_command_t *command, void *location_conf);
char *akl_read_metrics(ngx_conf_t *cf, ngx_command_t *command, void *main_conf);

/** While locations are merged: proxy_pass and its like replace a handler without a word. */
char *akl_check_handler(ngx_conf_t *cf, const akl_location_conf *own);

/** Once the http block has been read: find the producers that directives name. */
char *akl_resolve_names(ngx_conf_t *cf, void *main_conf);

#endif
