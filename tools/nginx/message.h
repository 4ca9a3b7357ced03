/* Making messages of a request. */
#ifndef AKL_NGINX_MESSAGE_H
#define AKL_NGINX_MESSAGE_H

#include "nginx/answer.h"

/* The request may add content-type, content-encoding, tracestate and baggage. */
#define AKL_MOST_GIVEN_HEADERS (ACKLINE_MAX_HEADERS - 4)

/** Its bytes are the request's or in the scratch pool. It points into itself, so do not move it. */
typedef struct akl_draft {
    ackline_message message;
    ackline_message *messages; /* `message` alone, or one for each of its lines */
    size_t count;
    uint32_t *line_numbers; /* with split=lines; they last as long as the request */
    ackline_bytes id_header;
    ackline_header headers[ACKLINE_MAX_HEADERS];
} akl_draft;

/** NULL, or why the topic is not taken. `prefixes` may be NULL. */
const char *akl_topic_error(const ngx_array_t *prefixes, ackline_bytes topic);

/** The most of a request's body that the directive could send. */
size_t akl_most_body_bytes(const akl_pass_conf *pass);

/** Whether the directive sends the request's body, alone or in a template. */
bool akl_uses_body(const akl_pass_conf *pass);

/** One empty message for the producer's default topic. */
void akl_draft_init(akl_draft *draft, const akl_producer_conf *target);

/* These answer with a status of zero, unless the message must be refused. */

/** Fill in a missing id from its header and trace context from the request, and check the names. */
akl_answer akl_draft_finish(akl_draft *draft, ngx_http_request_t *request,
                            const ngx_array_t *prefixes);

/** All of the above, as a directive says. Unless `has_body`, the request's body counts as empty. */
akl_answer akl_draft_of_request(akl_draft *draft, ngx_http_request_t *request,
                                const akl_pass_conf *pass, bool has_body);

#endif
