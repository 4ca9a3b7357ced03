/* A request's body, as far as nginx has it. */
#ifndef AKL_NGINX_BODY_H
#define AKL_NGINX_BODY_H

#include "nginx/answer.h"

bool akl_body_is_whole(const ngx_http_request_t *request);

/** In one piece, perhaps in the scratch pool. The status is zero unless it must be refused. */
akl_answer akl_body_gather(ngx_http_request_t *request, size_t max_bytes, ackline_bytes *out);

#endif
