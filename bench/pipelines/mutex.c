/*
 * The mutex queue at its best: writers append to one array, and the reader swaps it for an empty
 * one, so it takes the lock once for all that is waiting and copies nothing. When blocking, it is
 * the condition-variable pipeline, and signals only a thread that is asleep.
 */
#include "bench/pipelines/peer.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#define ARRAY_CAPACITY (PEER_CAPACITY / 2)

typedef struct swap_queue {
    alignas(BENCH_APART) pthread_mutex_t lock;
    void *filling;
    size_t count;
    bool blocks, reader_asleep, writers_asleep;
    void *reading;
    pthread_cond_t not_empty, not_full;
} swap_queue;

typedef struct mutex_queues {
    swap_queue records, receipts;
} mutex_queues;

/* Lock the queue, and return how many of `wanted` fit. */
static inline size_t begin_append(swap_queue *queue, size_t wanted)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->count == ARRAY_CAPACITY && queue->blocks) {
        queue->writers_asleep = true;
        pthread_cond_wait(&queue->not_full, &queue->lock);
    }
    size_t room = ARRAY_CAPACITY - queue->count;
    return wanted < room ? wanted : room;
}

static inline size_t end_append(swap_queue *queue, size_t appended)
{
    queue->count += appended;
    bool wake = queue->reader_asleep;
    queue->reader_asleep = false;
    pthread_mutex_unlock(&queue->lock);
    if (wake)
        pthread_cond_signal(&queue->not_empty);
    return appended;
}

/* Leaves what it took in `reading`. */
static size_t swap(swap_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->count == 0 && queue->blocks) {
        queue->reader_asleep = true;
        pthread_cond_wait(&queue->not_empty, &queue->lock);
    }
    void *filled = queue->filling;
    size_t count = queue->count;
    bool wake = queue->writers_asleep;
    queue->filling = queue->reading;
    queue->reading = filled;
    queue->count = 0;
    queue->writers_asleep = false;
    pthread_mutex_unlock(&queue->lock);
    if (wake)
        pthread_cond_broadcast(&queue->not_full);
    return count;
}

static size_t offer(void *queues, size_t sender, const ackline_message *messages, size_t count)
{
    (void)sender;
    swap_queue *queue = &((mutex_queues *)queues)->records;
    size_t fitting = begin_append(queue, count);
    peer_record *slots = (peer_record *)queue->filling + queue->count;
    for (size_t i = 0; i < fitting; i++)
        peer_fill(&slots[i], &messages[i]);
    return end_append(queue, fitting);
}

static size_t take_records(void *queues, const peer_record **taken)
{
    swap_queue *queue = &((mutex_queues *)queues)->records;
    size_t count = swap(queue);
    *taken = queue->reading;
    return count;
}

static size_t offer_receipts(void *queues, const peer_record *records, size_t count)
{
    swap_queue *queue = &((mutex_queues *)queues)->receipts;
    size_t fitting = begin_append(queue, count);
    peer_receipt *slots = (peer_receipt *)queue->filling + queue->count;
    for (size_t i = 0; i < fitting; i++)
        slots[i] = records[i].receipt;
    return end_append(queue, fitting);
}

static size_t take_receipts(void *queues, const peer_receipt **taken)
{
    swap_queue *queue = &((mutex_queues *)queues)->receipts;
    size_t count = swap(queue);
    *taken = queue->reading;
    return count;
}

static void init_queue(swap_queue *queue, size_t item_size, pipeline_waiting waiting)
{
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->not_empty, NULL);
    pthread_cond_init(&queue->not_full, NULL);
    queue->filling = bench_allocate(ARRAY_CAPACITY * item_size);
    queue->reading = bench_allocate(ARRAY_CAPACITY * item_size);
    queue->blocks = waiting == PIPELINE_BLOCK;
}

static void release_queue(swap_queue *queue)
{
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->not_empty);
    pthread_cond_destroy(&queue->not_full);
    free(queue->filling);
    free(queue->reading);
}

static void destroy(void *queues)
{
    release_queue(&((mutex_queues *)queues)->records);
    release_queue(&((mutex_queues *)queues)->receipts);
    free(queues);
}

static pipeline *open_queues(const pipeline_setup *setup)
{
    static const peer_queues calls = {offer, take_records, offer_receipts, take_receipts, destroy};
    mutex_queues *queues = bench_allocate(sizeof *queues);
    init_queue(&queues->records, sizeof(peer_record), setup->waiting);
    init_queue(&queues->receipts, sizeof(peer_receipt), setup->waiting);
    return peer_open(setup, &calls, queues);
}

const pipeline_kind pipeline_mutex = {"mutex", true, open_queues, NULL, false};
