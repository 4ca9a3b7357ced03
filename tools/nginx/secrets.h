/* Properties whose values are in the master's environment, or in files that only it can read. */
#ifndef AKL_NGINX_SECRETS_H
#define AKL_NGINX_SECRETS_H

#include "nginx/module.h"

/**
 * Resolve the secrets that the environment holds for `url`, and then the directive's words from
 * the `first` on. The list is released with the configuration.
 */
ackline_status akl_read_properties(ngx_conf_t *cf, const char *url, ngx_uint_t first,
                                   akl_resolved **out);

/** As an `env` directive would, for each of the master's variables that has this prefix. */
ackline_status akl_keep_variables(ngx_conf_t *cf, const char *prefix);

#endif
