/* Reading the recorded spans and logs. */
#include <stdio.h>

#include "stage.h"

static bool is_of_record(const recorded_span *span, ackline_operation operation, const char *id)
{
    char attribute[300];
    snprintf(attribute, sizeof attribute, "messaging.message.id=%s\n", id);
    return span->operation == operation && strstr(span->attributes, attribute);
}

uint32_t record_span_count(ackline_operation operation, const char *id)
{
    uint32_t count = 0;
    for (uint32_t i = 0, all = span_count(); i < all; i++)
        count += is_of_record(span_at(i), operation, id);
    return count;
}

const recorded_span *record_span(ackline_operation operation, const char *id, uint32_t nth)
{
    for (uint32_t i = 0;; i++) {
        if (is_of_record(span_at(i), operation, id) && !nth--)
            return span_at(i);
    }
}

static void print_attribute(FILE *out, const recorded_span *span, const char *name)
{
    const char *value = strstr(span->attributes, name);
    cr_assert_not_null(value, "no %s in %s", name, span->attributes);
    value += strlen(name);
    fprintf(out, "%.*s", (int)strcspn(value, "\n"), value);
}

static void print_attempt(FILE *out, const recorded_span *attempt, const char *id)
{
    const char *separator = "";

    print_attribute(out, attempt, "ackline.outbox.attempt=");
    fputc(' ', out);
    print_attribute(out, attempt, "ackline.outbox.outcome=");
    fputc('(', out);
    for (uint32_t i = 0; i < record_span_count(ACKLINE_OPERATION_OUTBOX_PROCESS, id); i++) {
        const recorded_span *process = record_span(ACKLINE_OPERATION_OUTBOX_PROCESS, id, i);
        if (!same_context(process->parent, attempt->context))
            continue;
        cr_assert(process->begin_step > attempt->begin_step);
        cr_assert(process->end_step < attempt->end_step);
        fputs(separator, out);
        print_attribute(out, process, "ackline.outbox.role=");
        fputs(process->error_type[0] ? " error" : " ok", out);
        separator = ", ";
    }
    fputs(") ", out);
}

const char *attempts_of(const char *id)
{
    static char text[4096];
    const recorded_span *scheduled = record_span(ACKLINE_OPERATION_OUTBOX_SCHEDULE, id, 0);
    FILE *out = fmemopen(text, sizeof text, "w");

    text[0] = '\0';
    cr_assert(same_context(scheduled->parent, application()));
    for (uint32_t i = 0; i < record_span_count(ACKLINE_OPERATION_OUTBOX_ATTEMPT, id); i++) {
        const recorded_span *attempt = record_span(ACKLINE_OPERATION_OUTBOX_ATTEMPT, id, i);
        cr_assert(same_context(attempt->parent, scheduled->context));
        print_attempt(out, attempt, id);
    }
    fclose(out);
    return text;
}

bool same_trace(ackline_span_context a, ackline_span_context b)
{
    return memcmp(a.trace_id, b.trace_id, sizeof a.trace_id) == 0;
}

const recorded_log *warning_with(const char *part)
{
    for (uint32_t i = 0;; i++) {
        if (log_at(i)->level == ACKLINE_LOG_WARNING && strstr(log_at(i)->text, part))
            return log_at(i);
    }
}
