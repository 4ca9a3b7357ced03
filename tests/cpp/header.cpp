/* ackline.hpp: its handles, completions and awaitable. */
#include <ackline/ackline.hpp>
#include <ackline/transport.h>

#include <criterion/criterion.h>
#include <cstdlib>
#include <latch>
#include <optional>

using namespace std::chrono_literals;

static thread_local size_t allocations;

/* Not inlined, so that GCC does not see a pointer from new reach free. */
[[gnu::noinline]] void *operator new(size_t size)
{
    allocations++;
    void *memory = std::malloc(size ? size : 1);
    return memory ? memory : throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void *memory) noexcept
{
    std::free(memory);
}

[[gnu::noinline]] void operator delete(void *memory, size_t) noexcept
{
    std::free(memory);
}

static_assert(!std::is_copy_constructible_v<ackline::producer>);
static_assert(std::is_nothrow_move_constructible_v<ackline::producer>);
static_assert(ackline::ns(2ms) == 2000000);
static_assert(ackline::ns(std::chrono::hours::max()) == ACKLINE_FOREVER);

namespace
{

struct detached {
    struct promise_type {
        detached get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        template <class Awaitable> Awaitable await_transform(Awaitable by_value)
        {
            return by_value;
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::abort();
        }
    };
};

ackline_message to(std::string_view topic)
{
    return ACKLINE_MESSAGE(.topic = ackline::bytes(topic), .token = 77);
}

ackline::engine polled_engine(std::string *log = nullptr)
{
    const auto keep = [](const ackline_log_entry *entry, void *kept) noexcept {
        if (kept)
            *static_cast<std::string *>(kept) += entry->text;
    };
    return ackline::engine(
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL, .on_log = keep, .user = log));
}

void flush(const ackline::engine &engine)
{
    cr_assert_eq(ackline_engine_flush(engine.get(), ackline::ns(60s)), ACKLINE_OK);
}

bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != text.npos;
}

template <class Action> void assert_invalid(const char *part, Action action)
{
    try {
        action();
    } catch (const ackline::error &thrown) {
        cr_assert_eq(thrown.status(), ACKLINE_INVALID);
        cr_assert(contains(thrown.what(), part), "%s", thrown.what());
        return;
    }
    cr_assert_fail("nothing was thrown for %s", part);
}

struct awaited : ackline::result {
    bool has_resumed = false;
};

detached send_one(const ackline::producer &producer, ackline_message message, awaited &out)
{
    const ackline::result result = co_await producer.async_send(message);
    out = {result, true};
}

detached send_many(const ackline::producer &producer, int count, std::atomic<int> &acked,
                   std::latch &ended)
{
    for (int i = 0; i < count; i++) {
        const ackline::result result = co_await producer.async_send(to("a"));
        acked += result ? 1 : 0;
    }
    ended.count_down();
}

} // namespace

Test(handles, a_failed_set_up_throws_its_cause)
{
    const ackline::engine engine;
    assert_invalid("confirm_threads", [] {
        const ackline::engine made(ACKLINE_ENGINE_OPTIONS(.confirm_threads = 999));
    });
    assert_invalid("must start with", [&] { const ackline::producer made(engine, "pigeon://"); });
    assert_invalid("must start with", [&] { const ackline::store made(engine, "pigeon://"); });
    assert_invalid("a completion", [&] {
        int mine = 0;
        const ackline::producer made(engine, ACKLINE_PRODUCER_OPTIONS(.user = &mine),
                                     ackline_memory_producer_create, nullptr);
    });
}

Test(handles, an_engine_and_a_store_last_as_long_as_what_was_made_on_them)
{
    std::string log;
    int confirmed = 0;
    ackline::callback done{[&](const ackline_confirmation &) { confirmed++; }};
    std::optional<ackline::producer> producer;
    std::optional<ackline::outbox> outbox;
    {
        const ackline::engine engine = polled_engine(&log);
        producer = ackline::producer(engine, "memory://");
        outbox.emplace(engine, ackline::store(engine));
    }
    const ackline_destination destination =
        ACKLINE_DESTINATION(.id = "d", .producer = producer->get());
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.destination = "d");
    const ackline_message message = to("a");
    ackline::check(ackline_outbox_add(outbox->get(), &destination));
    ackline::check(ackline_outbox_start(outbox->get()));
    ackline::check(ackline_outbox_schedule(outbox->get(), &message, &options, nullptr));
    ackline::check(ackline_outbox_drain(outbox->get(), ackline::ns(60s)));
    outbox.reset();

    cr_assert_eq(producer->send(to("a"), done), ACKLINE_OK);
    producer.reset();
    cr_assert_eq(confirmed, 1);
    cr_assert_str_empty(log.c_str());
}

Test(completion, each_hears_its_own_message_and_nothing_is_allocated)
{
    struct request final : ackline::completion {
        int calls = 0;
        ackline_outcome outcome = ACKLINE_UNKNOWN;
        void on_confirm(const ackline_confirmation &confirmation) override
        {
            calls++;
            outcome = confirmation.outcome;
        }
    } requests[100], refused;
    const ackline::engine engine = polled_engine();
    const ackline::producer producer(engine, "memory://", {{"fail_topic", "bad"}});
    int refusals = 0;

    const size_t before = allocations;
    for (int i = 0; i < 100; i++)
        refusals += producer.send(to(i % 2 ? "bad" : "good"), requests[i]) != ACKLINE_OK;
    refusals += producer.send(to("good")) != ACKLINE_OK;
    const ackline_status flushed = ackline_engine_flush(engine.get(), ACKLINE_FOREVER);
    const size_t after = allocations;
    cr_assert_eq(after, before);
    cr_assert_eq(refusals, 0);
    cr_assert_eq(flushed, ACKLINE_OK);

    cr_assert_eq(producer.send(to(std::string(300, 'x')), refused), ACKLINE_TOO_LARGE);
    flush(engine);
    cr_assert_eq(refused.calls, 0);
    for (int i = 0; i < 100; i++) {
        cr_assert_eq(requests[i].calls, 1);
        cr_assert_eq(requests[i].outcome, i % 2 ? ACKLINE_FAILED : ACKLINE_ACKED);
    }
    cr_assert(contains(engine.metrics(), "} 101\n"));
}

Test(completion, an_exception_is_logged_and_later_messages_are_confirmed)
{
    std::string log;
    int confirmed = 0;
    ackline::callback standard{[](auto &) { throw std::runtime_error("100%s broken"); }};
    ackline::callback other{[](auto &) { throw 1; }};
    ackline::callback quiet{[&](auto &) { confirmed++; }};
    const ackline::engine engine = polled_engine(&log);
    const ackline::producer producer(engine, "memory://", {{"max_in_flight", "1"}});

    cr_assert_eq(producer.send(to("a"), standard), ACKLINE_OK);
    cr_assert_eq(producer.send(to("a"), other), ACKLINE_OK);
    cr_assert_eq(producer.send(to("a"), quiet), ACKLINE_OK);
    flush(engine);
    cr_assert_eq(confirmed, 1);
    cr_assert(contains(log, "a completion threw: 100%s broken"));
    cr_assert(contains(log, "not a std::exception"));
}

Test(awaitable, it_gives_all_that_the_broker_said)
{
    const auto answer = [](ackline_producer *from, const ackline_message *message,
                           ackline_delivery delivery, void *) noexcept {
        const ackline_settlement placed =
            ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_OFFSET, .outcome = ACKLINE_ACKED,
                               .partition = 3, .offset = 41);
        const ackline_settlement denied =
            ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_DENIED,
                               .reason = "not yours", .transport_code = 403);
        ackline_transport_settle(from, delivery,
                                 ackline::view(message->topic) == "good" ? &placed : &denied);
        return ACKLINE_OFFER_TAKEN;
    };
    const ackline_transport transport = ACKLINE_TRANSPORT(.system = "test", .send = answer);
    awaited good, bad;
    const ackline::engine engine = polled_engine();
    const ackline::producer producer(engine, ACKLINE_PRODUCER_OPTIONS(), ackline_producer_create,
                                     &transport, nullptr);

    send_one(producer, to("good"), good);
    send_one(producer, to("bad"), bad);
    cr_assert(!good.has_resumed && !bad.has_resumed);
    flush(engine);
    cr_assert(good && good.flags == ACKLINE_CONFIRMATION_OFFSET);
    cr_assert(good.partition == 3 && good.offset == 41);
    cr_assert(bad.has_resumed && !bad && bad.status == ACKLINE_OK &&
              bad.cause == ACKLINE_CAUSE_DENIED);
    cr_assert_eq(bad.transport_code, 403);
    cr_assert_str_eq(bad.reason, "not yours");
}

Test(awaitable, a_refusal_goes_on_at_once_with_its_cause)
{
    awaited large, late;
    const ackline::engine engine = polled_engine();
    const ackline::producer producer(engine, "memory://");

    send_one(producer, to(std::string(300, 'x')), large);
    cr_assert(large.has_resumed && !large && large.status == ACKLINE_TOO_LARGE);
    cr_assert(contains(large.reason, "topic"), "%s", large.reason);
    ackline::check(ackline_producer_close_begin(producer.get(), 0));
    send_one(producer, to("a"), late);
    cr_assert(late.has_resumed && late.status == ACKLINE_CLOSED && late.outcome == ACKLINE_FAILED);
    cr_assert_str_eq(late.reason, "closed");
}

Test(awaitable, a_deadline_that_has_passed_is_still_a_deadline)
{
    const auto busy = [](ackline_producer *, const ackline_message *, ackline_delivery,
                         void *) noexcept { return ACKLINE_OFFER_BUSY; };
    const ackline_transport transport = ACKLINE_TRANSPORT(.system = "test", .send = busy);
    awaited late;
    const ackline::engine engine = polled_engine();
    const ackline::producer producer(engine, ACKLINE_PRODUCER_OPTIONS(), ackline_producer_create,
                                     &transport, nullptr);
    ackline_message message = to("a");
    message.confirm_timeout_ns = ackline::ns(-1s);

    send_one(producer, message, late);
    flush(engine);
    cr_assert(late.has_resumed && late.cause == ACKLINE_CAUSE_EXPIRED);
}

Test(awaitable, inline_sends_do_not_nest)
{
    std::atomic<int> acked = 0;
    std::latch ended(1);
    const ackline::engine engine;
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.flags = ACKLINE_MEMORY_INLINE);
    const ackline::producer producer(engine, ACKLINE_PRODUCER_OPTIONS(),
                                     ackline_memory_producer_create, &memory);

    send_many(producer, 100000, acked, ended);
    cr_assert(ended.try_wait());
    cr_assert_eq(acked.load(), 100000);
}

Test(awaitable, confirmations_that_race_their_sends_resume_each_coroutine_once)
{
    std::atomic<int> acked = 0;
    std::latch ended(32);
    const ackline::engine engine(ACKLINE_ENGINE_OPTIONS(.confirm_threads = 4));
    const ackline::producer producer(engine, "memory://");

    for (int i = 0; i < 32; i++)
        send_many(producer, 500, acked, ended);
    ended.wait();
    cr_assert_eq(acked.load(), 32 * 500);
}
