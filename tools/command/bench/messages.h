/* The messages of a benchmark, each a function of its number. All are made before the run. */
#ifndef AKL_COMMAND_BENCH_MESSAGES_H
#define AKL_COMMAND_BENCH_MESSAGES_H

#include "command/bench/plan.h"

typedef struct akl_text_list {
    ackline_bytes *items; /* each is followed by a NUL */
    size_t count, capacity, bytes;
} akl_text_list;

/** Zero is empty. */
typedef struct akl_bench_messages {
    akl_text_list topics, keys, payloads;
    char *letters; /* without payloads, a body is `size` of these */
    size_t size;   /* with them, their mean */
} akl_bench_messages;

/** Release `messages` after a failure too. */
ackline_status akl_bench_messages_make(akl_bench_messages *messages, const akl_bench_plan *plan);

/** Set the topic, key and body. Any thread. */
void akl_bench_messages_fill(const akl_bench_messages *messages, uint64_t number,
                             ackline_message *out);

void akl_bench_messages_release(akl_bench_messages *messages);

#endif
