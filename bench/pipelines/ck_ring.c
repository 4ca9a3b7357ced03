/* Concurrency Kit's ring, typed so that it holds whole records, which are written in place. */
#include "bench/pipelines/peer.h"

#include <ck_ring.h>
#include <sched.h>
#include <stdalign.h>
#include <stdlib.h>

#define SPINS_BEFORE_YIELD 200

CK_RING_PROTOTYPE(record, peer_record)
CK_RING_PROTOTYPE(receipt, peer_receipt)

typedef struct ck_queues {
    alignas(BENCH_APART) ck_ring_t records;
    alignas(BENCH_APART) ck_ring_t receipts;
    peer_record record_slots[PEER_CAPACITY], taken_records[PEER_TAKE];
    peer_receipt receipt_slots[PEER_CAPACITY], taken_receipts[PEER_TAKE];
} ck_queues;

/* A commit spins until every earlier one is made, which takes seconds once senders outnumber
 * cores. Yielding until its turn has come spares the ring that. */
static inline void await_turn(const ck_ring_t *ring, unsigned ticket)
{
    for (unsigned spins = 0; ck_pr_load_uint(&ring->p_tail) != ticket; spins++) {
        if (spins < SPINS_BEFORE_YIELD)
            ck_pr_stall();
        else
            sched_yield();
    }
}

static size_t offer(void *queues, size_t sender, const ackline_message *messages, size_t count)
{
    (void)sender;
    ck_queues *self = queues;
    for (size_t i = 0; i < count; i++) {
        unsigned ticket = 0;
        peer_record *slot =
            ck_ring_enqueue_reserve_mpsc_record(&self->records, self->record_slots, &ticket);
        if (!slot)
            return i;
        peer_fill(slot, &messages[i]);
        await_turn(&self->records, ticket);
        ck_ring_enqueue_commit_mpsc(&self->records, ticket);
    }
    return count;
}

static size_t take_records(void *queues, const peer_record **taken)
{
    ck_queues *self = queues;
    size_t count = 0;
    while (count < PEER_TAKE && ck_ring_dequeue_mpsc_record(&self->records, self->record_slots,
                                                            &self->taken_records[count]))
        count++;
    *taken = self->taken_records;
    return count;
}

static size_t offer_receipts(void *queues, const peer_record *records, size_t count)
{
    ck_queues *self = queues;
    for (size_t i = 0; i < count; i++) {
        peer_receipt *slot =
            ck_ring_enqueue_reserve_spsc_receipt(&self->receipts, self->receipt_slots);
        if (!slot)
            return i;
        *slot = records[i].receipt;
        ck_ring_enqueue_commit_spsc(&self->receipts);
    }
    return count;
}

static size_t take_receipts(void *queues, const peer_receipt **taken)
{
    ck_queues *self = queues;
    size_t count = 0;
    while (count < PEER_TAKE && ck_ring_dequeue_spsc_receipt(&self->receipts, self->receipt_slots,
                                                             &self->taken_receipts[count]))
        count++;
    *taken = self->taken_receipts;
    return count;
}

static pipeline *open_queues(const pipeline_setup *setup)
{
    static const peer_queues calls = {offer, take_records, offer_receipts, take_receipts, free};
    ck_queues *queues = bench_allocate(sizeof *queues);
    ck_ring_init(&queues->records, PEER_CAPACITY);
    ck_ring_init(&queues->receipts, PEER_CAPACITY);
    return peer_open(setup, &calls, queues);
}

const pipeline_kind pipeline_ck_ring = {"ck_ring", false, open_queues, NULL, false};
