/* Reporting whether the cluster can be reached, and mending a login that it refuses. */
#ifndef AKL_KAFKA_HEALTH_H
#define AKL_KAFKA_HEALTH_H

#include "client.h"

typedef struct akl_kafka_health {
    ackline_health_state state;
    char reason[AKL_KAFKA_REASON_BYTES];
    bool is_failing; /* every broker is */
    uint64_t failing_since_ns;
    unsigned failures_at_renewal;
    uint64_t next_renewal_ns, next_reload_ns;
} akl_kafka_health;

/** For the pump. Returns how soon it must be called again, if nothing wakes the pump. */
uint64_t akl_kafka_health_update(akl_kafka_health *health, akl_kafka_client *client,
                                 uint64_t now_ns);

#endif
