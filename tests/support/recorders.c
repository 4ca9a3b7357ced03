#include "recorders.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

enum {
    MAX_RECORDS = 1 << 20
};

typedef struct journal {
    latch length;
    void *records[MAX_RECORDS];
} journal;

static pthread_mutex_t append_lock = PTHREAD_MUTEX_INITIALIZER;
static journal confirmations, logs, spans;
static _Atomic uint64_t steps;

static void *new_record(size_t size)
{
    void *record = calloc(1, size);
    REQUIRE(record != NULL);
    return record;
}

static void append(journal *self, void *record)
{
    pthread_mutex_lock(&append_lock);
    uint32_t index = latch_count(&self->length);
    REQUIRE(index < MAX_RECORDS);
    self->records[index] = record;
    latch_arrive(&self->length);
    pthread_mutex_unlock(&append_lock);
}

static const void *record_at(journal *self, uint32_t index)
{
    REQUIRE(index < latch_count(&self->length));
    return self->records[index];
}

static void forget(journal *self)
{
    for (uint32_t i = atomic_exchange(&self->length.count, 0); i > 0; i--)
        free(self->records[i - 1]);
}

void forget_records(void)
{
    forget(&confirmations);
    forget(&logs);
    forget(&spans);
}

/* `out` is already zeroed. */
static void copy_text(char *out, size_t capacity, ackline_bytes text)
{
    REQUIRE(text.size < capacity);
    if (text.size)
        memcpy(out, text.data, text.size);
}

void record_confirmation(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    REQUIRE(confirmation->reason != NULL);
    recorded_confirmation *record = new_record(sizeof *record);
    *record = (recorded_confirmation){
        .step = ++steps,
        .thread = pthread_self(),
        .current = ackline_span_current(),
        .producer = confirmation->producer,
        .flags = confirmation->flags,
        .outcome = confirmation->outcome,
        .cause = confirmation->cause,
        .publish_context = confirmation->publish_context,
        .token = confirmation->token,
        .transport_code = confirmation->transport_code,
        .partition = confirmation->partition,
        .offset = confirmation->offset,
    };
    copy_text(record->id, sizeof record->id, confirmation->id);
    copy_text(record->topic, sizeof record->topic, confirmation->topic);
    copy_text(record->reason, sizeof record->reason, ackline_text(confirmation->reason));
    append(&confirmations, record);
}

uint32_t confirmation_count(void)
{
    return latch_count(&confirmations.length);
}

uint32_t outcome_count(ackline_outcome outcome)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < confirmation_count(); i++)
        count += confirmation_at(i)->outcome == outcome;
    return count;
}

void await_confirmations(uint32_t count)
{
    latch_await(&confirmations.length, count);
}

const recorded_confirmation *confirmation_at(uint32_t index)
{
    return record_at(&confirmations, index);
}

const recorded_confirmation *confirmation_of(uint64_t token)
{
    const recorded_confirmation *found = NULL;
    uint32_t matches = 0;
    for (uint32_t i = 0; i < confirmation_count(); i++) {
        if (confirmation_at(i)->token == token) {
            found = confirmation_at(i);
            matches++;
        }
    }
    if (matches != 1) {
        (void)fprintf(stderr, "token %" PRIu64 " was confirmed %u times\n", token, matches);
        abort();
    }
    return found;
}

void record_log(const ackline_log_entry *entry, void *user)
{
    (void)user;
    size_t size = strlen(entry->text) + 1;
    recorded_log *record = new_record(sizeof *record + size);
    record->step = ++steps;
    record->level = entry->level;
    record->context = entry->context;
    memcpy(record->text, entry->text, size);
    append(&logs, record);
}

uint32_t log_count(void)
{
    return latch_count(&logs.length);
}

const recorded_log *log_at(uint32_t index)
{
    return record_at(&logs, index);
}

uint32_t logs_with(ackline_log_level level, const char *part)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < log_count(); i++)
        count += log_at(i)->level == level && strstr(log_at(i)->text, part);
    return count;
}

static ackline_status begin_span(const ackline_span *span, void **state, void *user)
{
    (void)user;
    REQUIRE(*state == NULL && span->end_unix_ns == 0);
    recorded_span *record = new_record(sizeof *record);
    record->begin_step = ++steps;
    *state = record;
    return ACKLINE_OK;
}

static void copy_attributes(recorded_span *record, const ackline_span *span)
{
    size_t used = 0;
    for (uint32_t i = 0; i < span->attribute_count; i++) {
        const ackline_attribute *attribute = &span->attributes[i];
        char *out = record->attributes + used;
        size_t room = sizeof record->attributes - used;
        int length =
            attribute->text.data
                ? snprintf(out, room, "%s=%.*s\n", attribute->name, (int)attribute->text.size,
                           (const char *)attribute->text.data)
                : snprintf(out, room, "%s=%" PRId64 "\n", attribute->name, attribute->number);
        REQUIRE(length > 0 && (size_t)length < room);
        used += (size_t)length;
    }
}

static ackline_status end_span(const ackline_span *span, void *state, void *user)
{
    (void)user;
    recorded_span *record = state;
    record->end_step = ++steps;
    record->operation = span->operation;
    record->kind = span->kind;
    record->context = span->context;
    record->parent = span->parent;
    record->link = span->link;
    record->start_unix_ns = span->start_unix_ns;
    record->end_unix_ns = span->end_unix_ns;
    copy_text(record->name, sizeof record->name, ackline_text(span->name));
    copy_text(record->target, sizeof record->target, span->target);
    copy_text(record->error_type, sizeof record->error_type, ackline_text(span->error_type));
    (void)snprintf(record->error_text, sizeof record->error_text, "%s",
                   span->error_text ? span->error_text : "");
    copy_attributes(record, span);
    append(&spans, record);
    return ACKLINE_OK;
}

ackline_observer span_recorder(void)
{
    return (ackline_observer)ACKLINE_OBSERVER(.begin = begin_span, .end = end_span);
}

uint32_t span_count(void)
{
    return latch_count(&spans.length);
}

uint32_t operation_count(ackline_operation operation)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < span_count(); i++)
        count += span_at(i)->operation == operation;
    return count;
}

const recorded_span *span_at(uint32_t index)
{
    return record_at(&spans, index);
}

const recorded_span *span_of(ackline_span_context context)
{
    for (uint32_t i = 0; i < span_count(); i++) {
        if (same_context(span_at(i)->context, context))
            return span_at(i);
    }
    abort_test("a span with this context has ended", __FILE__, __LINE__);
}
