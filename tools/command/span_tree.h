/* An observer that draws each message's spans as a tree on standard error, once they have ended. */
#ifndef AKL_COMMAND_SPAN_TREE_H
#define AKL_COMMAND_SPAN_TREE_H

#include <ackline/base.h>

ackline_status akl_span_tree_attach(ackline_engine *engine);

#endif
