#include "tests/shake/stage.h"

#include <string.h>

#include "ring/ring.h"
#include "tests/shake/memory.h"

#define EACH_ENTRY(entry)                                                                          \
    for (stage_entry * (entry) = stage.entries; (entry) < stage.entries + stage.entry_count;       \
         (entry)++)

struct stage stage;
static uint64_t moments;

uint64_t stage_moment(void)
{
    return ++moments;
}

static stage_entry *entry_of(uint64_t token)
{
    SHAKE_CHECK(token < stage.entry_count);
    return &stage.entries[token];
}

static bool is_same(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static void settle(stage_entry *entry, ackline_delivery delivery)
{
    const bool fails = stage.failure_odds && shake_one_in(stage.failure_odds);
    const ackline_settlement failure = ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED);

    entry->held = 0;
    const ackline_status status =
        ackline_transport_settle(entry->producer, delivery, fails ? &failure : NULL);
    SHAKE_CHECK(!status || (status == ACKLINE_NOT_FOUND && entry->message.confirm_timeout_ns));
    if (status == ACKLINE_OK) {
        entry->settled_as = fails ? ACKLINE_FAILED : ACKLINE_ACKED;
        stage.failures += fails;
    }
}

static void check_order(const stage_entry *entry)
{
    EACH_ENTRY(earlier)
    {
        if (earlier->producer == entry->producer && earlier->accepted && !earlier->is_delayed &&
            earlier->accepted < entry->begun)
            SHAKE_CHECK(earlier->offered || earlier->message.confirm_timeout_ns);
    }
}

/* `is_busy` is each producer's own, and says that its last answer was BUSY. */
static ackline_offer take_message(ackline_producer *producer, const ackline_message *message,
                                  ackline_delivery delivery, void *is_busy)
{
    stage_entry *entry = entry_of(message->token);

    shake_step(__FILE__, __LINE__);
    SHAKE_CHECK(producer == entry->producer && !entry->offered && !entry->refused);
    SHAKE_CHECK(!entry->confirming);
    SHAKE_CHECK(is_same(message->id, entry->message.id));
    SHAKE_CHECK(is_same(message->body, entry->message.body));
    SHAKE_CHECK(shake_now_ns() >= entry->due_ns);
    check_order(entry);
    if (stage.broker_is_busy)
        return ACKLINE_OFFER_BUSY;
    if (stage.transport.poll && shake_one_in(8)) {
        *(bool *)is_busy = true;
        return ACKLINE_OFFER_BUSY;
    }

    entry->offered = stage_moment();
    if (stage.broker_is_silent || (stage.transport.poll && shake_one_in(2))) {
        entry->held = delivery;
        return ACKLINE_OFFER_TAKEN;
    }
    if (stage.failure_odds) {
        settle(entry, delivery);
        return ACKLINE_OFFER_TAKEN;
    }
    entry->settled_as = ACKLINE_ACKED;
    return ACKLINE_OFFER_ACKED;
}

void stage_poll_broker(ackline_producer *producer, ackline_watch *watch, void *is_busy)
{
    if (*(bool *)is_busy)
        watch->timeout_ns = 0;
    *(bool *)is_busy = false;
    EACH_ENTRY(entry)
    {
        if (entry->producer != producer || !entry->held || stage.broker_is_silent)
            continue;
        if (stage.broker_is_prompt || shake_one_in(2))
            settle(entry, entry->held);
        else if (watch->timeout_ns)
            watch->timeout_ns = 3000;
    }
}

static void release_state(void *is_busy)
{
    shake_release(is_busy, NULL);
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    stage_entry *entry = entry_of(confirmation->token);
    const ackline_outcome unsettled = entry->offered ? ACKLINE_UNKNOWN : ACKLINE_FAILED;

    (void)user;
    SHAKE_CHECK(!entry->confirming && !entry->refused);
    SHAKE_CHECK(confirmation->producer == entry->producer);
    SHAKE_CHECK(confirmation->outcome == (entry->settled_as ? entry->settled_as : unsettled));
    entry->confirming = stage_moment();
    entry->cause = confirmation->cause;
    shake_step(__FILE__, __LINE__);
    if (stage.while_confirming)
        stage.while_confirming(entry);
    SHAKE_CHECK(is_same(confirmation->id, entry->message.id));
    entry->confirmed = stage_moment();
}

static void on_writable(ackline_producer *producer, void *user)
{
    (void)producer;
    (void)user;
    stage.writable_calls++;
}

static void on_log(const ackline_log_entry *entry, void *user)
{
    (void)user;
    shake_fail("the engine logged: %s", entry->text);
}

void stage_begin(void)
{
    memset(&stage, 0, sizeof stage);
    stage.engine_options = (ackline_engine_options)
        ACKLINE_ENGINE_OPTIONS(.log_level = ACKLINE_LOG_ERROR, .on_confirm = on_confirm,
                               .on_writable = on_writable, .on_log = on_log,
                               .allocator = {shake_allocate, shake_release, NULL});
    stage.engine_options.confirm_threads = (uint32_t)SHAKE_PICK(1, 2, 3);
    stage.engine_options.idle_spin_ns = SHAKE_PICK(1, 2000);

    stage.producer_options =
        (ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.topic = STAGE_TOPIC, .max_delayed = 2,
                                                           .breaker_max_topics = 2,
                                                           .breaker_cooldown_ns = 5000,
                                                           .breaker_max_cooldown_ns = 20000);
    stage.producer_options.ring_bytes = SHAKE_PICK(512, 1024, 4096);
    stage.producer_options.max_in_flight = SHAKE_PICK(1, 2, 3, 16);

    stage.transport = (ackline_transport)ACKLINE_TRANSPORT(.system = "stage", .send = take_message,
                                                           .destroy = release_state);
    stage.transport.poll = shake_one_in(2) ? stage_poll_broker : NULL;
    stage.failure_odds = SHAKE_PICK(0, 0, 4);
}

ackline_producer *stage_add_producer(void)
{
    ackline_producer *producer;
    bool *is_busy = shake_allocate(sizeof *is_busy, 1, NULL);

    *is_busy = false;
    SHAKE_CHECK(!ackline_producer_create(stage.engine, &stage.producer_options, &stage.transport,
                                         is_busy, &producer));
    return producer;
}

void stage_open(void)
{
    SHAKE_CHECK(!ackline_engine_create(&stage.engine_options, &stage.engine));
    stage.producer = stage_add_producer();
}

void stage_end(void)
{
    ackline_engine_destroy(stage.engine);
    EACH_ENTRY(entry)
    {
        SHAKE_CHECK(entry->accepted ? entry->confirmed : !entry->offered && !entry->confirming);
    }
}

stage_entry *stage_compose(ackline_producer *producer)
{
    SHAKE_CHECK(stage.entry_count < STAGE_MAX_MESSAGES);
    const uint64_t token = stage.entry_count++;
    stage_entry *entry = &stage.entries[token];

    /* Half of the bytes imitate the ring's commit marks. */
    for (size_t i = 0; i < sizeof entry->bytes; i++)
        entry->bytes[i] = (unsigned char)SHAKE_PICK(AKL_MARK, AKL_MARK + 1, token, i);
    entry->message = (ackline_message)ACKLINE_MESSAGE(.token = token);
    entry->message.id = (ackline_bytes){entry->bytes, SHAKE_PICK(1, 30, 100)};
    entry->message.body = (ackline_bytes){entry->bytes, SHAKE_PICK(0, 60, sizeof entry->bytes)};
    entry->producer = producer;
    entry->begun = stage_moment();
    return entry;
}

ackline_status stage_note(stage_entry *entry, ackline_status answer)
{
    *(answer == ACKLINE_OK ? &entry->accepted : &entry->refused) = stage_moment();
    return answer;
}

static void *play(void *part)
{
    (*(void (*const *)(void))part)();
    return NULL;
}

void stage_race(void (*const *parts)(void))
{
    unsigned threads[SHAKE_MAX_THREADS], count = 0;

    for (; parts[count]; count++)
        threads[count] = shake_spawn(play, (void *)&parts[count]);
    while (count)
        shake_join(threads[--count]);
}

static bool owes_nothing(const void *unused)
{
    (void)unused;
    EACH_ENTRY(entry)
    {
        if (entry->accepted && !entry->confirmed)
            return false;
    }
    return true;
}

void stage_await_confirmations(void)
{
    shake_wait("every confirmation", owes_nothing, NULL, SHAKE_NEVER);
}

bool stage_has_confirmed_all_before(uint64_t moment)
{
    EACH_ENTRY(entry)
    {
        if (entry->accepted && entry->accepted < moment && !entry->is_delayed && !entry->confirmed)
            return false;
    }
    return true;
}
