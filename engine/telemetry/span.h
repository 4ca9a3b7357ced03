/*
 * Making spans and showing them to the observers:
 *
 *     if (tracing->count) {
 *         akl_context_under(tracing, parent, &context);
 *         if (akl_context_is_wanted(tracing, &context))
 *             akl_span_init, any attributes, akl_span_begin ... akl_span_fail, akl_span_end
 *     }
 *
 * A span borrows its texts, and may end on another thread.
 */
#ifndef ACKLINE_ENGINE_TELEMETRY_SPAN_H
#define ACKLINE_ENGINE_TELEMETRY_SPAN_H

#include <ackline/trace.h>
#include <endian.h>
#include <string.h>

#include "engine/base/thread.h"
#include "engine/telemetry/log.h"

#define AKL_MAX_OBSERVERS 8
#define AKL_MAX_ATTRIBUTES 12

/* Fixed once the engine has started. */
typedef struct akl_tracing {
    uint32_t count;
    bool wants_unsampled;
    bool ignores_parent;
    uint64_t sample_below; /* a trace is sampled if the low 56 bits of its id are below this */
    akl_log *log;
    ackline_observer observers[AKL_MAX_OBSERVERS];
    _Atomic uint64_t errors[AKL_MAX_OBSERVERS];
} akl_tracing;

#define AKL_SAMPLE_ALL (UINT64_C(1) << 56)

typedef struct akl_span {
    ackline_span view;
    ackline_attribute attributes[AKL_MAX_ATTRIBUTES];
    void *states[AKL_MAX_OBSERVERS];
} akl_span;

AKL_INLINE bool akl_has_context(const ackline_span_context *context)
{
    uint64_t words[3];
    memcpy(words, context, sizeof words);
    return (words[0] | words[1]) && words[2];
}

/* An id must not be all zero. */
AKL_INLINE uint64_t akl_random_id(akl_thread *thread)
{
    const uint64_t bits = akl_random(thread);
    return bits ? bits : 1;
}

AKL_INLINE void akl_context_set(ackline_span_context *out, uint64_t trace_high, uint64_t trace_low,
                                uint64_t span_id, uint8_t flags)
{
    /* Stored whole, since loading a trace id that was stored in halves stalls the processor. */
    typedef uint64_t word_pair __attribute__((vector_size(16)));
    const word_pair trace_id = {trace_high, trace_low}, rest = {span_id, htole64(flags)};

    memcpy(out, &trace_id, sizeof trace_id);
    memcpy((char *)out + sizeof trace_id, &rest, sizeof rest);
}

/* akl_context_under, for the path of a send. */
AKL_INLINE void akl_context_under_inline(const akl_tracing *tracing, akl_thread *thread,
                                         const ackline_span_context *parent,
                                         ackline_span_context *out)
{
    const bool has_parent = akl_has_context(parent);
    uint8_t flags = has_parent ? parent->flags : 0;
    uint64_t high, low;

    if (has_parent) {
        memcpy(&high, parent->trace_id, sizeof high);
        memcpy(&low, parent->trace_id + sizeof high, sizeof low);
    } else {
        high = akl_random(thread);
        low = akl_random_id(thread);
    }
    /* By the id, so that every service with the same ratio keeps the same traces. */
    if (!has_parent || tracing->ignores_parent)
        flags = (uint8_t)((flags & ~ACKLINE_TRACE_SAMPLED) |
                          ((be64toh(low) & (AKL_SAMPLE_ALL - 1)) < tracing->sample_below));
    akl_context_set(out, high, low, akl_random_id(thread), flags);
}

/* A new span's context: in `parent`'s trace, or a new trace if that is NULL or none. */
void akl_context_under(const akl_tracing *tracing, const ackline_span_context *parent,
                       ackline_span_context *out);

/* A new trace's context, sampled or not as the caller has decided. */
void akl_context_root(bool sampled, ackline_span_context *out);

AKL_INLINE bool akl_context_is_wanted(const akl_tracing *tracing,
                                      const ackline_span_context *context)
{
    return tracing->wants_unsampled || (context->flags & ACKLINE_TRACE_SAMPLED);
}

/* `parent` may be NULL. Set `view.target` and `view.link` afterwards, where there are any. */
void akl_span_init(akl_span *span, ackline_operation operation, ackline_span_kind kind,
                   const char *name, const ackline_span_context *context,
                   const ackline_span_context *parent);

/* Empty text is left out. */
void akl_span_add_text(akl_span *span, const char *name, ackline_bytes text);
void akl_span_add_number(akl_span *span, const char *name, int64_t number);

/* Sets the error status and the `error.type` attribute. */
void akl_span_fail(akl_span *span, const char *type, const char *text);

void akl_span_begin(akl_tracing *tracing, akl_span *span);
void akl_span_end(akl_tracing *tracing, akl_span *span);

#endif
