/* A span in OTLP's wire format. */
#ifndef ACKLINE_ENGINE_OTLP_SPAN_H
#define ACKLINE_ENGINE_OTLP_SPAN_H

#include <ackline/trace.h>

#define AKL_OTLP_MAX_SPAN_BYTES 4096

/**
 * Write one `spans` field of a ScopeSpans, and return its size. Long texts are cut, stray bytes
 * are replaced, and attributes that do not fit are counted.
 */
size_t akl_otlp_span_encode(uint8_t out[AKL_OTLP_MAX_SPAN_BYTES], const ackline_span *span);

#endif
