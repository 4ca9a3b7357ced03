#include "engine/outbox/relay/stalled.h"

#include "engine/base/clock.h"
#include "engine/outbox/codec.h"

#define PATIENCE_NS AKL_NS_PER_SECOND

static akl_silent_topic *entry_of(akl_silence *silence, ackline_bytes topic)
{
    for (size_t i = 0; silence->sends && i < AKL_MAX_SILENT_TOPICS; i++) {
        akl_silent_topic *entry = &silence->topics[i];
        if (entry->sends && akl_bytes_equal((ackline_bytes){entry->text, entry->size}, topic))
            return entry;
    }
    return NULL;
}

/* NULL if none is free. */
static akl_silent_topic *new_entry(akl_silence *silence, ackline_bytes topic)
{
    for (size_t i = 0; i < AKL_MAX_SILENT_TOPICS; i++) {
        akl_silent_topic *entry = &silence->topics[i];
        if (!entry->sends) {
            entry->size = (uint32_t)topic.size;
            memcpy(entry->text, topic.data, topic.size);
            return entry;
        }
    }
    return NULL;
}

bool akl_silence_covers(akl_silence *silence, ackline_bytes topic)
{
    return entry_of(silence, topic) != NULL;
}

static void join(akl_silence *silence, akl_task *task, akl_silent_topic *entry)
{
    task->silent_topic = entry;
    entry->sends++;
    silence->sends++;
    silence->bytes += task->size;
}

static void leave(akl_silence *silence, akl_task *task)
{
    task->silent_topic->sends--;
    task->silent_topic = NULL;
    silence->sends--;
    silence->bytes -= task->size;
}

void akl_silence_find(akl_silence *silence, const akl_flight *flight, uint64_t now_ns)
{
    for (uint32_t i = 0; i < flight->count; i++) {
        akl_task *task = flight->tasks[i];
        if (!task->is_unanswered || task->silent_topic)
            continue;
        akl_silent_topic *entry = entry_of(silence, task->message.topic);
        if (!entry && now_ns >= task->unanswered_since_ns + PATIENCE_NS)
            entry = new_entry(silence, task->message.topic);
        if (entry)
            join(silence, task, entry);
    }
}

bool akl_silence_hear(akl_silence *silence, const akl_flight *flight, akl_task *task,
                      uint64_t now_ns)
{
    const akl_silent_topic *entry = task->silent_topic;

    leave(silence, task);
    for (uint32_t i = 0; task->is_confirming && entry->sends && i < flight->count; i++) {
        akl_task *other = flight->tasks[i];
        if (other->silent_topic == entry) {
            leave(silence, other);
            other->unanswered_since_ns = now_ns;
        }
    }
    return !entry->sends;
}
