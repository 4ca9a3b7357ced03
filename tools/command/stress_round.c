/*
 * Senders number their messages and push them through a small ring. The first to reach a seeded
 * quota sends a burst: one failing message for each worker, all on one topic. Their warnings are
 * held at a barrier, so that every worker trips that topic at once. The main thread then closes the
 * engine under the senders, and compares what they, the transport and the callbacks each counted.
 *
 * Unless a comment says otherwise, atomics here are relaxed counters, read after the threads end.
 */
#include "command/console.h"
#include "command/stress.h"
#include "engine/base/clock.h"

#include <ackline/ackline.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGES_PER_ROUND (1U << 18) /* shared between the senders */
#define RING_BYTES ((size_t)64 * 1024)
#define COOLDOWN_NS UINT64_C(50000)
#define TOPIC_BYTES 16
#define BURST_ID "burst"

typedef struct stress_round stress_round;

/* A message's token, and the start of its body. */
typedef struct label {
    uint64_t number : 24, sender : 16, topic : 16, fails : 1;
} label;

typedef struct body {
    label label;
    /* So many sends of this other sender had returned before this one began. */
    uint32_t witness, witnessed;
    char padding[200];
} body;

typedef struct sender {
    _Alignas(128) _Atomic uint32_t accepted;
    uint32_t index;
    stress_round *round;
    pthread_t thread;
    unsigned short random[3];
} sender;

struct stress_round {
    sender senders[AKL_STRESS_MAX_THREADS];
    const akl_stress_plan *plan;
    ackline_engine *engine;
    ackline_producer *producer;
    uint32_t capacity, quota; /* of each sender */
    bool evicts;              /* the breaker has room for only half of the topics */
    bool counts_acks; /* otherwise any failure opens a circuit, so that many cooldowns end */

    atomic_flag quota_is_met;
    sem_t may_close;
    atomic_uint burst_arrivals;
    sem_t burst_is_complete;

    uint32_t delivered[AKL_STRESS_MAX_THREADS]; /* the pump's */
    _Atomic uint64_t figures[AKL_STRESS_FIGURE_COUNT];
    atomic_uint topic_failures[AKL_STRESS_MAX_TOPICS];
    atomic_uchar confirmations[MESSAGES_PER_ROUND];
};

_Static_assert(sizeof(label) == sizeof(uint64_t), "a label is a token");

static void add(stress_round *round, akl_stress_figure figure, uint64_t amount)
{
    atomic_fetch_add_explicit(&round->figures[figure], amount, memory_order_relaxed);
}

static uint64_t read_figure(stress_round *round, akl_stress_figure figure)
{
    return atomic_load_explicit(&round->figures[figure], memory_order_relaxed);
}

static ackline_bytes name_topic(uint64_t topic, char name[TOPIC_BYTES])
{
    return (ackline_bytes){name, (size_t)snprintf(name, TOPIC_BYTES, "topic.%u", (unsigned)topic)};
}

static bool at_transport(const ackline_message *message, void *user)
{
    stress_round *round = user;
    body sent;
    memcpy(&sent, message->body.data, offsetof(body, padding));
    if (sent.label.number != round->delivered[sent.label.sender] ||
        sent.witnessed > round->delivered[sent.witness])
        add(round, AKL_STRESS_DISORDERED, 1);
    round->delivered[sent.label.sender] = sent.label.number + 1U;
    return sent.label.fails;
}

static void meet_the_other_workers(stress_round *round)
{
    if (atomic_fetch_add_explicit(&round->burst_arrivals, 1, memory_order_relaxed) ==
        AKL_STRESS_WORKERS - 1) {
        add(round, AKL_STRESS_OVERLAPS, 1);
        for (int i = 1; i < AKL_STRESS_WORKERS; i++)
            sem_post(&round->burst_is_complete);
        return;
    }
    const struct timespec deadline = akl_timespec(akl_unix_ns() + AKL_STRESS_STALL_NS);
    if (sem_timedwait(&round->burst_is_complete, &deadline) != 0)
        add(round, AKL_STRESS_STALLS, 1);
}

static void on_log(const ackline_log_entry *entry, void *user)
{
    if (entry->level != ACKLINE_LOG_WARNING) {
        akl_console_log(entry, NULL);
        add(user, AKL_STRESS_WARNINGS_OFF, 1);
        return;
    }
    add(user, AKL_STRESS_WARNINGS, 1);
    if (strstr(entry->text, BURST_ID))
        meet_the_other_workers(user);
}

static void on_circuit(ackline_producer *producer, ackline_bytes topic, ackline_circuit state,
                       void *user)
{
    (void)producer, (void)topic;
    add(user, AKL_STRESS_EXPIRIES, state == ACKLINE_CIRCUIT_HALF_OPEN);
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    stress_round *round = user;
    label sent;
    memcpy(&sent, &confirmation->token, sizeof sent);
    char name[TOPIC_BYTES];
    ackline_bytes topic = name_topic(sent.topic, name);
    if (sent.sender >= round->plan->threads || sent.number >= round->capacity ||
        confirmation->outcome != (sent.fails ? ACKLINE_FAILED : ACKLINE_ACKED) ||
        confirmation->topic.size != topic.size ||
        memcmp(confirmation->topic.data, name, topic.size) != 0) {
        add(round, AKL_STRESS_WRONG, 1);
        return;
    }
    atomic_fetch_add_explicit(&round->confirmations[sent.sender * round->capacity + sent.number], 1,
                              memory_order_relaxed);
    add(round, sent.fails ? AKL_STRESS_FAILED : AKL_STRESS_ACKED, 1);
    if (sent.fails)
        atomic_fetch_add_explicit(&round->topic_failures[sent.topic], 1, memory_order_relaxed);
}

static uint32_t pick(unsigned short random[3], uint64_t choices)
{
    return (uint32_t)(erand48(random) * (double)choices);
}

/* False once the engine takes no more. */
static bool send_one(sender *self, const char *id, uint32_t topic, bool fails)
{
    stress_round *round = self->round;
    uint32_t number = atomic_load_explicit(&self->accepted, memory_order_relaxed);
    body sent = {.label = {number & 0xffffff, (uint16_t)self->index, (uint16_t)topic, fails},
                 .witness = pick(self->random, round->plan->threads)};
    /* [send-returned] acquire: the sends counted here come before the one below. */
    sent.witnessed =
        atomic_load_explicit(&round->senders[sent.witness].accepted, memory_order_acquire);

    char name[TOPIC_BYTES];
    size_t size = offsetof(body, padding) + pick(self->random, sizeof sent.padding);
    ackline_message message = ACKLINE_MESSAGE(.id = ackline_text(id), .body = {&sent, size},
                                              .topic = name_topic(topic, name));
    memcpy(&message.token, &sent.label, sizeof message.token);
    ackline_status status = ackline_send_wait(round->producer, &message, AKL_STRESS_STALL_NS);
    if (status != ACKLINE_OK) {
        add(round, status == ACKLINE_CLOSED ? AKL_STRESS_RACED : AKL_STRESS_STALLS, 1);
        return false;
    }
    /* [send-returned] release. */
    atomic_store_explicit(&self->accepted, number + 1, memory_order_release);
    return true;
}

static void bring_on_the_close(sender *self)
{
    stress_round *round = self->round;
    if (atomic_flag_test_and_set_explicit(&round->quota_is_met, memory_order_relaxed))
        return;
    uint32_t topic = pick(self->random, round->plan->topics);
    for (int i = 0; i < AKL_STRESS_WORKERS && round->plan->fail_rate > 0; i++)
        send_one(self, BURST_ID, topic, true);
    sem_post(&round->may_close);
}

static void *run_sender(void *user)
{
    sender *self = user;
    stress_round *round = self->round;
    uint32_t number = 0;
    do {
        if (number == round->quota)
            bring_on_the_close(self);
        uint32_t topic = pick(self->random, round->plan->topics);
        if (!send_one(self, "stress", topic, erand48(self->random) < round->plan->fail_rate))
            break;
    } while (++number < round->capacity - AKL_STRESS_WORKERS);
    sem_post(&round->may_close); /* in case it stalled short of the quota */
    return NULL;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static void audit_messages(stress_round *round)
{
    for (size_t i = 0; i < round->plan->threads; i++) {
        uint32_t accepted = atomic_load_explicit(&round->senders[i].accepted, memory_order_relaxed);
        add(round, AKL_STRESS_ACCEPTED, accepted);
        add(round, AKL_STRESS_DISORDERED, round->delivered[i] != accepted);
        for (uint32_t number = 0; number < round->capacity; number++) {
            unsigned owed = number < accepted;
            unsigned seen = atomic_load_explicit(
                &round->confirmations[i * round->capacity + number], memory_order_relaxed);
            if (seen != owed)
                add(round, seen < owed ? AKL_STRESS_LOST : AKL_STRESS_REPEATED, 1);
        }
    }
}

static void audit_failures(stress_round *round)
{
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    ackline_producer_read_stats(round->producer, &stats);
    uint64_t failed = read_figure(round, AKL_STRESS_FAILED);
    add(round, AKL_STRESS_TRIPS, stats.trips);
    add(round, AKL_STRESS_TRIPS_OFF, distance(stats.trips, failed));
    add(round, AKL_STRESS_WARNINGS_OFF, distance(read_figure(round, AKL_STRESS_WARNINGS), failed));

    /* An evicted topic's own count is gone, by design. */
    for (uint64_t topic = 0; topic < round->plan->topics && !round->evicts; topic++) {
        char name[TOPIC_BYTES];
        uint64_t trips = ackline_breaker_trips(ackline_producer_breaker(round->producer),
                                               name_topic(topic, name));
        unsigned failures =
            atomic_load_explicit(&round->topic_failures[topic], memory_order_relaxed);
        add(round, AKL_STRESS_TRIPS_OFF, distance(trips, failures));
    }
}

static bool open_engine(stress_round *round)
{
    uint32_t topics = (uint32_t)round->plan->topics;
    const ackline_engine_options engine =
        ACKLINE_ENGINE_OPTIONS(.confirm_threads = AKL_STRESS_WORKERS, .on_confirm = on_confirm,
                               .on_log = on_log, .on_circuit = on_circuit, .user = round);
    const ackline_producer_options producer =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = RING_BYTES, .max_in_flight = 1024,
                                 .breaker_failure_percent = round->counts_acks ? 0 : 1,
                                 .breaker_cooldown_ns = COOLDOWN_NS,
                                 .breaker_max_cooldown_ns = 8 * COOLDOWN_NS,
                                 .breaker_max_topics = round->evicts ? (topics + 1) / 2 : topics);
    const ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.should_fail = at_transport, .user = round);
    return akl_succeeded(ackline_engine_create(&engine, &round->engine)) &&
           akl_succeeded(
               ackline_memory_producer_create(round->engine, &producer, &memory, &round->producer));
}

/* The engine is not started first, so that the senders race for that too. */
static bool race(stress_round *round, unsigned short random[3])
{
    uint32_t count = 0;
    for (; count < round->plan->threads; count++) {
        sender *next = &round->senders[count];
        next->round = round;
        next->index = count;
        for (size_t i = 0; i < 3; i++)
            next->random[i] = (unsigned short)pick(random, 1U << 16);
        if (pthread_create(&next->thread, NULL, run_sender, next) != 0)
            break;
    }
    if (count < round->plan->threads)
        akl_say("cannot start that many threads");

    while (count > 0 && sem_wait(&round->may_close) != 0)
        continue; /* a signal */
    add(round, AKL_STRESS_STALLS,
        ackline_engine_close(round->engine, AKL_STRESS_STALL_NS) != ACKLINE_OK);
    for (uint32_t i = 0; i < count; i++)
        pthread_join(round->senders[i].thread, NULL);
    return count == round->plan->threads;
}

bool akl_stress_round(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT])
{
    uint64_t number = figures[AKL_STRESS_ROUNDS]++;
    uint64_t mixed = (plan->seed * 1000003 + number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    unsigned short random[3] = {(uint16_t)(mixed >> 16), (uint16_t)(mixed >> 32),
                                (uint16_t)(mixed >> 48)};

    stress_round *round = akl_must(aligned_alloc(_Alignof(stress_round), sizeof *round));
    memset(round, 0, sizeof *round);
    round->plan = plan;
    round->capacity = MESSAGES_PER_ROUND / (uint32_t)plan->threads;
    round->quota = pick(random, round->capacity / 4);
    round->evicts = number % 2 == 1;
    round->counts_acks = number % 4 >= 2;
    sem_init(&round->may_close, 0, 0);
    sem_init(&round->burst_is_complete, 0, 0);

    bool has_run = open_engine(round) && race(round, random);
    if (has_run) {
        audit_messages(round);
        audit_failures(round);
    }
    ackline_engine_destroy(round->engine);
    for (akl_stress_figure figure = 0; figure < AKL_STRESS_FIGURE_COUNT; figure++)
        figures[figure] += read_figure(round, figure);
    sem_destroy(&round->may_close);
    sem_destroy(&round->burst_is_complete);
    free(round);
    return has_run;
}
