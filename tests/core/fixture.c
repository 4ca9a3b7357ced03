#include "fixture.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

ackline_engine_options engine_options;
ackline_producer_options producer_options;
ackline_memory_options memory_options;
allocation_counts allocations;
latch writable;
ackline_engine *engine;
ackline_producer *producer;
ackline_breaker *breaker;
gate pump_gate, confirm_gate;

static uint64_t delivered[1 << 18];
static _Atomic uint32_t deliveries;

void require_equal(uint64_t actual, uint64_t expected, const char *what, const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %" PRId64 ", not %" PRId64 "\n", file, line, what,
            (int64_t)actual, (int64_t)expected);
    abort();
}

void require_error(ackline_status actual, ackline_status expected, const char *part,
                   const char *file, int line)
{
    if (actual == expected && strstr(ackline_last_error(), part)) {
        /* So that the next check cannot pass on this call's text. */
        ackline_set_error(ACKLINE_OK, "-");
        return;
    }
    fprintf(stderr, "%s:%d: got \"%s\" (%s), not \"%s\" (...%s...)\n", file, line,
            ackline_status_text(actual), ackline_last_error(), ackline_status_text(expected), part);
    abort();
}

void require_outcome(uint64_t token, ackline_outcome outcome, ackline_cause cause, const char *file,
                     int line)
{
    const recorded_confirmation *confirmation = confirmation_of(token);
    require_equal(confirmation->outcome, outcome, "the outcome", file, line);
    require_equal(confirmation->cause, cause, "the cause", file, line);
    require((outcome == ACKLINE_ACKED) == !confirmation->reason[0], "a reason unless acked", file,
            line);
}

void require_each_confirmed_once(uint32_t count)
{
    REQUIRE_EQ(confirmation_count(), count);
    bool *seen = calloc(count + 1, sizeof *seen);
    REQUIRE(seen != NULL);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t token = confirmation_at(i)->token;
        REQUIRE(token < count && !seen[token]);
        seen[token] = true;
    }
    free(seen);
}

void skip_if_sanitized(const char *why)
{
#ifdef ACKLINE_TESTS_SANITIZED
    cr_skip_test("%s", why);
#else
    (void)why;
#endif
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    if (bytes_are(confirmation->id, "hold"))
        gate_pass(&confirm_gate);
    record_confirmation(confirmation, user);
}

static void on_writable(ackline_producer *which, void *user)
{
    (void)user;
    REQUIRE(which != NULL);
    latch_arrive(&writable);
}

static bool should_fail(const ackline_message *message, void *user)
{
    (void)user;
    return bytes_are(message->body, "fail");
}

static void on_message(const ackline_message *message, void *user)
{
    (void)user;
    uint32_t index = deliveries++;
    REQUIRE(index < COUNT_OF(delivered));
    delivered[index] = message->token;
    if (bytes_are(message->body, "stall"))
        gate_pass(&pump_gate);
}

void fixture_begin(void)
{
    engine_options = (ackline_engine_options)
        ACKLINE_ENGINE_OPTIONS(.on_confirm = on_confirm, .on_writable = on_writable,
                               .on_log = record_log, .allocator = counting_allocator(&allocations));
    producer_options = (ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.topic = "default",
                                                                          .ring_bytes = 1 << 18,
                                                                          .max_in_flight = 1024);
    memory_options = (ackline_memory_options)ACKLINE_MEMORY_OPTIONS(.should_fail = should_fail,
                                                                    .on_message = on_message);
}

void fixture_end(void)
{
    gate_open(&pump_gate);
    gate_open(&confirm_gate);
    destroy_engine();
}

void open_engine(void)
{
    deliveries = 0;
    REQUIRE_EQ(ackline_engine_create(&engine_options, &engine), ACKLINE_OK);
}

void open_memory(void)
{
    if (!engine)
        open_engine();
    REQUIRE_EQ(
        ackline_memory_producer_create(engine, &producer_options, &memory_options, &producer),
        ACKLINE_OK);
    breaker = ackline_producer_breaker(producer);
}

void open_transport(const ackline_transport *transport, void *state)
{
    if (!engine)
        open_engine();
    REQUIRE_EQ(ackline_producer_create(engine, &producer_options, transport, state, &producer),
               ACKLINE_OK);
    breaker = ackline_producer_breaker(producer);
}

void destroy_engine(void)
{
    ackline_engine_destroy(engine);
    engine = NULL;
    REQUIRE_EQ(allocations.live, 0);
}

void observe(ackline_observer observer)
{
    REQUIRE_EQ(ackline_engine_observe(engine, &observer), ACKLINE_OK);
}

void flush(void)
{
    REQUIRE_EQ(ackline_engine_flush(engine, GUARD_NS), ACKLINE_OK);
}

ackline_producer_stats stats(void)
{
    ackline_producer_stats figures = {.struct_size = sizeof figures};
    REQUIRE_EQ(ackline_producer_read_stats(producer, &figures), ACKLINE_OK);
    return figures;
}

ackline_engine_stats engine_stats(void)
{
    ackline_engine_stats figures = {.struct_size = sizeof figures};
    REQUIRE_EQ(ackline_engine_read_stats(engine, &figures), ACKLINE_OK);
    return figures;
}

uint32_t delivered_count(void)
{
    return deliveries;
}

uint64_t delivered_at(uint32_t index)
{
    REQUIRE(index < deliveries);
    return delivered[index];
}

void stall_pump(uint64_t token)
{
    uint32_t stalled = latch_count(&pump_gate.reached);
    REQUIRE_EQ(send_to(NULL, "stall", token), ACKLINE_OK);
    gate_await_reached(&pump_gate, stalled + 1);
}

ackline_message numbered(uint64_t token)
{
    static const char body[64] = "an ordinary body";
    return (ackline_message)ACKLINE_MESSAGE(.body = {body, sizeof body}, .token = token);
}

ackline_status send_held(uint64_t token)
{
    ackline_message message = numbered(token);
    message.id = ackline_text("hold");
    return ackline_send(producer, &message);
}

ackline_status send_token(uint64_t token)
{
    const ackline_message message = numbered(token);
    return ackline_send(producer, &message);
}

ackline_status send_to(const char *topic, const char *body, uint64_t token)
{
    const ackline_message message =
        ACKLINE_MESSAGE(.topic = ackline_text(topic), .body = ackline_text(body), .token = token);
    return ackline_send(producer, &message);
}

void send_run(uint64_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const ackline_message message = numbered(first + i);
        REQUIRE_EQ(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_OK);
    }
}

uint32_t fill_ring(uint32_t first)
{
    uint32_t token = first;
    ackline_status status;
    while ((status = send_token(token)) == ACKLINE_OK)
        REQUIRE(++token < first + 100000);
    REQUIRE_EQ(status, ACKLINE_FULL);
    return token;
}

void use_poll_mode(void)
{
    engine_options.flags |= ACKLINE_ENGINE_POLL;
}

bool engine_fd_ready(int timeout_ms)
{
    struct pollfd watched = {.fd = ackline_engine_fd(engine), .events = POLLIN};
    return poll(&watched, 1, timeout_ms) == 1 && watched.revents == POLLIN;
}

size_t poll_engine(size_t limit)
{
    size_t served = SIZE_MAX;
    REQUIRE_EQ(ackline_engine_poll(engine, limit, &served), ACKLINE_OK);
    return served;
}

ackline_span_context some_context(uint8_t flags)
{
    return (ackline_span_context){.trace_id = {1, 2, [15] = 3}, .span_id = {4, 5}, .flags = flags};
}
