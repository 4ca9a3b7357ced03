#include "ring/ring.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define POSITION_WRAP (AKL_TAIL_POSITION_MASK + 1)

typedef struct test_record {
    akl_stamp stamp;
    uint64_t lines, writer, number;
} test_record;

static akl_ring ring;
static uint64_t head;

static void make_ring(uint32_t capacity, uint64_t first_position)
{
    free(ring.lines);
    akl_ring_init(&ring, aligned_alloc(AKL_LINE, akl_ring_memory_size(capacity, capacity)),
                  capacity, capacity, first_position);
    head = first_position;
}

static void open_ring(uint32_t capacity, uint64_t first_position)
{
    make_ring(capacity, first_position);
    akl_ring_open_gate(&ring);
}

static void free_ring(void)
{
    free(ring.lines);
}

TestSuite(ring, .fini = free_ring, .timeout = 120);

static uint64_t claim(uint32_t lines)
{
    akl_claim claimed;
    cr_assert_eq(akl_ring_claim(&ring, lines, 1, &claimed), AKL_CLAIMED);
    return claimed.position;
}

/* The worst payload: each line begins with the mark that it will need on the next lap. */
static uint64_t forged_stamp(uint64_t position, uint64_t line)
{
    return line << 8 | akl_ring_mark(&ring, position + line + ring.mask + 1);
}

static void commit(uint64_t position, uint32_t lines, uint64_t writer, uint64_t number)
{
    test_record *record = akl_ring_at(&ring, position);

    record->lines = lines;
    record->writer = writer;
    record->number = number;
    for (uint32_t i = 1; i < lines; i++)
        ((uint64_t *)record)[i * AKL_LINE / 8] = forged_stamp(position, i);
    akl_ring_commit(record, akl_ring_mark(&ring, position));
}

static bool pop(uint64_t *writer, uint64_t *number)
{
    test_record *record = akl_ring_peek(&ring, head);

    if (!record)
        return false;
    for (uint32_t i = 1; i < record->lines; i++)
        if (((uint64_t *)record)[i * AKL_LINE / 8] != forged_stamp(head, i))
            cr_assert_fail("line %u of the record at %ju is damaged", i, (uintmax_t)head);
    *writer = record->writer;
    *number = record->number;
    const uint32_t lines = (uint32_t)record->lines;
    akl_ring_scrub(&ring, akl_ring_at(&ring, head), lines);
    head += lines;
    akl_ring_release(&ring, head, 1);
    return true;
}

static uint64_t pop_number(void)
{
    uint64_t writer, number = 0;
    cr_assert(pop(&writer, &number));
    return number;
}

Test(ring, a_paused_writer_holds_up_the_reader_and_no_other_writer)
{
    open_ring(8, 0);
    const uint64_t paused = claim(2);
    commit(claim(1), 1, 0, 22);
    commit(claim(3), 3, 0, 33);
    cr_assert_null(akl_ring_peek(&ring, head));

    commit(paused, 2, 0, 11);
    cr_assert_eq(pop_number(), 11);
    cr_assert_eq(pop_number(), 22);
    cr_assert_eq(pop_number(), 33);
    cr_assert_null(akl_ring_peek(&ring, head));
}

Test(ring, a_full_ring_says_how_much_room_there_is_and_keeps_nothing)
{
    akl_claim claimed;

    open_ring(8, 0);
    commit(claim(5), 5, 0, 1);
    cr_assert_eq(akl_ring_claim(&ring, 4, 1, &claimed), AKL_CLAIM_FULL);
    cr_assert_eq(claimed.room, 3);
    cr_assert_eq(akl_ring_claimed_position(&ring), 5);
    cr_assert_eq(akl_ring_claimed_records(&ring), 1);
}

Test(ring, a_record_as_large_as_the_ring_fits_at_every_offset)
{
    open_ring(8, 0);
    for (uint64_t offset = 0; offset < 16; offset++) {
        commit(claim(8), 8, 0, offset);
        cr_assert_eq(pop_number(), offset);
        commit(claim(1), 1, 0, 0);
        pop_number();
    }
}

Test(ring, a_payload_cannot_pass_for_a_commit)
{
    open_ring(4, 0);
    commit(claim(4), 4, 0, 1);
    pop_number();
    commit(claim(1), 1, 0, 2);
    pop_number();
    cr_assert_null(akl_ring_peek(&ring, head));
}

Test(ring, claims_are_refused_before_the_gate_opens_and_after_close)
{
    akl_claim claimed;

    make_ring(8, 0);
    cr_assert_eq(akl_ring_claim(&ring, 1, 1, &claimed), AKL_CLAIM_GATED);
    akl_ring_open_gate(&ring);
    const uint64_t before_close = claim(1);
    akl_ring_close(&ring);
    cr_assert_eq(akl_ring_claim(&ring, 1, 1, &claimed), AKL_CLAIM_CLOSED);

    cr_assert_eq(akl_ring_claimed_position(&ring), 1);
    commit(before_close, 1, 0, 7);
    cr_assert_eq(pop_number(), 7);
}

Test(ring, only_the_first_claim_after_a_sleep_must_wake_the_reader)
{
    akl_claim first, second;

    open_ring(8, 0);
    cr_assert(akl_ring_begin_sleep(&ring, head));
    akl_ring_claim(&ring, 1, 1, &first);
    akl_ring_claim(&ring, 1, 1, &second);
    cr_assert(first.must_wake);
    cr_assert_not(second.must_wake);
    cr_assert_not(akl_ring_begin_sleep(&ring, head), "it would sleep through those commits");
}

Test(ring, the_count_of_records_runs_past_the_bits_that_the_tail_has_for_it)
{
    const uint32_t batch = 1u << 20;
    akl_claim claimed;

    open_ring(4, 0);
    for (uint64_t total = batch; total < 100 * (uint64_t)batch; total += batch) {
        cr_assert_eq(akl_ring_claim(&ring, 1, batch, &claimed), AKL_CLAIMED);
        cr_assert_eq(claimed.position, head);
        cr_assert_eq(akl_ring_claimed_records(&ring), total);
        akl_ring_release(&ring, ++head, batch);
    }
}

typedef struct model_record {
    uint64_t position;
    uint32_t lines;
    bool is_committed;
} model_record;

static void check_against_model(unsigned seed, uint32_t capacity, uint64_t start)
{
    enum {
        STEPS = 3000
    };
    static model_record model[STEPS];
    unsigned short state[3] = {(unsigned short)seed};
    size_t first = 0, end = 0;
    uint64_t tail = start, writer, number;
    bool agrees = true;

    open_ring(capacity, start);
    for (int step = 0; step < STEPS && agrees; step++) {
        const unsigned choice = (unsigned)nrand48(state), size = (unsigned)nrand48(state);
        if (choice % 4 == 0) {
            const uint32_t lines = 1 + size % (choice % 64 ? (capacity + 3) / 4 : capacity);
            const bool fits = tail + lines - head <= capacity;
            akl_claim claimed;
            agrees = akl_ring_claim(&ring, lines, 1, &claimed) ==
                         (fits ? AKL_CLAIMED : AKL_CLAIM_FULL) &&
                     (!fits || claimed.position == tail);
            if (fits) {
                model[end++] = (model_record){tail, lines, false};
                tail += lines;
            }
        } else if (choice % 4 == 1) {
            const bool is_ready = first < end && model[first].is_committed;
            agrees = pop(&writer, &number) == is_ready && (!is_ready || number == first++);
        } else if (first < end) {
            const size_t index = first + size % (end - first);
            if (!model[index].is_committed)
                commit(model[index].position, model[index].lines, 0, index);
            model[index].is_committed = true;
        }
        agrees = agrees && akl_ring_claimed_position(&ring) == tail &&
                 akl_ring_claimed_records(&ring) == end;
    }
    cr_assert(agrees, "seed %u, capacity %u, start %ju", seed, capacity, (uintmax_t)start);
    cr_assert_gt(head - start, 2 * (uint64_t)capacity, "seed %u never wrapped", seed);
}

Test(ring, it_agrees_with_a_simple_model_across_sizes_and_counter_overflow)
{
    const uint64_t starts[] = {0, POSITION_WRAP - 7, 5 * POSITION_WRAP - 100,
                               (UINT64_C(1) << 56) - 50};

    for (unsigned seed = 1; seed <= 200; seed++)
        check_against_model(seed, 1u << seed % 7, starts[seed % 4]);
}

enum {
    WRITERS = 8,
    RECORDS_EACH = 20000
};

static void *write_records(void *argument)
{
    const uint64_t writer = *(const uint64_t *)argument;

    for (uint64_t number = 0; number < RECORDS_EACH; number++) {
        const uint32_t lines = (uint32_t)(1 + (number + writer) % 5);
        akl_claim claimed;
        while (akl_ring_claim(&ring, lines, 1, &claimed) != AKL_CLAIMED)
            sched_yield();
        commit(claimed.position, lines, writer, number);
    }
    return NULL;
}

Test(ring, racing_writers_lose_nothing_and_keep_their_order)
{
    pthread_t threads[WRITERS];
    uint64_t names[WRITERS], expected[WRITERS] = {0}, writer, number;

    open_ring(4096, POSITION_WRAP - 100000);
    for (uint64_t i = 0; i < WRITERS; i++) {
        names[i] = i;
        cr_assert_eq(pthread_create(&threads[i], NULL, write_records, &names[i]), 0);
    }
    for (int left = WRITERS * RECORDS_EACH; left; left--) {
        while (!pop(&writer, &number))
            sched_yield();
        if (number != expected[writer]++)
            cr_assert_fail("writer %ju's record %ju is out of order", writer, number);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(akl_ring_claimed_position(&ring), head);
}
