/* The loop of `ackline send`: every message of the input into a sink, waiting for room. */
#ifndef AKL_COMMAND_SEND_ALL_H
#define AKL_COMMAND_SEND_ALL_H

#include "command/input.h"

typedef struct akl_sink {
    /* Never waits. Unless akl_is_input_refusal holds for its answer, it owes an outcome. */
    ackline_status (*offer)(ackline_message *message, void *user);
    /* Sleep until the sink, a signal or `fd` (-1 for none) has news. True if `fd` has. */
    bool (*await)(int fd, void *user);
    bool (*should_stop)(void *user);
    void *user;
} akl_sink;

/** The answers that the loop deals with: it offers again after FULL, and names a bad line. */
static inline bool akl_is_input_refusal(ackline_status status)
{
    return status == ACKLINE_FULL || status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE;
}

/** False if any input was left unsent, having said which. */
bool akl_send_all(akl_input *input, const akl_sink *sink);

/** A sink's `await`, for one whose news comes on `sink_fd`. Output is flushed before the sleep. */
bool akl_await_either(int fd, int sink_fd);

/** akl_progress_is_due, unless someone is typing at `fd`, whose line it would erase. */
bool akl_may_show_progress(int fd);

#endif
