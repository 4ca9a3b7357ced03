/* What `ackline outbox` shows of a store, on standard output. */
#ifndef AKL_COMMAND_OUTBOX_VIEW_H
#define AKL_COMMAND_OUTBOX_VIEW_H

#include <ackline/outbox.h>

/** Each destination's backlog, and who owns its partitions. */
ackline_status akl_outbox_print_stats(ackline_outbox *outbox, bool json);

ackline_status akl_outbox_print_rows(ackline_outbox *outbox, const ackline_row_filter *filter,
                                     bool json);

#endif
