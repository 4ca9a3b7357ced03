/* What became of a request's message, as $ackline_outcome and its like. */
#ifndef AKL_NGINX_RESULT_H
#define AKL_NGINX_RESULT_H

#include "nginx/answer.h"

typedef struct akl_result {
    ngx_http_request_t *request;
    ackline_bytes id;
    akl_answer answer;
} akl_result;

/** The module's preconfiguration. */
ngx_int_t akl_add_variables(ngx_conf_t *cf);

/** An empty result, which the variables read from now on. NULL without memory. */
akl_result *akl_result_create(ngx_http_request_t *request);

#endif
