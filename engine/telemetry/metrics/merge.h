#ifndef ACKLINE_ENGINE_TELEMETRY_METRICS_MERGE_H
#define ACKLINE_ENGINE_TELEMETRY_METRICS_MERGE_H

#include <ackline/metrics.h>

#include "text.h"

/* Turn sample lines, in any order and with repeated series, into a valid exposition. */
ackline_status akl_metrics_expose(const akl_text *lines, ackline_metrics_sink *sink, void *user);

#endif
