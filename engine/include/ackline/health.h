/* Whether a producer can reach its broker. */
#ifndef ACKLINE_HEALTH_H
#define ACKLINE_HEALTH_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

typedef enum ackline_health_state {
    ACKLINE_HEALTH_CONNECTING = 1, /* a first attempt, or a reconnection that has just begun */
    ACKLINE_HEALTH_READY,
    ACKLINE_HEALTH_BLOCKED, /* connected, but the broker has asked it to wait */
    ACKLINE_HEALTH_DOWN,    /* every broker has been failing for about a second */
} ackline_health_state;

/** A lower-case word. Never NULL. */
ACKLINE_API const char *ackline_health_text(ackline_health_state state);

typedef struct ackline_health {
    uint32_t struct_size;
    ackline_health_state state;
    uint64_t since_unix_ns; /* when it entered this state */
    char reason[256];       /* the latest; may be empty */
} ackline_health;

#define ACKLINE_HEALTH(...) ACKLINE_INIT(ackline_health, __VA_ARGS__)

/** One with no connection to report on is ready, and one that has closed is down. Any thread. */
ACKLINE_API ackline_status ackline_producer_health(ackline_producer *producer,
                                                   ackline_health *health);

ACKLINE_END_DECLS

#endif
