/* What the several kinds of send share. */
#ifndef ACKLINE_ENGINE_DISPATCH_SEND_H
#define ACKLINE_ENGINE_DISPATCH_SEND_H

#include "engine/dispatch/producer.h"

/* Starts the engine if need be. ACKLINE_CLOSED once the producer's close has begun. */
ackline_status akl_ensure_open(ackline_producer *producer);

/* Counts `status` if it is a refusal, and returns it. */
ackline_status akl_count_refusal(ackline_producer *producer, ackline_status status);

/* Delivers and confirms a measured and admitted message on the calling thread. */
ackline_status akl_send_inline(ackline_producer *producer, const ackline_message *message,
                               const akl_extras *extras);

#endif
