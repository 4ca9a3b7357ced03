/* What a client is told. No answer holds text from a broker, a store or the request. */
#ifndef AKL_NGINX_ANSWER_H
#define AKL_NGINX_ANSWER_H

#include "nginx/module.h"

typedef struct akl_answer {
    ngx_uint_t status;           /* zero while it is undecided */
    const char *outcome, *cause; /* static; a success has no cause */
    uint32_t retry_after_seconds;
    bool has_offset;
    int64_t partition, offset;
} akl_answer;

/** What became of the lines of a body. All zero for one that was not split. */
typedef struct akl_line_answers {
    const akl_answer *answers;
    const uint32_t *numbers;
    size_t count;
} akl_line_answers;

/** For a request of which nothing was kept. */
akl_answer akl_answer_refusing(ngx_uint_t status, const char *cause);
akl_answer akl_answer_internal(void);
akl_answer akl_answer_partial_body(void);

/** For a message that may have been delivered or stored. */
akl_answer akl_answer_unknown(const char *cause);

/** `status` is not OK. `open_ns` is how long the topic's circuit stays open. */
akl_answer akl_answer_for_refusal(ackline_status status, uint64_t open_ns);
akl_answer akl_answer_for_success(akl_ack ack);
akl_answer akl_answer_for_confirmation(const ackline_confirmation *confirmation);
akl_answer akl_answer_for_receipt(const ackline_receipt *receipt);

/** For a line that the outbox refused only because it stores all or none. */
akl_answer akl_answer_for_another_line(void);

/** The request's answer. Its status is 502 if any line may have gone, unless all succeeded. */
akl_answer akl_answer_for_lines(akl_line_answers lines);

/** Returns what ngx_http_finalize_request takes. */
ngx_int_t akl_answer_send(ngx_http_request_t *request, akl_answer answer, akl_line_answers lines);

#endif
