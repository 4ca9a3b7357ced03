/* Publish and settle spans, how observers nest, and which spans are sampled. */
#include <math.h>

#include "fixture.h"

CORE_SUITE(spans);
CORE_SUITE(observers);
CORE_SUITE(sampling);

static const recorded_span *publish_span(uint64_t token)
{
    return span_of(confirmation_of(token)->publish_context);
}

static const recorded_span *settle_span(uint64_t token)
{
    return span_of(confirmation_of(token)->current);
}

static bool same_trace(ackline_span_context a, ackline_span_context b)
{
    return memcmp(a.trace_id, b.trace_id, sizeof a.trace_id) == 0;
}

static bool sampled(ackline_span_context context)
{
    return context.flags & ACKLINE_TRACE_SAMPLED;
}

static void send_child(uint64_t token, const char *body, uint8_t parent_flags)
{
    const ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("order-17"), .topic = ackline_text("orders"),
                        .body = ackline_text(body), .parent = some_context(parent_flags),
                        .token = token);
    REQUIRE_EQ(ackline_send(producer, &message), ACKLINE_OK);
}

static ackline_span_context on_the_wire, current_in_handler;
static uint32_t spans_ended_before_delivery;

static void note_contexts(const ackline_message *message, void *user)
{
    (void)user;
    on_the_wire = message->parent;
    current_in_handler = ackline_span_current();
    spans_ended_before_delivery = span_count();
}

static void expect_publish_span_on_the_wire(void)
{
    memory_options.on_message = note_contexts;
    open_memory();
    observe(span_recorder());
    send_child(0, "body", ACKLINE_TRACE_SAMPLED);
    REQUIRE(no_context(ackline_span_current()));
    flush();

    const ackline_span_context parent = some_context(ACKLINE_TRACE_SAMPLED);
    const recorded_span *span = publish_span(0);
    REQUIRE(span->operation == ACKLINE_OPERATION_PUBLISH && span->kind == ACKLINE_SPAN_PRODUCER);
    REQUIRE(strcmp(span->name, "publish") == 0 && strcmp(span->target, "orders") == 0);
    REQUIRE(same_context(span->parent, parent) && same_trace(span->context, parent));
    REQUIRE(!same_context(span->context, parent) && no_context(span->link));
    REQUIRE(same_context(on_the_wire, span->context));
    REQUIRE(same_context(current_in_handler, span->context));
    REQUIRE_EQ(spans_ended_before_delivery, 1);
}

Test(spans, the_publish_span_is_a_child_of_the_parent_and_ends_before_it_goes_on_the_wire)
{
    expect_publish_span_on_the_wire();
}

Test(spans, an_inline_send_has_the_same_publish_span)
{
    memory_options.flags = ACKLINE_MEMORY_INLINE;
    expect_publish_span_on_the_wire();
}

Test(spans, the_settle_span_is_a_root_with_a_link_to_the_publish_span)
{
    open_memory();
    observe(span_recorder());
    send_child(0, "body", ACKLINE_TRACE_SAMPLED);
    flush();
    const recorded_span *span = settle_span(0);
    REQUIRE(span->operation == ACKLINE_OPERATION_SETTLE && span->kind == ACKLINE_SPAN_PRODUCER);
    REQUIRE(strcmp(span->name, "settle") == 0 && strcmp(span->target, "orders") == 0);
    REQUIRE(no_context(span->parent) && same_context(span->link, publish_span(0)->context));
    REQUIRE(!same_trace(span->context, span->link) && !span->error_type[0]);
    REQUIRE(span->start_unix_ns > 1600000000 * SECOND_NS);
    REQUIRE(span->end_unix_ns >= span->start_unix_ns);
}

Test(spans, attributes_follow_the_messaging_conventions_and_hold_no_body)
{
    open_memory();
    observe(span_recorder());
    send_child(0, "secret", ACKLINE_TRACE_SAMPLED);
    send_child(1, "fail", ACKLINE_TRACE_SAMPLED);
    flush();
    REQUIRE_EQ(span_count(), 4);
    for (uint32_t i = 0; i < 4; i++) {
        ASSERT_CONTAINS(span_at(i)->attributes, "messaging.system=memory\n");
        ASSERT_CONTAINS(span_at(i)->attributes, "messaging.destination.name=orders\n");
        ASSERT_CONTAINS(span_at(i)->attributes, "messaging.message.id=order-17\n");
        REQUIRE(!strstr(span_at(i)->attributes, "secret"));
    }
    cr_expect_str_eq(settle_span(1)->error_type, "rejected");
    cr_expect_str_eq(settle_span(1)->error_text, confirmation_of(1)->reason);
    ASSERT_CONTAINS(settle_span(1)->attributes, "error.type=rejected\n");
}

Test(spans, a_message_that_never_had_a_context_settles_without_a_link)
{
    open_memory();
    observe(span_recorder());
    const ackline_message message = numbered(0);
    ASSERT_OK(ackline_send_after(producer, &message, GUARD_NS, NULL));
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE(span_count() == 1 && no_context(settle_span(0)->link));
}

Test(spans, without_an_observer_the_parent_itself_travels_and_is_current)
{
    memory_options.on_message = note_contexts;
    open_memory();
    send_child(0, "body", ACKLINE_TRACE_SAMPLED);
    flush();
    const ackline_span_context parent = some_context(ACKLINE_TRACE_SAMPLED);
    REQUIRE(same_context(on_the_wire, parent) && same_context(current_in_handler, parent));
    REQUIRE(same_context(confirmation_of(0)->current, parent));

    ASSERT_OK(send_token(1));
    flush();
    REQUIRE(no_context(current_in_handler) && no_context(confirmation_of(1)->current));
}

static void send_and_keep_context(const ackline_confirmation *confirmation, void *user)
{
    const ackline_span_context before = ackline_span_current();
    if (confirmation->token == 0)
        REQUIRE_EQ(send_token(1), ACKLINE_OK);
    REQUIRE(!no_context(before) && same_context(ackline_span_current(), before));
    record_confirmation(confirmation, user);
}

Test(spans, the_current_context_is_restored_after_a_nested_send_and_after_a_poll)
{
    use_poll_mode();
    engine_options.on_confirm = send_and_keep_context;
    open_memory();
    observe(span_recorder());
    ASSERT_OK(send_token(0));
    flush();
    flush();
    REQUIRE(confirmation_count() == 2 && no_context(ackline_span_current()));
}

Test(spans, a_refused_send_has_no_span)
{
    producer_options.ring_bytes = 4096;
    open_memory();
    observe(span_recorder());
    stall_pump(0);
    uint32_t accepted = fill_ring(1);
    REQUIRE_EQ(operation_count(ACKLINE_OPERATION_PUBLISH), accepted);
}

static char calls[64];

/* An observer named by one letter: lower case for begin, upper case for end, '~' for destroy. */
static ackline_status note_begin(const ackline_span *span, void **state, void *user)
{
    REQUIRE(*state == NULL && same_context(ackline_span_current(), span->context));
    *state = user;
    strncat(calls, user, 1);
    return ACKLINE_OK;
}

static ackline_status note_end(const ackline_span *span, void *state, void *user)
{
    REQUIRE(state == user && same_context(ackline_span_current(), span->context));
    strncat(calls, (char *)user + 1, 1);
    return ACKLINE_OK;
}

static void note_destroy(void *user)
{
    strncat(calls, (char *)user + 2, 1);
}

static ackline_observer named(char *letters)
{
    return (ackline_observer)ACKLINE_OBSERVER(.begin = note_begin, .end = note_end,
                                              .destroy = note_destroy, .user = letters);
}

Test(observers, they_nest_first_outermost_each_with_its_own_state_and_are_destroyed_last)
{
    open_memory();
    observe(named("aA~"));
    observe((ackline_observer)ACKLINE_OBSERVER());
    observe(named("bB~"));
    ASSERT_OK(send_token(0));
    destroy_engine();
    cr_expect_str_eq(calls, "abBAabBA~~");
}

static void read_last_figures(void *user)
{
    *(ackline_engine_stats *)user = engine_stats();
}

Test(observers, one_may_read_the_engines_figures_until_its_destroy_returns)
{
    ackline_engine_stats last = {0};
    open_memory();
    observe((ackline_observer)ACKLINE_OBSERVER(.destroy = read_last_figures, .user = &last));
    destroy_engine();
    REQUIRE(last.struct_size == sizeof last && last.producers == 0);
}

static latch ends;

static ackline_status fail_to_begin(const ackline_span *span, void **state, void *user)
{
    (void)span, (void)state, (void)user;
    return ACKLINE_NO_MEMORY;
}

static ackline_status fail_to_end(const ackline_span *span, void *state, void *user)
{
    (void)span, (void)state, (void)user;
    latch_arrive(&ends);
    return ACKLINE_FULL;
}

Test(observers, one_that_fails_is_counted_and_logged_once_and_changes_nothing_else)
{
    open_memory();
    observe((ackline_observer)ACKLINE_OBSERVER(.begin = fail_to_begin, .end = fail_to_end));
    observe(span_recorder());
    for (uint32_t token = 0; token < 10; token++)
        ASSERT_OK(send_to("orders", "fail", token));
    flush();
    REQUIRE(span_count() == 20 && latch_count(&ends) == 20);
    REQUIRE_EQ(engine_stats().observer_errors, 40);
    REQUIRE(logs_with(ACKLINE_LOG_WARNING, "orders") == 10 && stats().trips == 10);
    REQUIRE_EQ(log_count(), 11);
}

Test(observers, an_engine_takes_eight_and_none_once_started)
{
    const ackline_observer refused = named("xX!");
    open_memory();
    for (int i = 0; i < 8; i++)
        observe(span_recorder());
    REQUIRE_ERROR(ackline_engine_observe(engine, &refused), ACKLINE_INVALID, "8");
    ASSERT_OK(send_token(0));
    destroy_engine();
    REQUIRE_EQ(span_count(), 16);

    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    REQUIRE_ERROR(ackline_engine_observe(engine, &refused), ACKLINE_INVALID, "start");
    REQUIRE_ERROR(ackline_engine_sample(engine, 1, 0), ACKLINE_INVALID, "start");
    destroy_engine();
    cr_expect_str_empty(calls);
}

static void open_sampling(double ratio, uint32_t flags, uint32_t observer_flags)
{
    open_memory();
    ackline_observer observer = span_recorder();
    observer.flags = observer_flags;
    observe(observer);
    REQUIRE_EQ(ackline_engine_sample(engine, ratio, flags), ACKLINE_OK);
}

Test(sampling, a_span_follows_its_parent_and_the_settle_span_follows_the_publish)
{
    open_sampling(0, 0, 0);
    send_child(0, "body", ACKLINE_TRACE_SAMPLED);
    send_child(1, "body", 0);
    ASSERT_OK(send_token(2));
    flush();
    for (uint32_t token = 0; token < 3; token++) {
        REQUIRE_EQ(sampled(publish_span(token)->context), token == 0);
        REQUIRE_EQ(sampled(settle_span(token)->context), token == 0);
    }
}

Test(sampling, by_default_new_traces_are_sampled_and_an_unsampled_parent_is_obeyed)
{
    open_memory();
    observe(span_recorder());
    ASSERT_OK(send_token(0));
    send_child(1, "body", 0);
    flush();
    REQUIRE(sampled(publish_span(0)->context) && !sampled(publish_span(1)->context));
}

Test(sampling, ignoring_the_parent_applies_the_ratio_to_its_children)
{
    open_sampling(0, ACKLINE_SAMPLE_IGNORE_PARENT, 0);
    send_child(0, "body", ACKLINE_TRACE_SAMPLED);
    flush();
    REQUIRE(!sampled(publish_span(0)->context));
}

Test(sampling, a_sampled_only_observer_sees_only_the_failures_of_unsampled_messages)
{
    open_sampling(0, 0, ACKLINE_OBSERVER_SAMPLED_ONLY);
    send_child(0, "body", 0);
    send_child(1, "fail", 0);
    flush();
    REQUIRE(span_count() == 1 && sampled(settle_span(1)->context));
    REQUIRE(same_context(settle_span(1)->link, confirmation_of(1)->publish_context));
    REQUIRE(same_trace(confirmation_of(0)->publish_context, some_context(0)));
    REQUIRE(stats().acked == 1 && stats().failed == 1);
}

Test(sampling, the_ratio_picks_that_share_of_new_traces)
{
    open_sampling(0.25, 0, ACKLINE_OBSERVER_SAMPLED_ONLY);
    send_run(0, 8000);
    flush();
    uint32_t picked = operation_count(ACKLINE_OPERATION_PUBLISH);
    REQUIRE(picked > 1700 && picked < 2300); /* over seven standard deviations each way */
    REQUIRE_EQ(operation_count(ACKLINE_OPERATION_SETTLE), picked);
}

Test(sampling, a_ratio_out_of_range_is_refused)
{
    open_engine();
    const double ratios[] = {-0.01, 1.01, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(ratios); i++)
        REQUIRE_ERROR(ackline_engine_sample(engine, ratios[i], 0), ACKLINE_INVALID, "ratio");
    REQUIRE_ERROR(ackline_engine_sample(engine, 1, 0x80), ACKLINE_INVALID, "flags");
}
