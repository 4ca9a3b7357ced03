/* What `ackline outbox` shows of a store, on standard output. */
#ifndef AKL_COMMAND_OUTBOX_VIEW_H
#define AKL_COMMAND_OUTBOX_VIEW_H

#include <ackline/outbox.h>

#include "engine/base/clock.h"

/** The time since `unix_ns`, to a millisecond; zero if another machine's clock puts it ahead. */
static inline double akl_age_seconds(uint64_t unix_ns)
{
    const uint64_t now_ns = akl_unix_ns();
    const uint64_t age_ms = now_ns > unix_ns ? (now_ns - unix_ns) / AKL_NS_PER_MS : 0;
    return (double)age_ms / 1e3;
}

/** Each destination's backlog, and who owns its partitions. */
ackline_status akl_outbox_print_stats(ackline_outbox *outbox, bool json);

ackline_status akl_outbox_print_rows(ackline_outbox *outbox, const ackline_row_filter *filter,
                                     bool json);

#endif
