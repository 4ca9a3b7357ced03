/* Reading the parameters that ackline_pass and ackline_log share. */
#ifndef AKL_NGINX_PARAMETERS_H
#define AKL_NGINX_PARAMETERS_H

#include "nginx/module.h"

/** Reads the directive's words after the producer's name. Leaves `ack` zero if it is not given. */
ackline_status akl_read_parameters(ngx_conf_t *cf, akl_pass_conf *pass);

#endif
