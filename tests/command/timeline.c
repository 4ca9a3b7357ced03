#include "command/stress/timeline.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* Each cell of a strip is 10 ns. */
static const akl_stress_plan outage = {
    .topics = 2, .duration_ns = 600, .faults = {1, .every_ns = 100, .length_ns = 150, .topics = 1}};
static const akl_stress_plan bursts = {
    .topics = 1,
    .duration_ns = 600,
    .faults = {UINT64_MAX, .every_ns = 203, .length_ns = 4, .topics = 1}};

Test(timeline, an_outage_comes_once_and_bursts_repeat)
{
    for (uint64_t ns = 0; ns < 600; ns++) {
        cr_expect_eq(akl_fault_is_on(&outage.faults, ns), ns >= 100 && ns < 250);
        cr_expect_eq(akl_fault_is_on(&bursts.faults, ns),
                     (ns >= 203 && ns < 207) || (ns >= 406 && ns < 410));
        cr_expect_not(akl_fault_is_on(&(akl_faults){0}, ns));
    }
}

Test(timeline, times_an_outage_from_its_start_and_its_end)
{
    akl_timeline *timeline = akl_timeline_create(&outage);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_OPEN, 125);
    akl_timeline_note(timeline, 1, ACKLINE_CIRCUIT_OPEN, 130); /* not the fault's topic */
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_HALF_OPEN, 200);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_OPEN, 201);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_HALF_OPEN, 350);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_CLOSED, 352);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_OPEN, 500); /* noise, long after */
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_CLOSED, 515);
    akl_timeline_end(timeline, 610);

    cr_expect(timeline->to_open_ns.count == 1 && timeline->to_open_ns.max == 25);
    cr_expect(timeline->to_recover_ns.count == 1 && timeline->to_recover_ns.max == 102);
    cr_expect_eq(timeline->circuits[0].openings, 2);
    cr_expect_str_eq(timeline->fault_strip,
                     "          xxxxxxxxxxxxxxx                                   ");
    cr_expect_str_eq(timeline->circuits[0].strip,
                     "............########?##############?..............##........");
    cr_expect_str_eq(timeline->circuits[1].strip,
                     ".............###############################################");
    free(timeline);
}

Test(timeline, a_burst_that_meets_an_open_circuit_opens_nothing)
{
    akl_timeline *timeline = akl_timeline_create(&bursts);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_OPEN, 208);
    akl_timeline_note(timeline, 0, ACKLINE_CIRCUIT_CLOSED, 420);
    akl_timeline_end(timeline, 435);

    cr_expect(timeline->to_open_ns.count == 1 && timeline->to_open_ns.max == 5);
    cr_expect(timeline->to_recover_ns.count == 1 && timeline->to_recover_ns.max == 10);
    cr_expect_str_eq(timeline->fault_strip, "                    x                   x   ");
    cr_expect_str_eq(timeline->circuits[0].strip, "....................#######################.");
    free(timeline);
}
