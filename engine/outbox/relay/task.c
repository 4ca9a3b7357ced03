#include "engine/outbox/relay/task.h"

#include <stdlib.h>
#include <xxhash.h>

#include "engine/outbox/codec.h"

static void copy_message(akl_task *task, const ackline_row *row, char *cursor)
{
    ackline_message *message = &task->message;

    message->flags = (uint32_t)row->message_flags;
    message->timestamp_unix_ns = row->timestamp_unix_ns;
    message->partition = row->message_partition;
    message->id = akl_bytes_append(&cursor, row->id);
    message->topic = akl_bytes_append(&cursor, row->topic);
    message->body = akl_bytes_append(&cursor, row->body);
    task->type = akl_bytes_append(&cursor, row->type);
    akl_headers_decode(akl_bytes_append(&cursor, row->headers), task->headers,
                       &message->header_count);
}

akl_task *akl_task_create(ackline_engine *engine, const ackline_row *row, bool with_message)
{
    size_t header_room = 0, bytes = row->key.size;
    if (with_message) {
        akl_headers_decode(row->headers, NULL, &header_room);
        bytes +=
            row->id.size + row->topic.size + row->body.size + row->type.size + row->headers.size;
    }
    akl_task *task = ackline_engine_allocate(
        engine, sizeof *task + header_room * sizeof(ackline_header) + bytes);
    if (!task)
        return NULL;

    memset(task, 0, offsetof(akl_task, reason) + 1);
    task->size = bytes;
    task->is_suspect = row->claim != AKL_UNCLAIMED;
    task->headers = (ackline_header *)(task + 1);
    char *cursor = (char *)(task->headers + header_room);
    task->update = (ackline_row_update){
        .struct_size = sizeof task->update,
        .sequence = row->sequence,
        .key = akl_bytes_append(&cursor, row->key),
        .partition = row->partition,
        .attempts = row->attempts,
        .crashes = row->crashes + (row->claim == AKL_CLAIMED_ALONE),
        .claim = task->is_suspect ? AKL_CLAIMED_IN_BATCH : AKL_UNCLAIMED,
    };
    task->message =
        (ackline_message)ACKLINE_MESSAGE(.key = task->update.key, .headers = task->headers);
    if (with_message)
        copy_message(task, row, cursor);
    return task;
}

void akl_task_note_reason(akl_task *task, const char *reason)
{
    const size_t size = akl_cut_text(reason, sizeof task->reason - 1);
    memcpy(task->reason, reason, size);
    task->reason[size] = '\0';
    task->update.reason = (ackline_bytes){task->reason, size};
}

bool akl_task_set_init(akl_task_set *set, ackline_engine *engine, uint32_t capacity)
{
    uint32_t buckets = 2;
    while (buckets < 2 * capacity)
        buckets *= 2;
    *set = (akl_task_set){.capacity = capacity,
                          .bucket_mask = buckets - 1,
                          .seed = akl_random(akl_prepared_thread())};
    set->tasks = akl_allocate_zeroed(akl_engine_services(engine).environment,
                                     (capacity + buckets) * sizeof(void *), sizeof(void *));
    if (set->tasks)
        set->buckets = set->tasks + capacity;
    return set->tasks != NULL;
}

void akl_task_set_destroy(akl_task_set *set, ackline_engine *engine)
{
    ackline_engine_release(engine, set->tasks);
}

static uint64_t hash_of(const akl_task_set *set, ackline_bytes key)
{
    return XXH64(key.data, key.size, set->seed);
}

void akl_task_set_add(akl_task_set *set, akl_task *task, bool holds_key)
{
    task->index = set->count++;
    set->tasks[task->index] = task;
    set->bytes += task->size;
    set->in_partition[task->update.partition]++;
    task->holds_key = holds_key && task->update.key.size;
    if (task->holds_key) {
        task->key_hash = hash_of(set, task->update.key);
        akl_task **bucket = &set->buckets[task->key_hash & set->bucket_mask];
        task->next_in_bucket = *bucket;
        *bucket = task;
    }
}

void akl_task_set_remove(akl_task_set *set, akl_task *task)
{
    akl_task *moved = set->tasks[--set->count];
    moved->index = task->index;
    set->tasks[moved->index] = moved;
    set->bytes -= task->size;
    set->in_partition[task->update.partition]--;
    if (task->holds_key) {
        akl_task **link = &set->buckets[task->key_hash & set->bucket_mask];
        while (*link != task)
            link = &(*link)->next_in_bucket;
        *link = task->next_in_bucket;
    }
}

const akl_task *akl_task_set_holder(const akl_task_set *set, ackline_bytes key)
{
    if (!key.size)
        return NULL;
    const uint64_t hash = hash_of(set, key);
    const akl_task *task = set->buckets[hash & set->bucket_mask];
    while (task && !(task->key_hash == hash && akl_bytes_equal(task->update.key, key)))
        task = task->next_in_bucket;
    return task;
}

static int compare_sequences(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void akl_task_set_sequences(const akl_task_set *set, uint64_t *out)
{
    for (uint32_t i = 0; i < set->count; i++)
        out[i] = set->tasks[i]->update.sequence;
    qsort(out, set->count, sizeof *out, compare_sequences);
}
