/* Messages that the broker certainly discarded behind one that it refused. They go before
 * the ring. */
#ifndef AKL_RABBITMQ_RESENDS_H
#define AKL_RABBITMQ_RESENDS_H

#include "confirms.h"
#include "output.h"

typedef struct akl_amqp_resend {
    struct akl_amqp_resend *next;
    akl_amqp_pending entry;
    size_t frame_max; /* that the frames were cut for */
    unsigned char frames[];
} akl_amqp_resend;

typedef struct akl_amqp_resends {
    ackline_engine *engine;
    akl_amqp_resend *first;
} akl_amqp_resends;

/** Put it first, and take its delivery. Without its frames, or memory, this does nothing. */
void akl_amqp_resends_push(akl_amqp_resends *resends, akl_amqp_pending *entry,
                           const akl_amqp_output *output, size_t frame_max);

/** Append the first one's frames, or none. */
bool akl_amqp_resends_encode(const akl_amqp_resends *resends, akl_amqp_output *output,
                             size_t frame_max, akl_amqp_error *error);

void akl_amqp_resends_pop(akl_amqp_resends *resends);

#endif
