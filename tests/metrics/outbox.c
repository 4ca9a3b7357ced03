#include "exposition.h"

#include <ackline/extension.h>
#include <ackline/store.h>

#define PENDING "outbox_pending_rows{destination=\"d\"}"

static ackline_engine *engine;
static ackline_store *store;
static ackline_outbox *outbox;

static ackline_status (*real_backlog)(void (*)(const ackline_backlog *, void *), void *, void *);
static _Atomic bool store_fails, store_stalls;
static gate stall;

static ackline_status faulty_backlog(void (*visit)(const ackline_backlog *, void *), void *user,
                                     void *state)
{
    if (store_stalls)
        gate_pass(&stall);
    ackline_status status = real_backlog(visit, user, state);
    return store_fails ? ackline_set_error(ACKLINE_STORE, "lost halfway") : status;
}

static uint64_t test_unix_ns(void *user)
{
    return 1800000000 * SECOND_NS + test_clock_now(user);
}

static void create_outbox(void)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_log = record_log, .now_ns = test_clock_now);
    const ackline_outbox_options outbox_options =
        ACKLINE_OUTBOX_OPTIONS(.now_unix_ns = test_unix_ns);
    ASSERT_OK(ackline_engine_create(&options, &engine));
    ASSERT_OK(ackline_memory_store_create(engine, &store));
    real_backlog = store->backlog;
    store->backlog = faulty_backlog;
    ASSERT_OK(ackline_outbox_create(engine, store, &outbox_options, &outbox));
}

static void destroy_outbox(void)
{
    gate_open(&stall);
    ackline_outbox_destroy(outbox);
    ackline_store_destroy(store);
    ackline_engine_destroy(engine);
}

TestSuite(outbox, .init = create_outbox, .fini = destroy_outbox);

static void schedule(const char *body, const char *type)
{
    const ackline_message message =
        ACKLINE_MESSAGE(.topic = ackline_text("t"), .body = ackline_text(body));
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.type = type);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &options, NULL));
}

/* Nothing serves its destination, so it stays pending. */
static void store_one_row(void)
{
    ASSERT_OK(ackline_outbox_add(outbox, &(ackline_destination)ACKLINE_DESTINATION(.id = "d")));
    schedule("12345", NULL);
    EXPECT_VALUE(rendered(engine, GUARD_NS), PENDING, "1");
}

Test(outbox, the_backlog_has_its_size_and_age)
{
    store_one_row();
    test_clock_advance(1500 * MILLISECOND_NS);
    schedule("678", NULL);

    const char *text = rendered(engine, GUARD_NS);
    assert_promtool_accepts(text);
    EXPECT_VALUE(text, PENDING, "2");
    EXPECT_VALUE(text, "outbox_pending_bytes{destination=\"d\"}", "8");
    EXPECT_VALUE(text, "outbox_oldest_pending_age_seconds{destination=\"d\"}", "1.5");
    EXPECT_VALUE(text, "outbox_scheduled_total", "2");
}

static ackline_verdict handle_good(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                   void *user)
{
    (void)reason;
    (void)user;
    return bytes_are(record->message->body, "good") ? ACKLINE_HANDLED : ACKLINE_GIVE_UP;
}

Test(outbox, attempts_and_stuck_rows_are_told_apart)
{
    const ackline_destination served = ACKLINE_DESTINATION(.id = "d", .handler = handle_good);
    ASSERT_OK(ackline_outbox_add(outbox, &served));
    for (int i = 0; i < 3; i++)
        schedule("good", NULL);
    for (int i = 0; i < 2; i++)
        schedule("bad", NULL);
    schedule("good", "a type with no decoder");
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));

    const char *text = rendered(engine, GUARD_NS);
    EXPECT_VALUE(text, "outbox_attempts_total{outcome=\"completed\"}", "3");
    EXPECT_VALUE(text, "outbox_attempts_total{outcome=\"failed\"}", "2");
    EXPECT_VALUE(text, "outbox_attempts_total{outcome=\"retry_scheduled\"}", "0");
    EXPECT_VALUE(text, "outbox_failed_rows{destination=\"d\"}", "2");
    EXPECT_VALUE(text, "outbox_held_rows{destination=\"d\"}", "1");
    EXPECT_VALUE(text, "outbox_holds_total", "1");
}

Test(outbox, a_backlog_that_cannot_be_read_is_absent_until_it_can)
{
    store_one_row();
    store_fails = true;
    const char *text = rendered(engine, GUARD_NS);
    cr_expect_eq(occurrences(text, "destination="), 0);
    EXPECT_VALUE(text, "outbox_scheduled_total", "1");

    store_fails = false;
    EXPECT_VALUE(rendered(engine, GUARD_NS), PENDING, "1");
}

Test(outbox, a_stalled_store_holds_up_no_render_and_its_last_reading_expires)
{
    store_one_row();
    store_stalls = true;
    EXPECT_VALUE(rendered(engine, 0), PENDING, "1");
    gate_await_reached(&stall, 1);
    EXPECT_VALUE(rendered(engine, BRIEF_NS), PENDING, "1");

    test_clock_advance(10 * SECOND_NS);
    EXPECT_VALUE(rendered(engine, BRIEF_NS), PENDING, "absent");
    gate_open(&stall);
    EXPECT_VALUE(rendered(engine, GUARD_NS), PENDING, "1");
}

Test(outbox, two_on_one_store_count_its_backlog_once_and_leave_when_destroyed)
{
    store_one_row();
    ackline_outbox *second = NULL;
    const ackline_outbox_options options = ACKLINE_OUTBOX_OPTIONS(.now_unix_ns = test_unix_ns);
    ASSERT_OK(ackline_outbox_create(engine, store, &options, &second));
    EXPECT_VALUE(rendered(engine, GUARD_NS), PENDING, "1");

    ackline_outbox_destroy(outbox);
    outbox = second;
    const char *text = rendered(engine, GUARD_NS);
    EXPECT_VALUE(text, PENDING, "1");
    EXPECT_VALUE(text, "outbox_scheduled_total", "0");
}
