#include "command/send_all.h"

#include "command/console.h"
#include "command/output.h"
#include "command/signals.h"

#include <unistd.h>

/* False if the run was stopped while the message waited for room. */
static bool send_one(akl_input *input, const akl_sink *sink, ackline_message *message)
{
    ackline_status status;
    while ((status = sink->offer(message, sink->user)) == ACKLINE_FULL) {
        sink->await(-1, sink->user);
        if (sink->should_stop(sink->user))
            return false;
    }
    if (akl_is_input_refusal(status))
        akl_input_refuse(input);
    return true;
}

bool akl_send_all(akl_input *input, const akl_sink *sink)
{
    bool was_dropped = false;
    while (!sink->should_stop(sink->user)) {
        ackline_message message;
        akl_read result = akl_input_next(input, &message);
        if (result == AKL_READ_END)
            return !input->has_skipped_file;
        if (result == AKL_READ_OK)
            was_dropped = !send_one(input, sink, &message);
        else if (sink->await(input->fd, sink->user))
            akl_input_fill(input);
    }
    return !akl_input_report_rest(input, was_dropped) && !input->has_skipped_file;
}

bool akl_await_either(int fd, int sink_fd)
{
    akl_output_flush();
    struct pollfd watched[] = {{fd, POLLIN, 0}, {sink_fd, POLLIN, 0}};
    akl_signals_poll(watched, 2, AKL_PROGRESS_MS);
    return watched[0].revents != 0;
}

bool akl_may_show_progress(int fd)
{
    return akl_progress_is_due() && !isatty(fd);
}
