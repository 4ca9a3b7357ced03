#include "command/stress/timeline.h"

#include "command/console.h"
#include "engine/base/deadline.h"

#include <stdlib.h>
#include <string.h>

/* How many faults have begun, which is also the latest one's number. */
static uint64_t faults_begun(const akl_faults *faults, uint64_t now_ns)
{
    return faults->count ? akl_least(now_ns / faults->every_ns, faults->count) : 0;
}

bool akl_fault_is_on(const akl_faults *faults, uint64_t now_ns)
{
    const uint64_t fault = faults_begun(faults, now_ns);
    return fault && now_ns - fault * faults->every_ns < faults->length_ns;
}

akl_timeline *akl_timeline_create(const akl_stress_plan *plan)
{
    akl_timeline *timeline =
        akl_must(calloc(1, sizeof *timeline + plan->topics * sizeof *timeline->circuits));
    timeline->plan = plan;
    for (uint64_t i = 0; i < plan->topics; i++)
        memset(timeline->circuits[i].strip, AKL_STRIP_CLOSED, AKL_STRIP_CELLS);
    return timeline;
}

static uint64_t cell_of(const akl_timeline *timeline, uint64_t ns)
{
    return akl_least(ns * AKL_STRIP_CELLS / timeline->plan->duration_ns, AKL_STRIP_CELLS - 1);
}

static void draw_until(const akl_timeline *timeline, akl_circuit_history *circuit, uint64_t now_ns)
{
    if (circuit->state == ACKLINE_CIRCUIT_CLOSED)
        return;
    for (uint64_t i = cell_of(timeline, circuit->since_ns); i <= cell_of(timeline, now_ns); i++)
        if (circuit->strip[i] != AKL_STRIP_PROBED)
            circuit->strip[i] =
                circuit->state == ACKLINE_CIRCUIT_OPEN ? AKL_STRIP_OPEN : AKL_STRIP_PROBED;
}

/* Failures reach the breaker late, so a fault is blamed for an opening until twice its length. */
static void time_against_fault(akl_timeline *timeline, akl_circuit_history *circuit, bool opens,
                               uint64_t now_ns)
{
    const akl_faults *faults = &timeline->plan->faults;
    const uint64_t fault = faults_begun(faults, now_ns);
    const uint64_t start_ns = fault * faults->every_ns, end_ns = start_ns + faults->length_ns;
    if (!fault || circuit->opened_ns >= end_ns + faults->length_ns)
        return;
    if (opens && circuit->opened_for != fault) {
        circuit->opened_for = fault;
        akl_histogram_add(&timeline->to_open_ns, now_ns - start_ns);
    } else if (!opens && now_ns >= end_ns && circuit->recovered_from != fault) {
        circuit->recovered_from = fault;
        akl_histogram_add(&timeline->to_recover_ns, now_ns - end_ns);
    }
}

void akl_timeline_note(akl_timeline *timeline, uint32_t topic, ackline_circuit state,
                       uint64_t now_ns)
{
    akl_circuit_history *circuit = &timeline->circuits[topic];
    const bool was_closed = circuit->state == ACKLINE_CIRCUIT_CLOSED;
    draw_until(timeline, circuit, now_ns);
    circuit->state = state;
    circuit->since_ns = now_ns;
    if (was_closed == (state == ACKLINE_CIRCUIT_CLOSED))
        return;
    if (was_closed) {
        circuit->openings++;
        circuit->opened_ns = now_ns;
    }
    if (topic < timeline->plan->faults.topics)
        time_against_fault(timeline, circuit, was_closed, now_ns);
}

void akl_timeline_end(akl_timeline *timeline, uint64_t now_ns)
{
    const akl_stress_plan *plan = timeline->plan;
    const uint64_t cells = cell_of(timeline, now_ns) + 1;
    timeline->end_ns = now_ns;
    for (uint64_t i = 0; i < plan->topics; i++) {
        draw_until(timeline, &timeline->circuits[i], now_ns);
        timeline->circuits[i].strip[cells] = '\0';
    }
    for (uint64_t i = 0; i < cells; i++) {
        const uint64_t from_ns = i * plan->duration_ns / AKL_STRIP_CELLS;
        const uint64_t last_ns = (i + 1) * plan->duration_ns / AKL_STRIP_CELLS - 1;
        const bool has_fault =
            akl_fault_is_on(&plan->faults, from_ns) ||
            faults_begun(&plan->faults, last_ns) > faults_begun(&plan->faults, from_ns);
        timeline->fault_strip[i] = has_fault ? AKL_STRIP_FAULT : ' ';
    }
}
