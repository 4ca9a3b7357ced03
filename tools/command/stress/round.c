/*
 * Senders push messages through a small ring. The first to reach a seeded quota sends a burst: one
 * failing message for each worker, all on one topic. Their warnings are held at a barrier, so that
 * every worker trips that topic at once. The main thread then closes the engine under the senders.
 */
#include "command/console.h"
#include "command/stress/audit.h"
#include "command/stress/modes.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define RING_BYTES ((size_t)64 * 1024)
#define COOLDOWN_NS UINT64_C(50000)
#define BURST_ID "burst"

/* The atomics are relaxed: the semaphores do the ordering. */
typedef struct stress_round {
    uint32_t quota;
    atomic_flag quota_is_met;
    sem_t may_close;
    atomic_uint burst_arrivals;
    sem_t burst_is_complete;
} stress_round;

static void meet_the_other_workers(akl_audit *audit, const char *warning)
{
    stress_round *round = audit->user;
    if (!strstr(warning, BURST_ID))
        return;
    if (atomic_fetch_add_explicit(&round->burst_arrivals, 1, memory_order_relaxed) ==
        audit->plan->workers - 1) {
        akl_audit_add(audit, AKL_STRESS_OVERLAPS, 1);
        for (uint64_t i = 1; i < audit->plan->workers; i++)
            sem_post(&round->burst_is_complete);
        return;
    }
    const struct timespec deadline = akl_timespec(akl_unix_ns() + AKL_STRESS_STALL_NS);
    if (sem_timedwait(&round->burst_is_complete, &deadline) != 0)
        akl_audit_add(audit, AKL_STRESS_STALLS, 1);
}

/* False once the engine takes no more. Only a close is a reason for that. */
static bool send_one(akl_audit_sender *self, const char *id, uint32_t topic, bool fails)
{
    const ackline_status status = akl_audit_send(self, id, topic, fails);
    if (status != ACKLINE_OK && status != ACKLINE_CLOSED && status != ACKLINE_TIMEOUT)
        akl_audit_add(self->audit, AKL_STRESS_STALLS, 1);
    return status == ACKLINE_OK;
}

static void bring_on_the_close(akl_audit_sender *self)
{
    const akl_stress_plan *plan = self->audit->plan;
    stress_round *round = self->audit->user;
    if (atomic_flag_test_and_set_explicit(&round->quota_is_met, memory_order_relaxed))
        return;
    const uint32_t topic = akl_pick(self->random, plan->topics);
    for (uint64_t i = 0; i < plan->workers && plan->fail_rate > 0; i++)
        send_one(self, BURST_ID, topic, true);
    sem_post(&round->may_close);
}

static void *run_sender(void *user)
{
    akl_audit_sender *self = user;
    const akl_stress_plan *plan = self->audit->plan;
    stress_round *round = self->audit->user;
    uint32_t number = 0;
    do {
        if (number == round->quota)
            bring_on_the_close(self);
        const uint32_t topic = akl_pick(self->random, plan->topics);
        if (!send_one(self, "stress", topic, erand48(self->random) < plan->fail_rate))
            break;
    } while (++number < self->audit->window - plan->workers);
    /* Only after a stall: otherwise the close could come in the middle of another's burst. */
    if (number < round->quota)
        sem_post(&round->may_close);
    return NULL;
}

bool akl_stress_round(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT])
{
    const uint64_t number = figures[AKL_STRESS_ROUNDS]++;
    const bool evicts = number % 2 == 1;
    /* Otherwise any failure opens a circuit, so that many cooldowns end. */
    const bool counts_acks = number % 4 >= 2;
    const uint32_t topics = (uint32_t)plan->topics;
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = RING_BYTES, .max_in_flight = 1024,
                                 .breaker_failure_percent = counts_acks ? 0 : 1,
                                 .breaker_cooldown_ns = COOLDOWN_NS,
                                 .breaker_max_cooldown_ns = 8 * COOLDOWN_NS,
                                 .breaker_max_topics = evicts ? (topics + 1) / 2 : topics);

    akl_audit *audit = akl_audit_create(plan, number);
    stress_round round = {.quota = akl_pick(audit->random, audit->window / 4),
                          .quota_is_met = ATOMIC_FLAG_INIT};
    sem_init(&round.may_close, 0, 0);
    sem_init(&round.burst_is_complete, 0, 0);
    audit->on_warning = meet_the_other_workers;
    audit->user = &round;

    /* The engine is not started first, so that the senders race for that too. */
    const bool has_run =
        akl_succeeded(akl_audit_open(audit, &options)) && akl_audit_start(audit, run_sender);
    while (audit->running > 0 && sem_wait(&round.may_close) != 0)
        continue; /* a signal */
    akl_audit_finish(audit, figures);
    sem_destroy(&round.may_close);
    sem_destroy(&round.burst_is_complete);
    return has_run;
}
