#include "command/bench/messages.h"

#include "command/command.h"
#include "command/console.h"

#include <ackline/extension.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Bodies start anywhere in this many letters: more than a broker's batch, and a prime. */
#define LETTER_COUNT 4194301
#define MAX_PAYLOAD_BYTES ((size_t)1 << 28) /* of each file */

static void append(akl_text_list *list, const char *text, size_t size)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 1;
        list->items = akl_must(realloc(list->items, list->capacity * sizeof *list->items));
    }
    char *copy = akl_must(calloc(size + 1, 1));
    list->items[list->count++] = (ackline_bytes){memcpy(copy, text, size), size};
}

static void append_numbered(akl_text_list *list, const char *stem, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        char name[2 * ACKLINE_MAX_TOPIC_BYTES];
        snprintf(name, sizeof name, "%s.%" PRIu64, stem, i);
        append(list, name, strlen(name));
    }
}

static void append_lines(akl_text_list *list, const char *text, const char *end)
{
    while (text < end) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t size = (size_t)((newline ? newline : end) - text);
        if (newline && size > 0 && newline[-1] == '\r')
            size--;
        if (size > 0)
            append(list, text, size);
        text = newline ? newline + 1 : end;
    }
}

static ackline_status unreadable(const char *path, int error)
{
    return ackline_set_error(akl_status_of_errno(error), "cannot read %s: %s", path,
                             strerror(error));
}

static ackline_status read_payload(akl_text_list *list, const char *path, bool is_raw)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return unreadable(path, errno);
    char *text = akl_must(malloc(MAX_PAYLOAD_BYTES + 1)); /* only the pages that fill are used */
    const size_t size = fread(text, 1, MAX_PAYLOAD_BYTES + 1, file);
    const size_t count_before = list->count;
    ackline_status status = ACKLINE_OK;

    if (ferror(file))
        status = unreadable(path, errno);
    else if (size > MAX_PAYLOAD_BYTES)
        status = ackline_set_error(ACKLINE_TOO_LARGE, "%s is over 256 MiB", path);
    else if (is_raw)
        append(list, text, size);
    else if (memchr(text, '\0', size))
        status = ackline_set_error(ACKLINE_INVALID,
                                   "%s is not lines of text; --format raw sends it whole", path);
    else
        append_lines(list, text, text + size);
    if (status == ACKLINE_OK && list->count == count_before)
        status = ackline_set_error(ACKLINE_INVALID, "%s has no line to send", path);
    free(text);
    fclose(file);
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

    for (size_t i = 0; i < plan->payload_count; i++) {
        const ackline_status status =
            read_payload(&messages->payloads, plan->payload_paths[i], plan->payloads_are_raw);
        if (status != ACKLINE_OK)
            return status;
    }
    if (messages->payloads.count == 0) {
        messages->size = plan->size;
        messages->letters = make_letters(LETTER_COUNT + plan->size);
        return ACKLINE_OK;
    }
    size_t total = 0;
    for (size_t i = 0; i < messages->payloads.count; i++)
        total += messages->payloads.items[i].size;
    messages->size = total / messages->payloads.count;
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
