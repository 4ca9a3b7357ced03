/* What the rest of the outbox may ask of its writer, which stores the messages that
 * are scheduled. */
#ifndef ACKLINE_ENGINE_OUTBOX_WRITER_WRITER_H
#define ACKLINE_ENGINE_OUTBOX_WRITER_WRITER_H

#include "engine/outbox/outbox.h"

/* Sets `outbox->committer`, for akl_writer_destroy even if it fails for memory or a descriptor. */
bool akl_writer_create(ackline_outbox *outbox);
void akl_writer_destroy(ackline_outbox *outbox);

/* Under the outbox's lock, as is close. */
ackline_status akl_writer_start(ackline_outbox *outbox);
/* Refuses further messages. Its thread ends once the rest are stored. */
void akl_writer_close(ackline_outbox *outbox);

/* Whether a thread other than the caller's may be storing messages. */
bool akl_writer_runs_elsewhere(const ackline_outbox *outbox);

/* Serves receipts in poll mode. */
ackline_status akl_writer_flush(ackline_outbox *outbox, uint64_t deadline_ns);

#endif
