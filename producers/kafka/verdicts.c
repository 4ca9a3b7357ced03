#include "verdicts.h"

#include "outcome.h"
#include "record.h"

#include <ackline/extension.h>
#include <string.h>

/* Beside a single invalid record, the others get its code, and only this text tells them apart. */
#define BYSTANDER_TEXT "Failed to append record because it was part of a batch"

/* Weak, since the librdkafka that is loaded may be older or newer than its header. */
/* NOLINTNEXTLINE(readability-redundant-declaration,readability-named-parameter) */
__attribute__((weak)) const char *rd_kafka_message_produce_errstr(const rd_kafka_message_t *);

void akl_kafka_verdicts_note(akl_kafka_verdicts *verdicts, const rd_kafka_message_t *report)
{
    const char *text = rd_kafka_message_produce_errstr && akl_kafka_is_invalid_record(report->err)
                           ? rd_kafka_message_produce_errstr(report)
                           : NULL;
    if (!text)
        return;

    const size_t size = strnlen(text, AKL_KAFKA_REASON_BYTES);
    akl_kafka_verdict *verdict =
        ackline_engine_allocate(verdicts->engine, sizeof *verdict + size + 1);
    if (!verdict)
        return;
    *verdict = (akl_kafka_verdict){.delivery = akl_kafka_record_delivery(report),
                                   .is_at_fault = strstr(text, BYSTANDER_TEXT) != text};
    memcpy(verdict->text, text, size);
    verdict->text[size] = '\0';

    pthread_mutex_lock(&verdicts->lock);
    *(verdicts->last ? &verdicts->last->next : &verdicts->first) = verdict;
    verdicts->last = verdict;
    pthread_mutex_unlock(&verdicts->lock);
}

akl_kafka_verdict *akl_kafka_verdicts_take(akl_kafka_verdicts *verdicts, ackline_delivery delivery)
{
    pthread_mutex_lock(&verdicts->lock);
    akl_kafka_verdict *previous = NULL, *verdict = verdicts->first;
    for (; verdict && verdict->delivery != delivery; verdict = verdict->next)
        previous = verdict;
    if (verdict)
        *(previous ? &previous->next : &verdicts->first) = verdict->next;
    if (verdict && verdict == verdicts->last)
        verdicts->last = previous;
    pthread_mutex_unlock(&verdicts->lock);
    return verdict;
}

void akl_kafka_verdicts_clear(akl_kafka_verdicts *verdicts)
{
    while (verdicts->first)
        ackline_engine_release(verdicts->engine,
                               akl_kafka_verdicts_take(verdicts, verdicts->first->delivery));
}
