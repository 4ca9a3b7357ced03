#include "engine/dispatch/slots.h"

#define SMALLEST_WINDOW 1024

bool akl_slots_init(akl_slots *slots, const akl_environment *environment, uint32_t limit)
{
    const uint32_t capacity = limit + AKL_SPARE_SLOTS;
    size_t ready = 1;
    while (ready < capacity)
        ready *= 2;

    *slots = (akl_slots){
        .limit = limit,
        .capacity = capacity,
        .ready_mask = (uint32_t)ready - 1,
        .all = akl_allocate(environment, capacity * sizeof *slots->all, 2 * AKL_LINE),
        .occupants =
            akl_allocate_zeroed(environment, capacity * sizeof *slots->occupants, AKL_LINE),
        .offered = akl_allocate_zeroed(environment, capacity * sizeof *slots->offered, AKL_LINE),
        .ready = akl_allocate_zeroed(environment, ready * sizeof *slots->ready, AKL_LINE),
        .extras = akl_allocate(environment, capacity * sizeof *slots->extras, AKL_LINE),
        .results = akl_allocate(environment, capacity * sizeof *slots->results, AKL_LINE),
    };
    return slots->all && slots->occupants && slots->offered && slots->ready && slots->extras &&
           slots->results;
}

void akl_slots_destroy(akl_slots *slots, const akl_environment *environment)
{
    akl_release(environment, slots->all);
    akl_release(environment, (void *)slots->occupants);
    akl_release(environment, slots->offered);
    akl_release(environment, (void *)slots->ready);
    akl_release(environment, slots->extras);
    akl_release(environment, slots->results);
}

/* Runs on into a window twice as wide if `need` crowds this one, and otherwise starts again. */
static void end_lap(akl_slot_cursor *cursor, uint32_t capacity, uint64_t need)
{
    uint32_t window = cursor->window;

    if (need > window / 2)
        window *= 2;
    else if (need < window / 8)
        window /= 2;
    window = window < SMALLEST_WINDOW ? SMALLEST_WINDOW : window;
    window = window > capacity ? capacity : window;
    *cursor =
        (akl_slot_cursor){.next = window > cursor->window ? cursor->window : 0, .window = window};
}

bool akl_slots_seek(const akl_slots *slots, akl_slot_cursor *cursor, uint64_t known_occupied)
{
    /* Slots are mostly freed in the order they were taken, so a search would meet all of these. */
    if (known_occupied > cursor->window / 2 && cursor->window < slots->limit)
        cursor->next = cursor->window;

    /* Only a run of occupied slots within the widest window proves that none is free. */
    for (uint32_t run = 0, met = 0; run < slots->limit;
         cursor->next++, cursor->passed_over++, met++) {
        /* All that this search has met counts, or a short lap could narrow the window under it,
         * again and again. */
        if (cursor->next == cursor->window)
            end_lap(cursor, slots->limit,
                    akl_greatest(known_occupied, akl_greatest(cursor->passed_over, met)));
        if (!akl_slot_occupant(slots, cursor->next))
            return true;
        run = cursor->window == slots->limit ? run + 1 : 0;
    }
    return false;
}

uint32_t akl_slots_find_owed(const akl_slots *slots, uint32_t from, uint64_t position,
                             uint64_t due_ns)
{
    for (; from < slots->capacity; from++) {
        const uint64_t occupant = akl_slot_occupant(slots, from);
        if (occupant & AKL_OCCUPANT_DELAYED ? (occupant & ~AKL_OCCUPANT_DELAYED) <= due_ns
                                            : occupant && occupant <= position)
            break;
    }
    return from;
}

uint32_t akl_slots_count_occupied_approx(const akl_slots *slots)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < slots->capacity; i++)
        count += akl_slot_occupant(slots, i) != 0;
    return count;
}
