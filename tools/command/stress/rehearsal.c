/* One engine lives through the whole run, while faults come and go on the plan's schedule. */
#include "command/command.h"
#include "command/console.h"
#include "command/pace.h"
#include "command/signals.h"
#include "command/stress/audit.h"
#include "command/stress/modes.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct rehearsal {
    uint64_t start_ns;
    /* Relaxed: they guard no other data. */
    atomic_bool is_over;
    _Atomic ackline_status refusal;
    pthread_mutex_t lock; /* guards the timeline; recursive, as reading a state may change it */
    akl_timeline *timeline;
} rehearsal;

/* Two calls may overlap and so come in the wrong order: the breaker has the last word. */
static void on_circuit(akl_audit *audit, ackline_bytes topic, uint32_t index, ackline_circuit state)
{
    rehearsal *self = audit->user;
    pthread_mutex_lock(&self->lock);
    akl_timeline_note(self->timeline, index, state, akl_monotonic_ns() - self->start_ns);
    state = ackline_breaker_state(ackline_producer_breaker(audit->producer), topic);
    akl_timeline_note(self->timeline, index, state, akl_monotonic_ns() - self->start_ns);
    pthread_mutex_unlock(&self->lock);
}

static void stop_for(rehearsal *self, ackline_status refusal)
{
    if (refusal != ACKLINE_CLOSED && refusal != ACKLINE_TIMEOUT &&
        atomic_exchange_explicit(&self->refusal, refusal, memory_order_relaxed) == ACKLINE_OK)
        akl_succeeded(refusal);
    atomic_store_explicit(&self->is_over, true, memory_order_relaxed);
}

static void *run_sender(void *user)
{
    akl_audit_sender *me = user;
    const akl_stress_plan *plan = me->audit->plan;
    rehearsal *self = me->audit->user;

    akl_pace_begin();
    for (uint64_t number = me->index;; number += plan->threads) {
        const uint64_t due_ns = plan->rate ? akl_pace_due_ns(number, plan->rate) : 0;
        if (!akl_pace_sleep(self->start_ns + due_ns, &self->is_over))
            return NULL;
        const uint64_t now_ns = akl_monotonic_ns() - self->start_ns;
        if (now_ns >= plan->duration_ns)
            return NULL;
        const uint32_t topic = akl_pick(me->random, plan->topics);
        const bool fails = erand48(me->random) < plan->fail_rate ||
                           (topic < plan->faults.topics && akl_fault_is_on(&plan->faults, now_ns));
        const ackline_status status = akl_audit_send(me, "stress", topic, fails);
        if (status != ACKLINE_OK && status != ACKLINE_TRIPPED)
            stop_for(self, status);
    }
}

static void await_end(rehearsal *self, akl_audit *audit)
{
    const uint64_t end_ns = self->start_ns + audit->plan->duration_ns;
    uint64_t seen[AKL_STRESS_FIGURE_COUNT] = {0};
    while (!akl_stress_breaches(seen) && !akl_stop_is_requested() && !akl_deadline_passed(end_ns) &&
           akl_pace_sleep(akl_least(end_ns, akl_deadline_after(AKL_PROGRESS_MS * AKL_NS_PER_MS)),
                          &self->is_over)) {
        for (akl_stress_figure figure = 0; figure < AKL_STRESS_FIGURE_COUNT; figure++)
            seen[figure] = akl_audit_read(audit, figure);
        if (akl_progress_is_due())
            akl_progress("%" PRIu64 " acked, %" PRIu64 " failed", seen[AKL_STRESS_ACKED],
                         seen[AKL_STRESS_FAILED]);
    }
}

int akl_stress_rehearse(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT],
                        akl_timeline *timeline)
{
    rehearsal self = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .timeline = timeline};
    akl_audit *audit = akl_audit_create(plan, figures[AKL_STRESS_ROUNDS]++);
    audit->on_circuit = on_circuit;
    audit->user = &self;

    int status = akl_exit_status(akl_audit_open(audit, &plan->producer));
    if (status == AKL_EXIT_OK)
        status = akl_exit_status(ackline_engine_start(audit->engine));
    self.start_ns = akl_monotonic_ns();
    if (status == AKL_EXIT_OK && !akl_audit_start(audit, run_sender))
        status = AKL_EXIT_FAILED;
    if (status == AKL_EXIT_OK)
        await_end(&self, audit);
    atomic_store_explicit(&self.is_over, true, memory_order_relaxed);
    akl_audit_finish(audit, figures);
    akl_timeline_end(timeline, akl_monotonic_ns() - self.start_ns);
    pthread_mutex_destroy(&self.lock);

    const ackline_status refusal = atomic_load_explicit(&self.refusal, memory_order_relaxed);
    return status == AKL_EXIT_OK ? akl_exit_status_of(refusal) : status;
}
