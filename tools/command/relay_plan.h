/* What a relay serves: an outbox and its destinations, from options or a configuration file. */
#ifndef AKL_COMMAND_RELAY_PLAN_H
#define AKL_COMMAND_RELAY_PLAN_H

#include "command/target.h"

#include <ackline/outbox.h>

#define AKL_DEFAULT_DESTINATION "default"

/* clang-format off */
#define AKL_OUTBOX_OPTION(url)                                                                     \
    {"outbox", "URL", "the outbox: sqlite:PATH or postgresql://...", .text = (url),                 \
     .is_single = true}
/* clang-format on */

typedef struct akl_route {
    ackline_destination destination; /* without its producers */
    akl_target target;
} akl_route;

/** Zero is empty. It keeps a copy of each string that it is given. */
typedef struct akl_relay_plan {
    const char *outbox_url;
    ackline_outbox_options outbox;
    akl_target store; /* its properties only */
    akl_route *routes;
    size_t route_count;
    char **strings;
    size_t string_count;
} akl_relay_plan;

/** Set something of the outbox or of its store. */
ackline_status akl_plan_set_outbox(akl_relay_plan *plan, const char *name, const char *value);

/** For a -X where there is no producer: outbox.NAME=VALUE, added to the akl_target `store`. */
ackline_status akl_take_store_property(char *text, void *store);

ackline_status akl_plan_add_route(akl_relay_plan *plan, const char *id);

/** Give the last route another id. */
ackline_status akl_plan_rename_route(akl_relay_plan *plan, const char *id);

/** Set something of the last route. A name that is not a destination's goes to its producer. */
ackline_status akl_plan_set_route(akl_relay_plan *plan, const char *name, const char *value);

/**
 * Add the route that options describe. Its properties may include settings of the outbox, and as
 * outbox.NAME those of the store, since a producer has a `password` too.
 */
ackline_status akl_plan_add_target(akl_relay_plan *plan, const char *id, const akl_target *target);

/** Add what an INI file says. Returns an exit status, having said the line and cause of
 * an error. */
int akl_plan_read_file(akl_relay_plan *plan, const char *path);

void akl_plan_release(akl_relay_plan *plan);

#endif
