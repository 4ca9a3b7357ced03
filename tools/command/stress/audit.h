/* An engine and its senders, with every message accounted for, in memory that does not grow. */
#ifndef AKL_COMMAND_STRESS_AUDIT_H
#define AKL_COMMAND_STRESS_AUDIT_H

#include "command/stress/plan.h"

#include <pthread.h>
#include <stdatomic.h>

#define AKL_AUDIT_SLOTS (1U << 18) /* for unconfirmed messages; shared out between the senders */

typedef struct akl_audit akl_audit;

typedef struct akl_audit_sender {
    _Alignas(128) _Atomic uint32_t accepted; /* wraps */
    uint32_t index;
    uint64_t total_accepted;
    akl_audit *audit;
    pthread_t thread;
    unsigned short random[3];
} akl_audit_sender;

struct akl_audit {
    akl_audit_sender senders[AKL_STRESS_MAX_THREADS];
    const akl_stress_plan *plan;
    uint32_t window; /* each sender's share of the slots */
    unsigned short random[3];

    /* A mode may set these before it opens the engine. */
    void (*on_warning)(akl_audit *audit, const char *text); /* just before the trip */
    void (*on_circuit)(akl_audit *audit, ackline_bytes topic, uint32_t index,
                       ackline_circuit state);
    void *user;

    ackline_engine *engine;
    ackline_producer *producer;
    bool evicts; /* the breaker has no room for all of the topics */
    uint32_t running;
    uint32_t delivered[AKL_STRESS_MAX_THREADS]; /* the pump's */
    _Atomic uint64_t figures[AKL_STRESS_FIGURE_COUNT];
    struct akl_audit_topic *topics;
    _Atomic uint32_t slots[AKL_AUDIT_SLOTS];
};

/** `number` varies the plan's seed. */
akl_audit *akl_audit_create(const akl_stress_plan *plan, uint64_t number);

ackline_status akl_audit_open(akl_audit *audit, const ackline_producer_options *options);

/** Run `send` with each akl_audit_sender, on a thread of its own. False if not all started. */
bool akl_audit_start(akl_audit *audit, void *(*send)(void *sender));

/** A refusal for want of room, after a minute, counts as a stall. */
ackline_status akl_audit_send(akl_audit_sender *sender, const char *id, uint32_t topic, bool fails);

/** Any thread. */
void akl_audit_add(akl_audit *audit, akl_stress_figure figure, uint64_t amount);
uint64_t akl_audit_read(akl_audit *audit, akl_stress_figure figure);

/** Close the engine under the senders, join them, add the counts to `figures`, and free it all. */
void akl_audit_finish(akl_audit *audit, uint64_t figures[AKL_STRESS_FIGURE_COUNT]);

/** From zero to just short of `choices`. */
uint32_t akl_pick(unsigned short random[3], uint64_t choices);

#endif
