/* A message's limits, and the stored form of its headers and context. */
#ifndef ACKLINE_ENGINE_OUTBOX_CODEC_H
#define ACKLINE_ENGINE_OUTBOX_CODEC_H

#include <ackline/outbox.h>

#include "engine/base/bytes.h"

#define AKL_MAX_TYPE_BYTES 255

/* NULL, or which limit one of these fields breaks. */
const char *akl_names_fault(ackline_bytes id, ackline_bytes topic, ackline_bytes key,
                            ackline_bytes type);

size_t akl_headers_encoded_size(const ackline_header *headers, size_t count);
void akl_headers_encode(const ackline_header *headers, size_t count, char *out);

/* False if malformed or too many. `headers` may be NULL; if not, it ends up pointing
 * into `text`. */
bool akl_headers_decode(ackline_bytes text, ackline_header *headers, size_t *count);

/* False unless it is text. Text that is no traceparent gives no context. */
bool akl_context_decode(ackline_bytes text, ackline_span_context *context);

#endif
