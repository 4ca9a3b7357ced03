/* The RabbitMQ queues that a benchmark makes for itself, one for each topic. */
#ifndef AKL_COMMAND_BENCH_QUEUE_H
#define AKL_COMMAND_BENCH_QUEUE_H

#include "command/bench/messages.h"

/** Zero needs no queue, and then the last two calls do nothing. */
typedef struct akl_bench_queue {
    char name[64];   /* the topic to use */
    size_t declared; /* of the topics */
} akl_bench_queue;

/** True if the target is RabbitMQ. Picks a name that nobody else's queue has. */
bool akl_bench_queue_choose(akl_bench_queue *queue, const akl_bench_plan *plan);

/** Each returns false with the cause said. Delete after a failure to declare too. */
bool akl_bench_queue_declare(akl_bench_queue *queue, const akl_bench_plan *plan,
                             const akl_text_list *topics);
bool akl_bench_queue_delete(akl_bench_queue *queue, const akl_bench_plan *plan,
                            const akl_text_list *topics);

#endif
