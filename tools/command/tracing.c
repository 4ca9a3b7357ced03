#include "command/tracing.h"

#include "command/span_tree.h"

#include <ackline/otlp.h>

ackline_status akl_tracing_attach(ackline_engine *engine, bool draws_trees)
{
    ackline_status status = draws_trees ? akl_span_tree_attach(engine) : ACKLINE_OK;
#ifdef ACKLINE_WITH_OTLP
    if (status == ACKLINE_OK)
        status = ackline_otlp_create(engine, NULL, NULL);
#endif
    return status;
}
