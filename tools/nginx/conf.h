/* What the readers of all directives share. */
#ifndef AKL_NGINX_CONF_H
#define AKL_NGINX_CONF_H

#include "nginx/module.h"

#include <ackline/extension.h>

/* nginx ends each word of a directive with a NUL, and keeps it as long as the configuration. */
static inline char *akl_word(const ngx_conf_t *cf, ngx_uint_t index)
{
    return (char *)((ngx_str_t *)cf->args->elts)[index].data;
}

static inline ackline_status akl_no_memory(void)
{
    ackline_set_error(ACKLINE_NO_MEMORY, "out of memory");
    return ACKLINE_NO_MEMORY;
}

/* A directive's answer to nginx, which adds the file and the line. */
static inline char *akl_conf_result(ngx_conf_t *cf, ackline_status status)
{
    if (status == ACKLINE_OK)
        return NGX_CONF_OK;
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "%s: %s", akl_word(cf, 0), ackline_last_error());
    return NGX_CONF_ERROR;
}

/* `nginx -s` reads the configuration only to find the pid file, and lacks the master's secrets. */
static inline bool akl_only_signals(void)
{
    return ngx_process == NGX_PROCESS_SIGNALLER;
}

#endif
