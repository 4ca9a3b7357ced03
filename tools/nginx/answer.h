/* What a client is told. No answer holds text from a broker, a store or the request. */
#ifndef AKL_NGINX_ANSWER_H
#define AKL_NGINX_ANSWER_H

#include "nginx/module.h"

typedef struct akl_answer {
    ngx_uint_t status;           /* zero while it is undecided */
    const char *outcome, *cause; /* static; a success has no cause */
    uint64_t retry_after_seconds;
} akl_answer;

/** For a request of which nothing was kept. */
akl_answer akl_answer_refusing(ngx_uint_t status, const char *cause);
akl_answer akl_answer_internal(void);

/** For a message that may have been delivered or stored. */
akl_answer akl_answer_unknown(const char *cause);

/** `status` is not OK. `open_ns` is how long the topic's circuit stays open. */
akl_answer akl_answer_for_refusal(ackline_status status, uint64_t open_ns);
akl_answer akl_answer_for_acceptance(void);
akl_answer akl_answer_for_confirmation(const ackline_confirmation *confirmation);
akl_answer akl_answer_for_receipt(const ackline_receipt *receipt);

/** Returns what ngx_http_finalize_request takes. */
ngx_int_t akl_answer_send(ngx_http_request_t *request, akl_answer answer);

#endif
