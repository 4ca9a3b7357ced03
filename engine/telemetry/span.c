#include "engine/telemetry/span.h"

#include <assert.h>

#include "engine/base/clock.h"

void akl_context_root(bool sampled, ackline_span_context *out)
{
    akl_thread *thread = akl_prepared_thread();
    const uint64_t high = akl_random(thread), low = akl_random_id(thread);

    akl_context_set(out, high, low, akl_random_id(thread), sampled ? ACKLINE_TRACE_SAMPLED : 0);
}

ackline_span_context ackline_span_current(void)
{
    const akl_frame *frame = akl_this_thread.frame;

    if (frame && frame->context)
        return *frame->context;
    if (!frame || !frame->unsampled)
        return (ackline_span_context){0};
    if (frame->unsampled->flags == AKL_CONTEXT_UNMADE)
        akl_context_root(false, frame->unsampled);
    return *frame->unsampled;
}

void akl_context_under(const akl_tracing *tracing, const ackline_span_context *parent,
                       ackline_span_context *out)
{
    akl_context_under_inline(tracing, akl_prepared_thread(),
                             parent ? parent : &(ackline_span_context){0}, out);
}

void akl_span_init(akl_span *span, ackline_operation operation, ackline_span_kind kind,
                   const char *name, const ackline_span_context *context,
                   const ackline_span_context *parent)
{
    span->view = (ackline_span){.struct_size = sizeof span->view,
                                .operation = operation,
                                .kind = kind,
                                .name = name,
                                .context = *context};
    if (parent && akl_has_context(parent))
        span->view.parent = *parent;
}

static void add_attribute(akl_span *span, ackline_attribute attribute)
{
    assert(span->view.attribute_count < AKL_MAX_ATTRIBUTES);
    span->attributes[span->view.attribute_count++] = attribute;
}

void akl_span_add_text(akl_span *span, const char *name, ackline_bytes text)
{
    if (text.size)
        add_attribute(span, (ackline_attribute){.name = name, .text = text});
}

void akl_span_add_number(akl_span *span, const char *name, int64_t number)
{
    add_attribute(span, (ackline_attribute){.name = name, .number = number});
}

void akl_span_fail(akl_span *span, const char *type, const char *text)
{
    span->view.error_type = type;
    span->view.error_text = text;
    akl_span_add_text(span, "error.type", ackline_text(type));
}

static bool observes(const ackline_observer *observer, const akl_span *span)
{
    return !(observer->flags & ACKLINE_OBSERVER_SAMPLED_ONLY) ||
           (span->view.context.flags & ACKLINE_TRACE_SAMPLED);
}

static void note_result(akl_tracing *tracing, const akl_span *span, uint32_t observer,
                        ackline_status result)
{
    /* Relaxed: a count. */
    if (result != ACKLINE_OK &&
        !atomic_fetch_add_explicit(&tracing->errors[observer], 1, memory_order_relaxed) &&
        akl_log_admits(tracing->log, ACKLINE_LOG_WARNING))
        akl_log_write(tracing->log, ACKLINE_LOG_WARNING, &span->view.context,
                      "observer %u failed: %s; its further errors are only counted", observer + 1,
                      ackline_status_text(result));
}

void akl_span_begin(akl_tracing *tracing, akl_span *span)
{
    akl_frame frame;

    span->view.attributes = span->attributes;
    span->view.start_unix_ns = akl_unix_ns();
    akl_frame_enter(&frame, tracing->log->environment, &span->view.context);
    for (uint32_t i = 0; i < tracing->count; i++) {
        const ackline_observer *observer = &tracing->observers[i];
        span->states[i] = NULL;
        if (observer->begin && observes(observer, span))
            note_result(tracing, span, i,
                        observer->begin(&span->view, &span->states[i], observer->user));
    }
    akl_frame_leave(&frame);
}

void akl_span_end(akl_tracing *tracing, akl_span *span)
{
    const uint64_t now = akl_unix_ns();
    akl_frame frame;

    span->view.attributes = span->attributes;
    span->view.end_unix_ns = now > span->view.start_unix_ns ? now : span->view.start_unix_ns;
    akl_frame_enter(&frame, tracing->log->environment, &span->view.context);
    for (uint32_t i = tracing->count; i-- > 0;) {
        const ackline_observer *observer = &tracing->observers[i];
        if (observer->end && observes(observer, span))
            note_result(tracing, span, i,
                        observer->end(&span->view, span->states[i], observer->user));
    }
    akl_frame_leave(&frame);
}
