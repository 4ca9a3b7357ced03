#include "command/tracing.h"

#include "command/console.h"
#include "command/span_tree.h"

#include <ackline/otlp.h>

ackline_status akl_tracing_attach(ackline_engine *engine, bool draws_trees)
{
    ackline_status status = draws_trees ? akl_span_tree_attach(engine) : ACKLINE_OK;
#ifdef ACKLINE_WITH_OTLP
    /* A platform often sets OTEL_* for every program on it. Delivery does not depend on them. */
    if (status == ACKLINE_OK && ackline_otlp_create(engine, NULL, NULL) != ACKLINE_OK)
        akl_say("warning: cannot export traces: %s", ackline_last_error());
#endif
    return status;
}
