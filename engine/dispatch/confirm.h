/*
 * The steps of a confirmation. A server runs them back to back. A claimant, such as the outbox,
 * runs them on threads of its own, and puts its work in between.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_H

#include "engine/dispatch/record.h"
#include "engine/observation/span.h"

struct akl_claimant {
    /*
     * Runs once for each accepted message, on the pump (or, for an inline producer, inside the
     * send), and must not block. Flush, close and destroy wait until the slot's akl_confirm_end.
     */
    void (*settled)(akl_claimant *claimant, ackline_producer *producer, uint32_t slot,
                    uint64_t token);
};

/*
 * ackline_send, with the confirmation going to `claimant`. It is always fail-fast, so it answers
 * ACKLINE_TRIPPED while the topic is open or another probe is out. A refusal is not counted, and
 * ACKLINE_FULL does not arm on_writable.
 */
ackline_status akl_send_claimed(ackline_producer *producer, const ackline_message *message,
                                akl_claimant *claimant);

typedef struct akl_confirming {
    ackline_confirmation confirmation; /* its texts last until akl_confirm_end */
    ackline_span_context context;      /* the settle span's; with no observer, the message's */
    uint32_t slot;
    bool has_span;
    akl_span span;
} akl_confirming;

/* Begins the settle span, logs, and tells the breaker. */
void akl_confirm_begin(akl_confirming *confirming, ackline_producer *producer, uint32_t slot);

/* Calls on_confirm. */
void akl_confirm_notify(akl_confirming *confirming);

/* Ends the span and frees the slot. The producer may be gone as soon as this returns. */
void akl_confirm_end(akl_confirming *confirming);

/*
 * All the steps, for a thread inside `frame` that keeps the producer alive. It must then fence and
 * call akl_announce_free_slots.
 */
void akl_confirm(ackline_producer *producer, uint32_t slot, akl_frame *frame);

#endif
