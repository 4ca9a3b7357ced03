#include "producers.h"

#include <stdio.h>
#include <time.h>

ackline_rabbitmq_options with_test_defaults(ackline_rabbitmq_options options)
{
    if (!options.url)
        options.url = broker_setting("URL");
    if (!options.delivery_timeout_ns)
        options.delivery_timeout_ns = 2 * GUARD_NS;
    if (!options.connect_timeout_ns)
        options.connect_timeout_ns = 2 * GUARD_NS;
    return options;
}

ackline_producer *open_rabbitmq(ackline_rabbitmq_options options)
{
    options = with_test_defaults(options);
    ackline_producer *producer;
    ASSERT_OK(ackline_rabbitmq_producer_create(engine, NULL, &options, &producer));
    return producer;
}

void flush(void)
{
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
}

ackline_health_state health_state(ackline_producer *producer)
{
    ackline_health health = ACKLINE_HEALTH();
    REQUIRE(ackline_producer_health(producer, &health) == ACKLINE_OK);
    return health.state;
}

bool is_tripped(ackline_producer *producer, const char *topic)
{
    return ackline_breaker_state(ackline_producer_breaker(producer), ackline_text(topic)) !=
           ACKLINE_CIRCUIT_CLOSED;
}

void replace_file(const char *path, const char *text)
{
    const char *draft = formatted("%s.new", path);
    FILE *file = fopen(draft, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0 && rename(draft, path) == 0);
}

void send_range(ackline_producer *producer, const char *topic, uint32_t first, uint32_t end)
{
    for (uint32_t token = first; token < end; token++)
        REQUIRE(send_numbered(producer, topic, token, GUARD_NS) == ACKLINE_OK);
}

uint32_t send_until_full(ackline_producer *producer, const char *topic, uint32_t first)
{
    static const char body[64 * 1024];
    for (uint32_t token = first; token < first + 2000; token++) {
        const ackline_message *message =
            MESSAGE(.topic = ackline_text(topic), .body = {body, sizeof body}, .token = token);
        ackline_status status = ackline_send(producer, message);
        if (status == ACKLINE_FULL)
            status = ackline_send_wait(producer, message, 10 * BRIEF_NS);
        if (status == ACKLINE_TIMEOUT)
            return token;
        REQUIRE(status == ACKLINE_OK);
    }
    abort_test("the ring fills", __FILE__, __LINE__);
}

uint32_t send_until_acked(ackline_producer *producer, const char *topic, uint32_t first)
{
    for (uint32_t token = first; token < first + GUARD_NS / BRIEF_NS; token++) {
        send_range(producer, topic, token, token + 1);
        flush();
        if (confirmation_of(token)->outcome == ACKLINE_ACKED)
            return token + 1;
        nanosleep(&(struct timespec){.tv_nsec = BRIEF_NS}, NULL);
    }
    abort_test("the producer recovers", __FILE__, __LINE__);
}

void expect_acked(uint32_t first, uint32_t end)
{
    for (uint32_t token = first; token < end; token++)
        if (confirmation_of(token)->outcome != ACKLINE_ACKED)
            cr_assert_fail("message %u: %s", token, confirmation_of(token)->reason);
}

void expect_not_acked(uint32_t token, ackline_outcome outcome, ackline_cause cause, int64_t code,
                      const char *words)
{
    const recorded_confirmation *got = confirmation_of(token);
    const bool is_retriable = got->flags & ACKLINE_CONFIRMATION_RETRIABLE;
    cr_assert(got->outcome == outcome && got->cause == cause && got->transport_code == code &&
                  strstr(got->reason, words) && is_retriable == (cause != ACKLINE_CAUSE_TOO_LARGE),
              "message %u: %s, %s, code %d, flags %u: %s", token,
              ackline_outcome_text(got->outcome), ackline_cause_text(got->cause),
              (int)got->transport_code, got->flags, got->reason);
}
