/* The scripted handlers and producer, and the journal of their calls. */
#include <stdio.h>

#include "stage.h"

gate slow_gate;
_Atomic bool is_mended;

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static char journal[1 << 18];
static size_t journal_size;
static _Atomic uint32_t journal_count;

void note_call(const char *prefix, ackline_bytes id)
{
    pthread_mutex_lock(&journal_lock);
    REQUIRE(journal_size + 512 < sizeof journal);
    journal_size += (size_t)snprintf(journal + journal_size, 512, "%s%.*s ", prefix, (int)id.size,
                                     (const char *)id.data);
    journal_count++;
    pthread_mutex_unlock(&journal_lock);
}

const char *calls(void)
{
    static char copy[sizeof journal];

    pthread_mutex_lock(&journal_lock);
    memcpy(copy, journal, journal_size + 1);
    pthread_mutex_unlock(&journal_lock);
    return copy;
}

uint32_t call_count(void)
{
    return journal_count;
}

static bool begins(ackline_bytes id, const char *word)
{
    return id.size >= strlen(word) && memcmp(id.data, word, strlen(word)) == 0;
}

ackline_verdict scripted_handler(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                 void *user)
{
    const ackline_bytes id = record->message->id;

    (void)user;
    REQUIRE(same_context(ackline_span_current(), record->message->parent));
    REQUIRE(record->failure == NULL);
    note_call("", id);
    if (begins(id, "slow"))
        gate_pass(&slow_gate);
    snprintf(reason, ACKLINE_REASON_SIZE, "primary broke");
    if (is_mended)
        return ACKLINE_HANDLED;
    if (begins(id, "retry") || (begins(id, "flaky") && record->attempt == 1))
        return ACKLINE_RETRY;
    return begins(id, "fatal") ? ACKLINE_GIVE_UP : ACKLINE_HANDLED;
}

ackline_verdict good_fallback(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                              void *user)
{
    (void)reason, (void)user;
    REQUIRE(record->failure && record->failure[0]);
    note_call("fallback:", record->message->id);
    return ACKLINE_HANDLED;
}

ackline_verdict bad_fallback(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                             void *user)
{
    good_fallback(record, reason, user);
    snprintf(reason, ACKLINE_REASON_SIZE, "fallback broke");
    return ACKLINE_RETRY;
}

static bool should_fail(const ackline_message *message, void *user)
{
    (void)user;
    note_call("", message->id);
    return !is_mended && (bytes_are(message->topic, "dead") || begins(message->id, "retry"));
}

ackline_producer *scripted_producer(void)
{
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.should_fail = should_fail);
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
    return producer;
}
