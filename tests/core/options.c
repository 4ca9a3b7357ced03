/* Bad set-up calls, and structs from older and newer callers. */
#include <stdlib.h>

#include "manual_transport.h"

CORE_SUITE(options);
CORE_SUITE(growth);

Test(options, null_options_mean_the_defaults)
{
    ASSERT_OK(ackline_engine_create(NULL, &engine));
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, NULL, &producer));
    cr_expect_str_eq(ackline_producer_name(producer), "memory");
    ASSERT_OK(send_to("orders", "body", 0));
    flush();
    REQUIRE_EQ(stats().acked, 1);
}

Test(options, a_bad_engine_option_is_named)
{
    static const uint32_t no_such_cpu = 1000000;
    const struct {
        ackline_engine_options options;
        const char *named;
    } cases[] = {
        {{.struct_size = 0}, "struct_size"},
        {ACKLINE_ENGINE_OPTIONS(.flags = 1u << 30), "flags"},
        {ACKLINE_ENGINE_OPTIONS(.confirm_threads = 257), "confirm_threads"},
        {ACKLINE_ENGINE_OPTIONS(.log_level = 9), "log_level"},
        {ACKLINE_ENGINE_OPTIONS(.thread_name = "eight..."), "thread_name"},
        {ACKLINE_ENGINE_OPTIONS(.allocator.allocate = engine_options.allocator.allocate), "alloc"},
        {ACKLINE_ENGINE_OPTIONS(.cpus = {&no_such_cpu, 1}), "1000000"},
        {ACKLINE_ENGINE_OPTIONS(.cpus = {NULL, 1}), "cpus"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ackline_engine *out = (void *)&out;
        REQUIRE_ERROR(ackline_engine_create(&cases[i].options, &out), ACKLINE_INVALID,
                      cases[i].named);
        REQUIRE(out == NULL);
    }
}

Test(options, a_bad_producer_option_is_named_and_no_transport_callback_runs)
{
    char long_topic[257] = {0};
    memset(long_topic, 't', 256);
    const struct {
        ackline_producer_options options;
        const char *named;
    } cases[] = {
        {{.struct_size = 0}, "struct_size"},
        {ACKLINE_PRODUCER_OPTIONS(.flags = 1u << 30), "flags"},
        {ACKLINE_PRODUCER_OPTIONS(.topic = long_topic), "topic"},
        {ACKLINE_PRODUCER_OPTIONS(.ring_bytes = (1u << 30) + 1), "ring_bytes"},
        {ACKLINE_PRODUCER_OPTIONS(.ring_bytes = SIZE_MAX), "ring_bytes"},
        {ACKLINE_PRODUCER_OPTIONS(.max_in_flight = (1u << 24) + 1), "max_in_flight"},
        {ACKLINE_PRODUCER_OPTIONS(.breaker_max_topics = 65537), "breaker_max_topics"},
        {ACKLINE_PRODUCER_OPTIONS(.breaker_cooldown_ns = 2, .breaker_max_cooldown_ns = 1),
         "cooldown"},
    };
    open_engine();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ackline_producer *out = (void *)&out;
        REQUIRE_ERROR(
            ackline_producer_create(engine, &cases[i].options, &manual.callbacks, &manual, &out),
            ACKLINE_INVALID, cases[i].named);
        REQUIRE(out == NULL);
    }
    destroy_engine();
    REQUIRE_EQ(latch_count(&manual.destroyed), 0);
}

Test(options, a_transport_needs_a_system_and_a_send)
{
    open_engine();
    const ackline_transport incomplete[] = {ACKLINE_TRANSPORT(.system = "no send"),
                                            ACKLINE_TRANSPORT(.send = manual.callbacks.send)};
    REQUIRE_ERROR(ackline_producer_create(engine, NULL, &incomplete[0], NULL, &producer),
                  ACKLINE_INVALID, "send");
    REQUIRE_ERROR(ackline_producer_create(engine, NULL, &incomplete[1], NULL, &producer),
                  ACKLINE_INVALID, "system");
    ASSERT_STATUS(ackline_producer_create(engine, NULL, NULL, NULL, &producer), ACKLINE_INVALID);
}

Test(options, an_engine_takes_1024_producers_and_reuses_the_place_of_a_destroyed_one)
{
    producer_options =
        (ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 256, .max_in_flight = 1,
                                                           .breaker_max_topics = 1,
                                                           .max_delayed = 1);
    for (int i = 0; i < 1024; i++)
        open_memory();
    ackline_producer *extra;
    REQUIRE(ackline_memory_producer_create(engine, &producer_options, NULL, &extra) != ACKLINE_OK);
    ASSERT_CONTAINS(ackline_last_error(), "1024");
    ackline_producer_destroy(producer);
    open_memory();
    REQUIRE_EQ(engine_stats().producers, 1024);
}

Test(options, a_null_handle_is_an_error_and_never_a_crash)
{
    open_memory();
    const ackline_message message = numbered(0);
    const ackline_observer observer = span_recorder();
    size_t count;
    const ackline_status answers[] = {
        ackline_engine_create(NULL, NULL),
        ackline_engine_start(NULL),
        ackline_engine_flush(NULL, 0),
        ackline_engine_close(NULL, 0),
        ackline_engine_close_begin(NULL, 0),
        ackline_engine_poll(NULL, 0, NULL),
        ackline_engine_observe(NULL, &observer),
        ackline_engine_observe(engine, NULL),
        ackline_engine_sample(NULL, 1, 0),
        ackline_engine_read_stats(engine, NULL),
        ackline_producer_create(engine, NULL, &manual.callbacks, NULL, NULL),
        ackline_producer_close(NULL, 0),
        ackline_producer_read_stats(producer, NULL),
        ackline_send(NULL, &message),
        ackline_send_wait(NULL, &message, 0),
        ackline_send_after(NULL, &message, 0, NULL),
        ackline_send_batch(NULL, &message, 1, &count),
        ackline_send_batch(producer, &message, 1, NULL),
        ackline_send_cancel(NULL, 1),
        ackline_transport_settle(NULL, 1, NULL),
        ackline_breaker_list(NULL, NULL, NULL),
        ackline_breaker_list(breaker, NULL, NULL),
        ackline_traceparent_parse(ackline_text("00"), NULL),
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        cr_expect_eq(answers[i], ACKLINE_INVALID, "call %zu", i);

    ackline_engine_destroy(NULL);
    ackline_producer_destroy(NULL);
    ackline_transport_wake(NULL);
    ackline_breaker_trip(NULL, ackline_text("topic"));
    ackline_breaker_reset(NULL, ackline_text("topic"));
    REQUIRE(ackline_engine_fd(NULL) == -1 && ackline_producer_breaker(NULL) == NULL);
    REQUIRE_EQ(ackline_breaker_state(NULL, ackline_text("topic")), ACKLINE_CIRCUIT_CLOSED);
}

Test(options, every_status_outcome_and_cause_has_a_text_even_an_unknown_one)
{
    cr_expect_str_eq(ackline_status_text(ACKLINE_TIMEOUT), "timed out");
    cr_expect_str_eq(ackline_outcome_text(ACKLINE_UNKNOWN), "unknown");
    cr_expect_str_eq(ackline_cause_text(ACKLINE_CAUSE_TOO_LARGE), "too_large");
    for (int value = -1; value < 40; value++)
        REQUIRE(*ackline_status_text(value) && *ackline_outcome_text(value) &&
                *ackline_cause_text(value));
}

static void *fail_elsewhere(void *unused)
{
    REQUIRE_ERROR(ackline_engine_start(NULL), ACKLINE_INVALID, "NULL");
    return unused;
}

Test(options, each_thread_has_its_own_last_error)
{
    ackline_set_error(ACKLINE_INVALID, "mine");
    thread_join(thread_start(fail_elsewhere, NULL));
    cr_expect_str_eq(ackline_last_error(), "mine");
}

/* In a block of exactly that size, so that a sanitizer sees any access past the end. */
static void *resized(const void *current, size_t size)
{
    uint32_t *copy = calloc(1, size);
    REQUIRE(copy != NULL);
    size_t current_size = *(const uint32_t *)current;
    memcpy(copy, current, size < current_size ? size : current_size);
    *copy = (uint32_t)size;
    return copy;
}

Test(growth, fields_that_an_older_caller_lacks_read_as_zero)
{
    ackline_engine_options *old_engine =
        resized(&engine_options, offsetof(ackline_engine_options, on_writable));
    ackline_producer_options *old_producer =
        resized(&producer_options, offsetof(ackline_producer_options, ring_bytes));
    ASSERT_OK(ackline_engine_create(old_engine, &engine));
    ASSERT_OK(ackline_memory_producer_create(engine, old_producer, NULL, &producer));
    const ackline_message current = numbered(77);
    ackline_message *old_message = resized(&current, offsetof(ackline_message, token));
    ASSERT_OK(ackline_send(producer, old_message));
    ASSERT_OK(ackline_send_after(producer, old_message, 0, NULL));
    flush();

    REQUIRE(confirmation_count() == 2 && !confirmation_at(0)->token && !confirmation_at(1)->token);
    REQUIRE(stats().ring_bytes == 4 << 20 && allocations.calls == 0);
    free(old_engine);
    free(old_producer);
    free(old_message);
}

Test(growth, a_newer_caller_is_refused_only_if_it_sets_a_field_unknown_here)
{
    struct {
        ackline_engine_options known;
        uint64_t added;
    } newer = {engine_options, 1};
    newer.known.struct_size = sizeof newer;
    REQUIRE_ERROR(ackline_engine_create(&newer.known, &engine), ACKLINE_INVALID,
                  "ackline_engine_options");
    newer.added = 0;
    ASSERT_OK(ackline_engine_create(&newer.known, &engine));
}

Test(growth, a_batch_steps_by_the_callers_struct_size)
{
    open_memory();
    struct {
        ackline_message known;
        uint64_t added;
    } newer[3] = {{numbered(0), 0}, {numbered(1), 0}, {numbered(2), 1}};
    for (size_t i = 0; i < COUNT_OF(newer); i++)
        newer[i].known.struct_size = sizeof newer[i];
    size_t accepted;
    REQUIRE_ERROR(ackline_send_batch(producer, &newer[0].known, 3, &accepted), ACKLINE_INVALID,
                  "ackline_message");
    REQUIRE_EQ(accepted, 2);
    flush();
    require_each_confirmed_once(2);
}

Test(growth, figures_fill_an_older_callers_struct_and_zero_the_rest_of_a_newer_ones)
{
    open_memory();
    send_run(0, 3);
    struct {
        ackline_producer_stats known;
        uint64_t added;
    } figures = {.known = {.struct_size = offsetof(ackline_producer_stats, refused_full),
                           .refused_full = 99},
                 .added = 99};
    ASSERT_OK(ackline_producer_read_stats(producer, &figures.known));
    REQUIRE(figures.known.accepted == 3 && figures.known.refused_full == 99);
    REQUIRE_EQ(figures.known.struct_size, offsetof(ackline_producer_stats, refused_full));

    figures.known.struct_size = sizeof figures;
    ASSERT_OK(ackline_producer_read_stats(producer, &figures.known));
    REQUIRE(figures.known.refused_full == 0 && figures.added == 0);

    figures.known.struct_size = 0;
    REQUIRE_ERROR(ackline_producer_read_stats(producer, &figures.known), ACKLINE_INVALID,
                  "struct_size");
}
