/* What becomes of a task: each call here but the first two sets its next step and its update. */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_ATTEMPT_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_ATTEMPT_H

#include "engine/outbox/relay/relay.h"

akl_span_subject akl_attempt_subject(const akl_relay *relay, const akl_task *task);

/* Begins the process span of the primary or the fallback, and before it the attempt if need be. */
void akl_attempt_process(const akl_relay *relay, akl_task *task);

/* Ends the process span. `error_type` and `reason` are read only for a failure. */
void akl_attempt_conclude(const akl_relay *relay, akl_task *task, ackline_verdict verdict,
                          const char *error_type, const char *reason);

/* The task stops through no fault of its own, so the row is left in `state` at no cost. */
void akl_attempt_interrupt(const akl_relay *relay, akl_task *task, ackline_row_state state,
                           const char *error_type, const char *reason);

/* This instance cannot take the row. */
void akl_attempt_hold(const akl_relay *relay, akl_task *task, const char *reason);

/* The same, as an attempt, because nobody serves the destination. */
void akl_attempt_defer(const akl_relay *relay, akl_task *task);

/* Fail a row that reached `max_crashes`. */
void akl_attempt_fail_crashed(const akl_relay *relay, akl_task *task);

#endif
