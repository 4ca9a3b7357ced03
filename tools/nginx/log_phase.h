/* ackline_log: events sent once a request has been answered. */
#ifndef AKL_NGINX_LOG_PHASE_H
#define AKL_NGINX_LOG_PHASE_H

#include "nginx/module.h"

/** The module's postconfiguration. */
ngx_int_t akl_add_log_phase(ngx_conf_t *cf);

#endif
