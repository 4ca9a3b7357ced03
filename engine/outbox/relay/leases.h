/*
 * One relay's partitions. A hand-over takes three steps, so that no key is ever in two hands:
 * the heartbeat marks a surplus partition DRAINING; the sweeper begins no more attempts there, and
 * marks it DRAINED once the last is recorded; the heartbeat then releases it.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_LEASES_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_LEASES_H

#include "engine/outbox/outbox.h"

typedef enum akl_lease_state {
    AKL_LEASE_HELD,
    AKL_LEASE_DRAINING,
    AKL_LEASE_DRAINED,
} akl_lease_state;

typedef struct akl_leases {
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS]; /* zero where it holds none */
    uint8_t states[ACKLINE_OUTBOX_PARTITIONS];
    uint64_t trusted_until_ns; /* by akl_lease_clock_ns; a little before they expire */
    uint64_t heartbeats;       /* that succeeded */
} akl_leases;

/* Unless the host has replaced it, a clock that no one can set, and that runs during a suspend. */
uint64_t akl_lease_clock_ns(const ackline_outbox *outbox);

uint32_t akl_leases_count(const akl_leases *leases);

#endif
