/* What the several kinds of send share. */
#ifndef ACKLINE_ENGINE_DISPATCH_SEND_SEND_H
#define ACKLINE_ENGINE_DISPATCH_SEND_SEND_H

#include "engine/dispatch/producer.h"

/* Starts the engine if need be. ACKLINE_CLOSED once the producer's close has begun. */
ackline_status akl_ensure_open(ackline_producer *producer);

/* Counts `status` if it is a refusal, and returns it. */
ackline_status akl_count_refusal(ackline_producer *producer, ackline_status status);

/* Delivers and confirms a measured and admitted message on the calling thread. */
ackline_status akl_send_inline(ackline_producer *producer, const ackline_message *message,
                               akl_admission admission);

/* An inline transport's view of its one delivery. It stands in the frame around `send`. */
typedef struct akl_inline_delivery {
    const ackline_producer *producer;
    ackline_delivery delivery; /* zero once it is settled */
    uint64_t accepted_ns;
    ackline_confirmation *confirmation;
    char *reason; /* room for the confirmation's */
} akl_inline_delivery;

/* NULL means acked. */
void akl_settle_inline(akl_inline_delivery *pending, const ackline_settlement *settlement);

#endif
