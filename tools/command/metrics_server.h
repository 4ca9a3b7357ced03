/* Serves an engine's metrics at http://HOST:PORT/metrics, from threads of its own. */
#ifndef AKL_COMMAND_METRICS_SERVER_H
#define AKL_COMMAND_METRICS_SERVER_H

#include <ackline/base.h>

/** The row of an akl_option list. Give the engine ACKLINE_ENGINE_TIMED when it is set. */
/* clang-format off */
#define AKL_METRICS_OPTION(address)                                                                \
    {"metrics", "HOST:PORT", "serve Prometheus metrics at /metrics", .text = (address)}
/* clang-format on */

typedef struct MHD_Daemon akl_metrics_server;

/** Says where it listens, since port 0 picks a free one. With no address, `*out` is NULL. */
ackline_status akl_metrics_server_start(ackline_engine *engine, const char *address,
                                        akl_metrics_server **out);

/** Before the engine is destroyed. NULL is ignored. */
void akl_metrics_server_stop(akl_metrics_server *server);

#endif
