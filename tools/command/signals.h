/*
 * SIGINT and SIGTERM as requests: the first asks to finish what is in flight, the next to give up.
 * Five seconds after that the process ends, whatever it is waiting for.
 */
#ifndef AKL_COMMAND_SIGNALS_H
#define AKL_COMMAND_SIGNALS_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

void akl_signals_catch(void);

/** Any thread. */
bool akl_stop_is_requested(void);
bool akl_give_up_is_requested(void);

/** poll(), for up to three descriptors, which also ends at a request made since the last call. */
void akl_signals_poll(struct pollfd *watched, size_t count, int timeout_ms);

#endif
