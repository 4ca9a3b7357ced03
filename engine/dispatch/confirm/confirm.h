/* The steps of a confirmation, on whichever thread runs it. */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_CONFIRM_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_CONFIRM_H

#include "engine/dispatch/producer.h"

#define AKL_NO_ANSWER_REASON "the transport gave no proper answer"

/* An ack of no message yet. */
AKL_INLINE ackline_confirmation akl_blank_confirmation(ackline_producer *producer)
{
    return (ackline_confirmation){.struct_size = sizeof(ackline_confirmation),
                                  .outcome = ACKLINE_ACKED,
                                  .producer = producer,
                                  .reason = ""};
}

/*
 * A well-formed settlement, with its defaults. `room` takes the reason, and has
 * AKL_MAX_REASON_BYTES and one more; if it is NULL, the cause's text stands in.
 */
akl_result akl_result_of(const ackline_settlement *settlement, char *room);

AKL_INLINE void akl_set_result(ackline_confirmation *confirmation, const akl_result *result)
{
    confirmation->flags = result->flags;
    confirmation->outcome = (ackline_outcome)result->outcome;
    confirmation->cause = (ackline_cause)result->cause;
    confirmation->reason = result->reason;
    confirmation->transport_code = result->transport_code;
    confirmation->partition = result->partition;
    confirmation->offset = result->offset;
}

/* Records the latency, begins the settle span, logs, tells the breaker, calls on_confirm and ends
 * the span. The thread is inside `frame`. */
void akl_confirm(const ackline_confirmation *confirmation, uint64_t accepted_ns, uint64_t probe,
                 akl_frame *frame);

/* Gives a client its completion, whose confirmation is filled in. The slot stays occupied. */
void akl_hand_to_client(akl_admission admission, uint32_t slot);

/* Whether there is more to do than on_confirm for an ack that is no probe, and is not sampled. */
static inline bool akl_reports_every_ack(const ackline_engine *engine)
{
    return engine->tracing.wants_unsampled || engine->log.level <= ACKLINE_LOG_INFO ||
           (engine->options.flags & ACKLINE_ENGINE_TIMED);
}

#endif
