#include "engine/outbox/relay/stalled.h"

#include "engine/base/clock.h"
#include "engine/outbox/codec.h"

#define STALL_AFTER_NS AKL_NS_PER_SECOND

static akl_stalled_topic *entry_of(akl_stalled_topics *stalled, ackline_bytes topic)
{
    for (size_t i = 0; stalled->sends && i < AKL_MAX_STALLED_TOPICS; i++) {
        akl_stalled_topic *entry = &stalled->topics[i];
        if (entry->sends && akl_bytes_equal((ackline_bytes){entry->text, entry->size}, topic))
            return entry;
    }
    return NULL;
}

/* NULL if none is free. */
static akl_stalled_topic *new_entry(akl_stalled_topics *stalled, ackline_bytes topic)
{
    for (size_t i = 0; i < AKL_MAX_STALLED_TOPICS; i++) {
        akl_stalled_topic *entry = &stalled->topics[i];
        if (!entry->sends) {
            entry->size = (uint32_t)topic.size;
            memcpy(entry->text, topic.data, topic.size);
            return entry;
        }
    }
    return NULL;
}

bool akl_stalled_contains(akl_stalled_topics *stalled, ackline_bytes topic)
{
    return entry_of(stalled, topic) != NULL;
}

static void join(akl_stalled_topics *stalled, akl_task *task, akl_stalled_topic *entry)
{
    task->stalled_topic = entry;
    entry->sends++;
    stalled->sends++;
    stalled->bytes += task->size;
}

static void leave(akl_stalled_topics *stalled, akl_task *task)
{
    task->stalled_topic->sends--;
    task->stalled_topic = NULL;
    stalled->sends--;
    stalled->bytes -= task->size;
}

void akl_stalled_find(akl_stalled_topics *stalled, const akl_task_set *set, uint64_t now_ns)
{
    for (uint32_t i = 0; i < set->count; i++) {
        akl_task *task = set->tasks[i];
        if (!task->is_unanswered || task->stalled_topic)
            continue;
        akl_stalled_topic *entry = entry_of(stalled, task->message.topic);
        if (!entry && now_ns >= task->unanswered_since_ns + STALL_AFTER_NS)
            entry = new_entry(stalled, task->message.topic);
        if (entry)
            join(stalled, task, entry);
    }
}

bool akl_stalled_confirm(akl_stalled_topics *stalled, const akl_task_set *set, akl_task *task,
                         uint64_t now_ns)
{
    const akl_stalled_topic *entry = task->stalled_topic;
    const ackline_confirmation *answer = &task->completion.confirmation;
    /* A refusal of one message shows as well as an ack does that the topic is served. */
    const bool is_served = answer->outcome == ACKLINE_ACKED ||
                           answer->flags & ACKLINE_CONFIRMATION_ISOLATED ||
                           answer->cause == ACKLINE_CAUSE_TOO_LARGE;

    leave(stalled, task);
    for (uint32_t i = 0; is_served && entry->sends && i < set->count; i++) {
        akl_task *other = set->tasks[i];
        if (other->stalled_topic == entry) {
            leave(stalled, other);
            other->unanswered_since_ns = now_ns;
        }
    }
    return !entry->sends;
}
