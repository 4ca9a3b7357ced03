/*
 * Senders number their messages. The transport checks the order of the numbers. A sender marks a
 * message's slot before the send, and its confirmation clears the mark: so a confirmation that
 * finds no mark is one too many, and a mark that outlasts a flush was never confirmed.
 *
 * The engine warns of a failure, trips its topic, and confirms it, all on one thread. A worker is
 * counted as inside the trip from the end of the warning to the start of the confirmation.
 *
 * Unless a comment says otherwise, atomics here are relaxed: each is a count or a mark on its own.
 */
#include "command/stress/audit.h"

#include "command/console.h"
#include "engine/base/bytes.h"
#include "engine/base/deadline.h"

#include <ackline/ackline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOPIC_BYTES 24

typedef struct akl_audit_topic {
    _Atomic uint64_t failures, inside;
} akl_audit_topic;

/* A message's token, and the start of its body. */
typedef struct label {
    uint64_t number : 32, sender : 15, topic : 16, fails : 1;
} label;

typedef struct body {
    label label;
    /* So many sends of this other sender had returned before this one began. */
    uint32_t witness, witnessed;
    char padding[200];
} body;

_Static_assert(sizeof(label) == sizeof(uint64_t), "a label is a token");

static _Thread_local akl_audit_topic *tripping;

void akl_audit_add(akl_audit *audit, akl_stress_figure figure, uint64_t amount)
{
    atomic_fetch_add_explicit(&audit->figures[figure], amount, memory_order_relaxed);
}

uint64_t akl_audit_read(akl_audit *audit, akl_stress_figure figure)
{
    return atomic_load_explicit(&audit->figures[figure], memory_order_relaxed);
}

uint32_t akl_pick(unsigned short random[3], uint64_t choices)
{
    return (uint32_t)(erand48(random) * (double)choices);
}

static ackline_bytes name_topic(uint64_t topic, char name[TOPIC_BYTES])
{
    return (ackline_bytes){
        name, (size_t)snprintf(name, TOPIC_BYTES, AKL_STRESS_TOPIC_STEM "%u", (unsigned)topic)};
}

/* The last topic that `text` names, since the producer's name comes first; or one past the end. */
static uint32_t find_topic(const akl_audit *audit, const char *text)
{
    uint64_t index = audit->plan->topics;
    while ((text = strstr(text, AKL_STRESS_TOPIC_STEM))) {
        text += strlen(AKL_STRESS_TOPIC_STEM);
        index = strtoull(text, NULL, 10);
    }
    return (uint32_t)akl_least(index, audit->plan->topics);
}

static _Atomic uint32_t *slot_of(akl_audit *audit, label sent)
{
    return &audit->slots[sent.sender * audit->window + (uint32_t)sent.number % audit->window];
}

static uint32_t mark_of(label sent)
{
    return (uint32_t)sent.number << 1 | 1;
}

static void clear_mark(akl_audit *audit, label sent)
{
    uint32_t mark = mark_of(sent);
    if (!atomic_compare_exchange_strong_explicit(slot_of(audit, sent), &mark, 0,
                                                 memory_order_relaxed, memory_order_relaxed))
        akl_audit_add(audit, AKL_STRESS_REPEATED, 1);
}

static void set_mark(akl_audit *audit, label sent)
{
    _Atomic uint32_t *slot = slot_of(audit, sent);
    if (atomic_load_explicit(slot, memory_order_relaxed) &&
        ackline_engine_flush(audit->engine, AKL_STRESS_STALL_NS) == ACKLINE_TIMEOUT)
        akl_audit_add(audit, AKL_STRESS_STALLS, 1);
    if (atomic_exchange_explicit(slot, mark_of(sent), memory_order_relaxed))
        akl_audit_add(audit, AKL_STRESS_LOST, 1);
}

static bool at_transport(const ackline_message *message, void *user)
{
    akl_audit *audit = user;
    body sent;
    memcpy(&sent, message->body.data, offsetof(body, padding));
    if (sent.label.number != audit->delivered[sent.label.sender] ||
        (int32_t)(sent.witnessed - audit->delivered[sent.witness]) > 0)
        akl_audit_add(audit, AKL_STRESS_DISORDERED, 1);
    audit->delivered[sent.label.sender] = (uint32_t)sent.label.number + 1U;
    return sent.label.fails;
}

static void enter_trip(akl_audit *audit, akl_audit_topic *topic)
{
    tripping = topic;
    const uint64_t inside = atomic_fetch_add_explicit(&topic->inside, 1, memory_order_relaxed) + 1;
    if (inside > 1)
        akl_audit_add(audit, AKL_STRESS_SHARED_TRIPS, 1);
    uint64_t most = akl_audit_read(audit, AKL_STRESS_MOST_INSIDE);
    while (inside > most && !atomic_compare_exchange_weak_explicit(
                                &audit->figures[AKL_STRESS_MOST_INSIDE], &most, inside,
                                memory_order_relaxed, memory_order_relaxed))
        continue;
}

static void leave_trip(void)
{
    if (tripping)
        atomic_fetch_sub_explicit(&tripping->inside, 1, memory_order_relaxed);
    tripping = NULL;
}

static void on_log(const ackline_log_entry *entry, void *user)
{
    akl_audit *audit = user;
    const uint32_t topic = find_topic(audit, entry->text);
    if (entry->level != ACKLINE_LOG_WARNING || topic == audit->plan->topics) {
        akl_console_log(entry, NULL);
        akl_audit_add(audit, AKL_STRESS_WARNINGS_OFF, 1);
        return;
    }
    akl_audit_add(audit, AKL_STRESS_WARNINGS, 1);
    if (audit->on_warning)
        audit->on_warning(audit, entry->text);
    enter_trip(audit, &audit->topics[topic]);
}

static void on_circuit(ackline_producer *producer, ackline_bytes topic, ackline_circuit state,
                       void *user)
{
    (void)producer;
    akl_audit *audit = user;
    akl_audit_add(audit, AKL_STRESS_EXPIRIES, state == ACKLINE_CIRCUIT_HALF_OPEN);
    char name[TOPIC_BYTES] = {0};
    memcpy(name, topic.data, akl_least(topic.size, sizeof name - 1));
    const uint32_t index = find_topic(audit, name);
    if (index == audit->plan->topics)
        akl_audit_add(audit, AKL_STRESS_CIRCUITS_OFF, 1);
    else if (audit->on_circuit)
        audit->on_circuit(audit, topic, index, state);
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    leave_trip();
    akl_audit *audit = user;
    label sent;
    memcpy(&sent, &confirmation->token, sizeof sent);
    char name[TOPIC_BYTES];
    if (sent.sender >= audit->plan->threads || sent.topic >= audit->plan->topics ||
        confirmation->outcome != (sent.fails ? ACKLINE_FAILED : ACKLINE_ACKED) ||
        !akl_bytes_equal(confirmation->topic, name_topic(sent.topic, name))) {
        akl_audit_add(audit, AKL_STRESS_WRONG, 1);
        return;
    }
    clear_mark(audit, sent);
    akl_audit_add(audit, sent.fails ? AKL_STRESS_FAILED : AKL_STRESS_ACKED, 1);
    if (sent.fails)
        atomic_fetch_add_explicit(&audit->topics[sent.topic].failures, 1, memory_order_relaxed);
}

ackline_status akl_audit_send(akl_audit_sender *sender, const char *id, uint32_t topic, bool fails)
{
    akl_audit *audit = sender->audit;
    const uint32_t number = (uint32_t)sender->total_accepted;
    body sent = {.label = {number, sender->index & 0x7fff, (uint16_t)topic, fails},
                 .witness = akl_pick(sender->random, audit->plan->threads)};
    /* [send-returned] acquire: the sends counted here come before the one below. */
    sent.witnessed =
        atomic_load_explicit(&audit->senders[sent.witness].accepted, memory_order_acquire);

    char name[TOPIC_BYTES];
    const size_t size = offsetof(body, padding) + akl_pick(sender->random, sizeof sent.padding);
    ackline_message message = ACKLINE_MESSAGE(.id = ackline_text(id), .body = {&sent, size},
                                              .topic = name_topic(topic, name));
    memcpy(&message.token, &sent.label, sizeof message.token);
    set_mark(audit, sent.label);
    const ackline_status status = ackline_send_wait(audit->producer, &message, AKL_STRESS_STALL_NS);
    if (status == ACKLINE_OK) {
        sender->total_accepted++;
        /* [send-returned] release. */
        atomic_store_explicit(&sender->accepted, number + 1, memory_order_release);
        return status;
    }
    clear_mark(audit, sent.label);
    if (status == ACKLINE_TRIPPED)
        akl_audit_add(audit, fails ? AKL_STRESS_BAD_REFUSED : AKL_STRESS_GOOD_REFUSED, 1);
    else if (status == ACKLINE_CLOSED)
        akl_audit_add(audit, AKL_STRESS_RACED, 1);
    else if (status == ACKLINE_TIMEOUT)
        akl_audit_add(audit, AKL_STRESS_STALLS, 1);
    return status;
}

akl_audit *akl_audit_create(const akl_stress_plan *plan, uint64_t number)
{
    akl_audit *audit = akl_must(aligned_alloc(_Alignof(akl_audit), sizeof *audit));
    memset(audit, 0, sizeof *audit);
    audit->plan = plan;
    audit->window = AKL_AUDIT_SLOTS / (uint32_t)plan->threads;
    audit->topics = akl_must(calloc(plan->topics, sizeof *audit->topics));
    const uint64_t mixed = (plan->seed * 1000003 + number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = 0; i < 3; i++)
        audit->random[i] = (uint16_t)(mixed >> 16 * (i + 1));
    return audit;
}

ackline_status akl_audit_open(akl_audit *audit, const ackline_producer_options *options)
{
    const ackline_engine_options engine =
        ACKLINE_ENGINE_OPTIONS(.confirm_threads = (uint32_t)audit->plan->workers,
                               .on_confirm = on_confirm, .on_log = on_log, .on_circuit = on_circuit,
                               .user = audit);
    const ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.should_fail = at_transport, .user = audit);
    audit->evicts =
        options->breaker_max_topics && options->breaker_max_topics < audit->plan->topics;
    const ackline_status status = ackline_engine_create(&engine, &audit->engine);
    return status == ACKLINE_OK
               ? ackline_memory_producer_create(audit->engine, options, &memory, &audit->producer)
               : status;
}

bool akl_audit_start(akl_audit *audit, void *(*send)(void *sender))
{
    for (; audit->running < audit->plan->threads; audit->running++) {
        akl_audit_sender *next = &audit->senders[audit->running];
        next->audit = audit;
        next->index = audit->running;
        for (size_t i = 0; i < 3; i++)
            next->random[i] = (unsigned short)akl_pick(audit->random, 1U << 16);
        if (pthread_create(&next->thread, NULL, send, next) != 0) {
            akl_say("cannot start that many threads");
            return false;
        }
    }
    return true;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static void audit_messages(akl_audit *audit)
{
    for (size_t i = 0; i < audit->running; i++) {
        const uint64_t accepted = audit->senders[i].total_accepted;
        akl_audit_add(audit, AKL_STRESS_ACCEPTED, accepted);
        akl_audit_add(audit, AKL_STRESS_DISORDERED, audit->delivered[i] != (uint32_t)accepted);
    }
    for (size_t i = 0; i < AKL_AUDIT_SLOTS; i++)
        if (atomic_load_explicit(&audit->slots[i], memory_order_relaxed))
            akl_audit_add(audit, AKL_STRESS_LOST, 1);
}

static void audit_failures(akl_audit *audit)
{
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    ackline_producer_read_stats(audit->producer, &stats);
    const uint64_t failed = akl_audit_read(audit, AKL_STRESS_FAILED);
    akl_audit_add(audit, AKL_STRESS_TRIPS, stats.trips);
    akl_audit_add(audit, AKL_STRESS_TRIPS_OFF, distance(stats.trips, failed));
    akl_audit_add(audit, AKL_STRESS_WARNINGS_OFF,
                  distance(akl_audit_read(audit, AKL_STRESS_WARNINGS), failed));

    /* An evicted topic's own count is gone, by design. */
    for (uint64_t topic = 0; topic < audit->plan->topics && !audit->evicts; topic++) {
        char name[TOPIC_BYTES];
        const uint64_t trips = ackline_breaker_trips(ackline_producer_breaker(audit->producer),
                                                     name_topic(topic, name));
        const uint64_t failures =
            atomic_load_explicit(&audit->topics[topic].failures, memory_order_relaxed);
        akl_audit_add(audit, AKL_STRESS_TRIPS_OFF, distance(trips, failures));
    }
}

void akl_audit_finish(akl_audit *audit, uint64_t figures[AKL_STRESS_FIGURE_COUNT])
{
    if (audit->producer) {
        akl_audit_add(audit, AKL_STRESS_STALLS,
                      ackline_engine_close(audit->engine, AKL_STRESS_STALL_NS) != ACKLINE_OK);
        for (uint32_t i = 0; i < audit->running; i++)
            pthread_join(audit->senders[i].thread, NULL);
        audit_messages(audit);
        audit_failures(audit);
    }
    ackline_engine_destroy(audit->engine);
    for (akl_stress_figure figure = 0; figure < AKL_STRESS_FIGURE_COUNT; figure++) {
        const uint64_t value = akl_audit_read(audit, figure);
        figures[figure] = figure == AKL_STRESS_MOST_INSIDE ? akl_greatest(figures[figure], value)
                                                           : figures[figure] + value;
    }
    free(audit->topics);
    free(audit);
}
