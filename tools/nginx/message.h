/* Making a message of a request. */
#ifndef AKL_NGINX_MESSAGE_H
#define AKL_NGINX_MESSAGE_H

#include "nginx/answer.h"

/** Its bytes belong to the request, except for `copy`. It points into itself, so do not move it. */
typedef struct akl_draft {
    ackline_message message;
    ackline_header headers[4]; /* content-type, content-encoding, tracestate and baggage */
    u_char *copy;              /* of a body that was in pieces or on disk; for ngx_free */
} akl_draft;

/** NULL, or why this location does not take the topic. */
const char *akl_topic_error(const akl_pass_conf *pass, ackline_bytes topic);

/* Both answer with a status of zero, unless the request must be refused. */

/** Everything but the body, once that has been read: a variable may depend on it. */
akl_answer akl_draft_init(akl_draft *draft, ngx_http_request_t *request, const akl_pass_conf *pass);
akl_answer akl_draft_gather_body(akl_draft *draft, ngx_http_request_t *request, size_t max_bytes);

#endif
