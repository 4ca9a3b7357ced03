#include "engine/dispatch/slots.h"

#include "engine/dispatch/engine.h"

#define SMALLEST_WINDOW 1024

bool akl_slots_init(akl_slots *slots, const ackline_engine *engine, uint32_t capacity)
{
    size_t ready = 1;
    while (ready < capacity)
        ready *= 2;

    *slots = (akl_slots){
        .capacity = capacity,
        .ready_mask = (uint32_t)ready - 1,
        .hot = akl_allocate(engine, capacity * sizeof *slots->hot, 2 * AKL_LINE),
        .occupants = akl_allocate_zeroed(engine, capacity * sizeof *slots->occupants, AKL_LINE),
        .deliveries = akl_allocate_zeroed(engine, capacity * sizeof *slots->deliveries, AKL_LINE),
        .ready = akl_allocate_zeroed(engine, ready * sizeof *slots->ready, AKL_LINE),
        .names = akl_allocate(engine, capacity * sizeof *slots->names, AKL_LINE),
        .extras = akl_allocate(engine, capacity * sizeof *slots->extras, AKL_LINE),
        .results = akl_allocate(engine, capacity * sizeof *slots->results, AKL_LINE),
        .texts = akl_allocate(engine, capacity * sizeof *slots->texts, AKL_LINE),
    };
    return slots->hot && slots->occupants && slots->deliveries && slots->ready && slots->names &&
           slots->extras && slots->results && slots->texts;
}

void akl_slots_destroy(akl_slots *slots, ackline_engine *engine)
{
    ackline_engine_release(engine, slots->hot);
    ackline_engine_release(engine, (void *)slots->occupants);
    ackline_engine_release(engine, slots->deliveries);
    ackline_engine_release(engine, (void *)slots->ready);
    ackline_engine_release(engine, slots->names);
    ackline_engine_release(engine, slots->extras);
    ackline_engine_release(engine, slots->results);
    ackline_engine_release(engine, slots->texts);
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

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

bool akl_slots_seek(const akl_slots *slots, akl_slot_cursor *cursor, uint64_t known_occupied)
{
    /* Slots are mostly freed in the order they were taken, so a search would meet all of these. */
    if (known_occupied > cursor->window / 2 && cursor->window < slots->capacity)
        cursor->next = cursor->window;

    /* Only a run of occupied slots within the widest window proves that none is free. */
    for (uint32_t run = 0, met = 0; run < slots->capacity;
         cursor->next++, cursor->passed_over++, met++) {
        /* All that this search has met counts, or a short lap could narrow the window under it,
         * again and again. */
        if (cursor->next == cursor->window)
            end_lap(cursor, slots->capacity,
                    larger(known_occupied, larger(cursor->passed_over, met)));
        if (!akl_slot_occupant(slots, cursor->next))
            return true;
        run = cursor->window == slots->capacity ? run + 1 : 0;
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

void akl_slot_set_result(const akl_slots *slots, uint32_t index,
                         const ackline_settlement *settlement)
{
    akl_result *result = &slots->results[index];

    slots->hot[index].flags |= AKL_SLOT_RESULT;
    result->outcome = (uint8_t)settlement->outcome;
    result->cause = ACKLINE_CAUSE_NONE;
    result->flags = (uint8_t)settlement->flags;
    result->transport_code = settlement->transport_code;
    result->partition = settlement->partition;
    result->offset = settlement->offset;
    if (settlement->outcome == ACKLINE_ACKED)
        return;

    const ackline_cause cause = settlement->cause ? settlement->cause : ACKLINE_CAUSE_REJECTED;
    const char *reason =
        settlement->reason && *settlement->reason ? settlement->reason : ackline_cause_text(cause);
    const size_t size = akl_cut_text(reason, AKL_MAX_REASON_BYTES);

    result->cause = (uint8_t)cause;
    memcpy(slots->texts[index].reason, reason, size);
    slots->texts[index].reason[size] = '\0';
}
