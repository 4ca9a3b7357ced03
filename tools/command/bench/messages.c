#include "command/bench/messages.h"

#include "command/console.h"
#include "command/text_file.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Bodies start anywhere in this many letters: more than a broker's batch, and a prime. */
#define LETTER_COUNT 4194301
#define MAX_PAYLOAD_BYTES ((size_t)1 << 28)

static void append(akl_text_list *list, const char *text, size_t size)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 1;
        list->items = akl_must(realloc(list->items, list->capacity * sizeof *list->items));
    }
    char *copy = akl_must(calloc(size + 1, 1));
    list->items[list->count++] = (ackline_bytes){memcpy(copy, text, size), size};
    list->bytes += size;
}

static void append_numbered(akl_text_list *list, const char *stem, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        char name[2 * ACKLINE_MAX_TOPIC_BYTES];
        snprintf(name, sizeof name, "%s.%" PRIu64, stem, i);
        append(list, name, strlen(name));
    }
}

static ackline_status take_payload(ackline_bytes body, void *user)
{
    akl_text_list *list = user;
    if (list->bytes + body.size > MAX_PAYLOAD_BYTES)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the payloads are over 256 MiB");
    append(list, body.data, body.size);
    return ACKLINE_OK;
}

static ackline_status read_payloads(akl_text_list *list, const akl_bench_plan *plan)
{
    ackline_producer_options limits;
    ackline_status status = akl_target_read_options(&plan->target, &limits);
    for (size_t i = 0; i < plan->payload_count && status == ACKLINE_OK; i++) {
        const char *path = plan->payload_paths[i];
        const size_t count_before = list->count;
        status = akl_text_file_read(&(akl_text_file){path, limits.max_message_bytes,
                                                     plan->payloads_are_raw, take_payload, list});
        if (status == ACKLINE_OK && list->count == count_before)
            status = ackline_set_error(ACKLINE_INVALID, "%s has no line to send", path);
    }
    return status;
}

static char *make_letters(size_t count)
{
    unsigned short state[3] = {1, 2, 3};
    char *letters = akl_must(malloc(count));
    long bits = 0;
    for (size_t i = 0; i < count; i++, bits /= 26) {
        if (i % 5 == 0)
            bits = nrand48(state);
        letters[i] = (char)('a' + bits % 26);
    }
    return letters;
}

ackline_status akl_bench_messages_make(akl_bench_messages *messages, const akl_bench_plan *plan)
{
    if (plan->topics == 1)
        append(&messages->topics, plan->topic, strlen(plan->topic));
    else
        append_numbered(&messages->topics, plan->topic, plan->topics);
    if (messages->topics.items[plan->topics - 1].size > ACKLINE_MAX_TOPIC_BYTES)
        return ackline_set_error(ACKLINE_INVALID, "the topic is longer than %d bytes",
                                 ACKLINE_MAX_TOPIC_BYTES);
    append_numbered(&messages->keys, "key", plan->keys);

    const ackline_status status = read_payloads(&messages->payloads, plan);
    if (status != ACKLINE_OK)
        return status;
    if (messages->payloads.count == 0) {
        messages->size = plan->size;
        messages->letters = make_letters(LETTER_COUNT + plan->size);
        return ACKLINE_OK;
    }
    messages->size = messages->payloads.bytes / messages->payloads.count;
    return ACKLINE_OK;
}

/* Flat out, a division is a noticeable part of a message's cost. */
static ackline_bytes in_turn(const akl_text_list *list, uint64_t number)
{
    return list->items[list->count == 1 ? 0 : number % list->count];
}

void akl_bench_messages_fill(const akl_bench_messages *messages, uint64_t number,
                             ackline_message *out)
{
    out->topic = in_turn(&messages->topics, number);
    if (messages->keys.count) /* every topic gets every key */
        out->key = in_turn(&messages->keys, number / messages->topics.count);
    if (messages->letters)
        out->body = (ackline_bytes){messages->letters + number * messages->size % LETTER_COUNT,
                                    messages->size};
    else
        out->body = in_turn(&messages->payloads, number);
}

static void release_list(akl_text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i].data);
    free(list->items);
}

void akl_bench_messages_release(akl_bench_messages *messages)
{
    release_list(&messages->topics);
    release_list(&messages->keys);
    release_list(&messages->payloads);
    free(messages->letters);
}
