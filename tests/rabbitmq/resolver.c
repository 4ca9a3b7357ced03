/* Host names, with a getaddrinfo of the test's own that asks no name server. */
#include "scripted.h"

#include <dlfcn.h>
#include <netdb.h>

static gate slow_resolver;

TestSuite(resolver, .init = stage_begin, .fini = stage_end);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **out)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (hints->ai_flags & AI_NUMERICHOST)
        return real(host, port, hints, out);
    if (strcmp(host, "slow.invalid") == 0)
        gate_pass(&slow_resolver);
    if (strcmp(host, "two.invalid") != 0)
        return EAI_NONAME;

    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    REQUIRE(real("127.0.0.1", port, &numeric, out) == 0);
    return real("127.0.0.1", port, &numeric, &(*out)->ai_next);
}

Test(resolver, one_that_hangs_holds_up_neither_a_deadline_nor_destroy)
{
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = "amqp://slow.invalid", .delivery_timeout_ns = BRIEF_NS));
    send_range(producer, "orders", 0, 1);
    gate_await_reached(&slow_resolver, 1);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "still connecting");
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    ackline_producer_destroy(producer);
    gate_open(&slow_resolver);
}

Test(resolver, an_unknown_name_is_the_reason_given)
{
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = "amqp://absent.invalid", .delivery_timeout_ns = BRIEF_NS));
    ASSERT_OK(ackline_engine_start(engine));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "absent.invalid") == 1);
    send_range(producer, "orders", 0, 1);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_DISCONNECTED, 0, "cannot look the host up");
}

Test(resolver, the_second_address_is_tried_before_any_trouble_is_reported)
{
    const char *url = formatted("amqp://two.invalid:%u", script_listen());
    send_range(open_rabbitmq(RABBITMQ(.url = url)), "orders", 0, 1);
    script_accept();
    script_accept();
    script_log_in("/", "|guest|guest", AKL_AMQP_FRAME_MAX);
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(0, 1);
    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, ""), 0);
    script_hang_up();
}

Test(resolver, one_that_hangs_does_not_keep_the_next_host_from_being_dialled)
{
    const char *url = formatted("amqp://slow.invalid,127.0.0.1:%u", script_listen());
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = url, .connect_timeout_ns = BRIEF_NS));
    ASSERT_OK(ackline_engine_start(engine));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "look the host up: no answer") == 1);
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "127.0.0.1") == 1);
    ackline_producer_destroy(producer);
    gate_open(&slow_resolver);
}
