/* Where a command's spans go: to the collector that OTEL_* names, and with --trace to
 * the screen. */
#ifndef AKL_COMMAND_TRACING_H
#define AKL_COMMAND_TRACING_H

#include <ackline/base.h>

/** The row of an akl_option list. */
/* clang-format off */
#define AKL_TRACE_OPTION(wanted)                                                                   \
    {"trace", NULL, "draw each message's spans on standard error", .flag = (wanted)}
/* clang-format on */

/** Before the engine starts. An exporter that cannot start gives only a warning. */
ackline_status akl_tracing_attach(ackline_engine *engine, bool draws_trees);

#endif
