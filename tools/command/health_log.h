/* Says on standard error when a producer loses its broker, and when it has one again. */
#ifndef AKL_COMMAND_HEALTH_LOG_H
#define AKL_COMMAND_HEALTH_LOG_H

#include <ackline/engine.h>

/** An engine's `on_health`. A first connection or a short reconnection says nothing. */
void akl_log_health(ackline_producer *producer, const ackline_health *health, void *user);

#endif
