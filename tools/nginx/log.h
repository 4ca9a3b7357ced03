/* The engine's log entries, from any thread, into nginx's error log. */
#ifndef AKL_NGINX_LOG_H
#define AKL_NGINX_LOG_H

#include "nginx/module.h"

/** On the event loop's thread, before the engine exists. */
bool akl_error_log_open(void);

/** After the engine is gone. */
void akl_error_log_close(void);

/** The engine's `on_log`. */
void akl_error_log_write(const ackline_log_entry *entry, void *user);

#endif
