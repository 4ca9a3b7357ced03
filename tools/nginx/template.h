/* body=: text with variables, whose values may be escaped. */
#ifndef AKL_NGINX_TEMPLATE_H
#define AKL_NGINX_TEMPLATE_H

#include "nginx/answer.h"

/** NULL if `text` is malformed, which nginx has logged. `text` must outlive the template. */
akl_template *akl_template_compile(ngx_conf_t *cf, ngx_str_t text, bool escapes_json);

bool akl_template_uses_body(const akl_template *self);

/**
 * `body` stands for $request_body, which nginx leaves empty for a body that it spooled. The result
 * may be in the scratch pool. The status is zero unless the request must be refused.
 */
akl_answer akl_template_render(const akl_template *self, ngx_http_request_t *request,
                               ackline_bytes body, ackline_bytes *out);

#endif
