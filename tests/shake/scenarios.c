/* Small races through the public interface. The stage checks what holds of every message. */
#include "tests/shake/scenarios.h"

#include <poll.h>

#include "tests/shake/stage.h"

#define FOREVER ACKLINE_FOREVER

/* Up to about 20 microseconds, so that a part meets the others both busy and parked. */
static void dawdle(void)
{
    shake_sleep(shake_random(UINT64_C(10) << shake_random(12)));
}

static ackline_status send_to(ackline_producer *producer)
{
    stage_entry *entry = stage_compose(producer);
    return stage_note(entry, ackline_send(producer, &entry->message));
}

static ackline_status send_waiting_to(ackline_producer *producer)
{
    stage_entry *entry = stage_compose(producer);
    return stage_note(entry, ackline_send_wait(producer, &entry->message, FOREVER));
}

static ackline_producer_stats read_stats(void)
{
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    SHAKE_CHECK(!ackline_producer_read_stats(stage.producer, &stats));
    return stats;
}

static void send_three(void)
{
    for (int i = 0; i < 3; i++) {
        dawdle();
        SHAKE_CHECK(!send_waiting_to(stage.producer));
    }
}

static void end_once_confirmed(void)
{
    stage_await_confirmations();
    stage_end();
}

static void send_first(void)
{
    SHAKE_CHECK(!send_to(stage.producer));
}

static void add_producer_and_send(void)
{
    SHAKE_CHECK(!send_to(stage_add_producer()));
}

static void first_sends(void)
{
    stage_begin();
    stage.producer_options.ring_bytes = 4096;
    stage_open();
    STAGE_RACE(send_first, send_first, send_first, add_producer_and_send);
    end_once_confirmed();
}

static void send_batch(void)
{
    stage_entry *entries[4];
    ackline_message messages[4];
    size_t accepted;

    dawdle();
    for (size_t i = 0; i < 4; i++)
        messages[i] = (entries[i] = stage_compose(stage.producer))->message;
    const ackline_status status = ackline_send_batch(stage.producer, messages, 4, &accepted);
    SHAKE_CHECK(status == (accepted == 4 ? ACKLINE_OK : ACKLINE_FULL));
    for (size_t i = 0; i < 4; i++)
        stage_note(entries[i], i < accepted ? ACKLINE_OK : status);
}

static void full_ring(void)
{
    stage_begin();
    stage.producer_options.ring_bytes = 512;
    stage_open();
    STAGE_RACE(send_three, send_three, send_three, send_batch);
    end_once_confirmed();
}

static bool was_told_of_room(const void *calls_before)
{
    return stage.writable_calls != *(const uint64_t *)calls_before;
}

static void send_three_when_writable(void)
{
    for (int sent = 0; sent < 3 && stage.entry_count < STAGE_MAX_MESSAGES;) {
        const uint64_t calls_before = stage.writable_calls;
        const ackline_status status = send_to(stage.producer);
        SHAKE_CHECK(status == ACKLINE_OK || status == ACKLINE_FULL);
        if (status == ACKLINE_OK)
            sent++;
        else
            shake_wait("on_writable", was_told_of_room, &calls_before, SHAKE_NEVER);
    }
}

static void writable(void)
{
    stage_begin();
    stage.producer_options.ring_bytes = 512;
    stage_open();
    STAGE_RACE(send_three_when_writable, send_three_when_writable, send_three_when_writable);
    end_once_confirmed();
}

static void one_in_flight(void)
{
    stage_begin();
    stage.producer_options.max_in_flight = 1;
    stage_open();
    STAGE_RACE(send_three, send_three);
    end_once_confirmed();
}

static bool all_are_confirming(const void *unused)
{
    (void)unused;
    for (uint32_t i = 0; i < stage.engine_options.confirm_threads; i++)
        if (!stage.entries[i].confirming)
            return false;
    return true;
}

static void await_other_callbacks(stage_entry *entry)
{
    shake_wait("the other callbacks", all_are_confirming, entry, SHAKE_NEVER);
}

/* As many callbacks as workers wait for each other, so every worker has to be woken. */
static void blocked_callbacks(void)
{
    stage_begin();
    stage.engine_options.confirm_threads = 3;
    stage.producer_options.max_in_flight = 3;
    stage.while_confirming = await_other_callbacks;
    stage_open();
    ackline_producer *other = stage_add_producer();
    SHAKE_CHECK(!ackline_engine_start(stage.engine));
    for (int i = 0; i < 3; i++) {
        dawdle();
        SHAKE_CHECK(!send_waiting_to(shake_one_in(3) ? other : stage.producer));
    }
    end_once_confirmed();
}

static void flush_twice(void)
{
    for (int i = 0; i < 2; i++) {
        dawdle();
        const uint64_t began = stage_moment();
        SHAKE_CHECK(!ackline_engine_flush(stage.engine, FOREVER));
        SHAKE_CHECK(stage_has_confirmed_all_before(began));
    }
}

static void flush(void)
{
    stage_begin();
    stage_open();
    STAGE_RACE(send_three, send_three, flush_twice, flush_twice);
    end_once_confirmed();
}

#define WAVE 18

static struct {
    const stage_entry *first, *blocker;
    bool is_flushed;
} wave;

static bool wave_is_offered(const void *unused)
{
    (void)unused;
    return wave.first[WAVE - 1].offered;
}

static bool rest_of_wave_is_over(const void *unused)
{
    (void)unused;
    for (int i = 0; i < WAVE && stage.engine_options.confirm_threads > 1; i++)
        if (&wave.first[i] != wave.blocker && !wave.first[i].confirmed)
            return false;
    return wave.is_flushed;
}

static void block_in_mid_wave(stage_entry *entry)
{
    if (entry == wave.blocker)
        shake_wait("the rest of the wave", rest_of_wave_is_over, NULL, SHAKE_NEVER);
}

static void *flush_start_of_wave(void *unused)
{
    const uint64_t began = stage_moment();

    SHAKE_CHECK(!ackline_engine_flush(stage.engine, FOREVER));
    SHAKE_CHECK(stage_has_confirmed_all_before(began));
    wave.is_flushed = true;
    return unused;
}

/* The broker answers a wave all at once, and a flush waits for its first few. */
static void send_wave(bool is_shaken)
{
    const uint64_t flushed = 1 + shake_random(3);

    shake_set_calm(true);
    stage.broker_is_silent = true;
    wave.first = &stage.entries[stage.entry_count];
    wave.blocker = is_shaken ? wave.first + SHAKE_PICK(flushed, flushed, 9, WAVE) : NULL;
    wave.is_flushed = false;
    unsigned flusher = 0;
    for (uint64_t i = 0; i < WAVE; i++) {
        if (is_shaken && i == flushed) {
            flusher = shake_spawn(flush_start_of_wave, NULL);
            shake_sleep(20000);
        }
        SHAKE_CHECK(!send_waiting_to(stage.producer));
    }
    shake_wait("the wave's last offer", wave_is_offered, NULL, SHAKE_NEVER);

    shake_set_calm(!is_shaken);
    stage.broker_is_silent = false;
    ackline_transport_wake(stage.producer);
    stage_await_confirmations();
    if (is_shaken)
        shake_join(flusher);
}

/* Workers share a long queue, and one blocks in the middle of it. */
static void waves(void)
{
    stage_begin();
    stage.producer_options.max_in_flight = 32;
    stage.transport.poll = stage_poll_broker;
    stage.failure_odds = 0;
    stage.broker_is_prompt = true;
    stage.while_confirming = block_in_mid_wave;
    stage_open();
    for (int i = 0; i < 3; i++)
        send_wave(i > 0);
    stage_end();
}

static void send_until_closed(void)
{
    for (int i = 0; i < 3; i++) {
        dawdle();
        const ackline_status status = send_waiting_to(stage.producer);
        SHAKE_CHECK(status == ACKLINE_OK || status == ACKLINE_CLOSED);
    }
}

/* Also of the sends that have yet to return, if they turn out to be accepted. */
static void check_nothing_is_confirmed_later(void)
{
    const uint64_t closed = stage_moment();

    SHAKE_CHECK(send_to(stage.producer) == ACKLINE_CLOSED);
    shake_sleep(1000000);
    for (size_t i = 0; i < stage.entry_count; i++)
        SHAKE_CHECK(stage.entries[i].confirmed < closed &&
                    (stage.entries[i].confirmed || !stage.entries[i].accepted));
}

static void close_either_way(void)
{
    dawdle();
    SHAKE_CHECK(shake_one_in(2) ? !ackline_engine_close(stage.engine, FOREVER)
                                : !ackline_producer_close(stage.producer, FOREVER));
    check_nothing_is_confirmed_later();
}

static void close_against_senders(void)
{
    stage_begin();
    stage_open();
    STAGE_RACE(send_until_closed, send_until_closed, close_either_way, close_either_way);
    stage_end();
}

static void close_in_haste(void)
{
    dawdle();
    if (ackline_engine_close(stage.engine, shake_random(5000)) != ACKLINE_OK)
        SHAKE_CHECK(!ackline_engine_close(stage.engine, FOREVER));
    check_nothing_is_confirmed_later();
}

static void close_deadline(void)
{
    stage_begin();
    stage.broker_is_silent = shake_one_in(2);
    stage_open();
    STAGE_RACE(send_until_closed, send_until_closed, close_in_haste);
    stage_end();
}

static void inline_sends(void)
{
    stage_begin();
    stage.transport.flags = ACKLINE_TRANSPORT_INLINE;
    stage.transport.poll = NULL;
    stage_open();
    STAGE_RACE(send_until_closed, send_until_closed, flush_twice, close_either_way);
    stage_end();
}

static void run_event_loop(void)
{
    struct pollfd watched = {.fd = ackline_engine_fd(stage.engine), .events = POLLIN};

    do
        poll(&watched, 1, -1);
    while (ackline_engine_poll(stage.engine, SHAKE_PICK(0, 1), NULL) == ACKLINE_OK);
    check_nothing_is_confirmed_later();
}

static void send_then_begin_close(void)
{
    send_three();
    if (shake_one_in(2))
        stage_await_confirmations();
    SHAKE_CHECK(!ackline_engine_close_begin(stage.engine, FOREVER));
}

static void poll_mode(void)
{
    stage_begin();
    stage.engine_options.flags = ACKLINE_ENGINE_POLL;
    stage_open();
    STAGE_RACE(run_event_loop, send_then_begin_close, send_until_closed,
               shake_one_in(2) ? flush_twice : dawdle);
    stage_end();
}

/* With no loop, each call that waits has to serve the confirmations itself. */
static void poll_mode_without_loop(void)
{
    stage_begin();
    stage.engine_options.flags = ACKLINE_ENGINE_POLL;
    stage_open();
    STAGE_RACE(send_until_closed, send_until_closed, flush_twice, close_either_way);
    stage_end();
}

static void use_passing_producers(void)
{
    for (int i = 0; i < 2; i++) {
        ackline_producer *producer = stage_add_producer();
        const stage_entry *first = &stage.entries[stage.entry_count];
        SHAKE_CHECK(!send_waiting_to(producer) && !send_waiting_to(producer));
        dawdle();
        ackline_producer_destroy(producer);
        for (const stage_entry *entry = first; entry < stage.entries + stage.entry_count; entry++)
            SHAKE_CHECK(entry->producer != producer || entry->confirmed);
    }
}

static void destroy_producers(void)
{
    stage_begin();
    stage.engine_options.flags = shake_one_in(4) ? ACKLINE_ENGINE_POLL : 0;
    stage_open();
    STAGE_RACE(use_passing_producers, use_passing_producers, flush_twice);
    stage_end();
}

static void trip_three_topics(void)
{
    static const char *const topics[] = {STAGE_TOPIC, "second", "third"};
    ackline_breaker *breaker = ackline_producer_breaker(stage.producer);

    for (int i = 0; i < 3; i++) {
        dawdle();
        ackline_breaker_trip(breaker, ackline_text(topics[shake_random(3)]));
        ackline_breaker_state(breaker, ackline_text(topics[shake_random(3)]));
        if (shake_one_in(3))
            ackline_breaker_reset(breaker, ackline_text(topics[shake_random(3)]));
    }
}

static bool count_if_not_closed(const ackline_tripped_topic *topic, void *count)
{
    *(uint32_t *)count += topic->state != ACKLINE_CIRCUIT_CLOSED;
    return true;
}

/* Three topics share a table of two, so trips also race with evictions. */
static void trips(void)
{
    /* Just short of the storm that spreads a topic's count over several words. */
    const uint64_t earlier_trips = shake_one_in(16) ? 4093 : 0;
    uint32_t not_closed = 0;

    stage_begin();
    stage.failure_odds = 2;
    stage_open();
    for (uint64_t i = 0; i < earlier_trips; i++)
        ackline_breaker_trip(ackline_producer_breaker(stage.producer), ackline_text(STAGE_TOPIC));
    STAGE_RACE(trip_three_topics, trip_three_topics, send_three);
    SHAKE_CHECK(!ackline_engine_flush(stage.engine, FOREVER));
    SHAKE_CHECK(!ackline_breaker_list(ackline_producer_breaker(stage.producer), count_if_not_closed,
                                      &not_closed));
    SHAKE_CHECK(read_stats().trips == earlier_trips + 2 * 3 + stage.failures);
    SHAKE_CHECK(read_stats().topics_not_closed == not_closed);
    stage_end();
}

static void try_to_probe(void)
{
    const ackline_status status = send_to(stage.producer);
    SHAKE_CHECK(status == ACKLINE_OK || status == ACKLINE_TRIPPED);
}

static void probes(void)
{
    stage_begin();
    stage.producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    stage.transport.poll = stage_poll_broker;
    stage_open();
    ackline_breaker *breaker = ackline_producer_breaker(stage.producer);
    ackline_breaker_trip(breaker, ackline_text(STAGE_TOPIC));

    /* The first probe fails and the second succeeds. */
    for (uint64_t round = 1; round <= 2; round++) {
        stage.broker_is_silent = true;
        shake_sleep(stage.producer_options.breaker_max_cooldown_ns);
        STAGE_RACE(try_to_probe, try_to_probe, try_to_probe);
        SHAKE_CHECK(read_stats().accepted == round);
        stage.failure_odds = round == 1;
        stage.broker_is_silent = false;
        ackline_transport_wake(stage.producer);
        stage_await_confirmations();
        SHAKE_CHECK((ackline_breaker_state(breaker, ackline_text(STAGE_TOPIC)) ==
                     ACKLINE_CIRCUIT_CLOSED) == (round == 2));
    }
    stage_end();
}

static void delay_and_maybe_cancel(void)
{
    for (int i = 0; i < 2; i++) {
        stage_entry *entry = stage_compose(stage.producer);
        const uint64_t delay_ns = SHAKE_PICK(0, 2000, 50000);
        uint64_t ticket;

        entry->is_delayed = true;
        entry->due_ns = shake_now_ns() + delay_ns;
        if (stage_note(entry, ackline_send_after(stage.producer, &entry->message, delay_ns,
                                                 &ticket)) != ACKLINE_OK)
            continue;
        dawdle();
        if (shake_one_in(2) && ackline_send_cancel(stage.producer, ticket) == ACKLINE_OK) {
            SHAKE_CHECK(!ackline_engine_flush(stage.engine, FOREVER));
            SHAKE_CHECK(entry->confirmed && entry->cause == ACKLINE_CAUSE_CANCELLED);
        } else if (!delay_ns) {
            SHAKE_CHECK(!ackline_engine_flush(stage.engine, FOREVER));
            SHAKE_CHECK(entry->confirmed);
        }
    }
}

static void delays(void)
{
    stage_begin();
    stage_open();
    STAGE_RACE(delay_and_maybe_cancel, delay_and_maybe_cancel, send_until_closed,
               shake_one_in(2) ? close_either_way : dawdle);
    end_once_confirmed();
}

static void send_two_with_deadlines(void)
{
    for (int i = 0; i < 2; i++) {
        dawdle();
        stage_entry *entry = stage_compose(stage.producer);
        entry->message.confirm_timeout_ns = SHAKE_PICK(1, 5000, 3000000);
        entry->is_delayed = shake_one_in(4);
        const ackline_status status =
            stage_note(entry, entry->is_delayed
                                  ? ackline_send_after(stage.producer, &entry->message, 2000, NULL)
                                  : ackline_send(stage.producer, &entry->message));
        SHAKE_CHECK(status == ACKLINE_OK || status == ACKLINE_FULL);
    }
}

static bool deadlines_are_kept(const void *unused)
{
    (void)unused;
    for (const stage_entry *entry = stage.entries; entry < stage.entries + stage.entry_count;
         entry++)
        if (entry->accepted && entry->message.confirm_timeout_ns && !entry->confirmed)
            return false;
    return true;
}

/* Nobody wakes the pump for a deadline, whatever holds up the message ahead of it. */
static void deadlines(void)
{
    stage_begin();
    stage.transport.poll = stage_poll_broker;
    stage.broker_is_silent = shake_one_in(2);
    stage.broker_is_busy = shake_one_in(2);
    stage_open();
    send_first();
    STAGE_RACE(send_two_with_deadlines, send_two_with_deadlines);
    shake_wait("every deadline", deadlines_are_kept, NULL, SHAKE_NEVER);
    stage.broker_is_silent = stage.broker_is_busy = false;
    ackline_transport_wake(stage.producer);
    STAGE_RACE(flush_twice);
    end_once_confirmed();
}

const shake_scenario shake_scenarios[] = {
    {"first-sends", first_sends},
    {"full-ring", full_ring},
    {"writable", writable},
    {"one-in-flight", one_in_flight},
    {"blocked-callbacks", blocked_callbacks},
    {"flush", flush},
    {"waves", waves},
    {"close", close_against_senders},
    {"close-deadline", close_deadline},
    {"inline", inline_sends},
    {"poll", poll_mode},
    {"poll-without-loop", poll_mode_without_loop},
    {"destroy", destroy_producers},
    {"trips", trips},
    {"probes", probes},
    {"delays", delays},
    {"deadlines", deadlines},
    {0},
};
