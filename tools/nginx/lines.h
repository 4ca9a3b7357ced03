/* split=lines: a message for each line of a body. */
#ifndef AKL_NGINX_LINES_H
#define AKL_NGINX_LINES_H

#include "nginx/message.h"

/* What the outbox stores in one batch, with room for each record's names and headers. */
#define AKL_MOST_LINES ACKLINE_OUTBOX_MAX_BATCH_RECORDS
#define AKL_MOST_SPLIT_BYTES (8 << 20)

/**
 * Replace the draft's one message. `each` is the template for a line, or NULL. The status is zero
 * unless the request must be refused.
 */
akl_answer akl_draft_split(akl_draft *draft, ngx_http_request_t *request, const akl_template *each);

#endif
