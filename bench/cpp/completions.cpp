#include "bench/cpp/completions.h"
#include "bench/pipelines/job.h"

#include <ackline/ackline.hpp>

namespace
{

constexpr uint64_t unused = UINT64_MAX;
constexpr size_t requests_per_sender = 1 << 17; /* more than the ring and the slots hold */
constexpr size_t lookahead = 32;

struct request final : ackline::completion {
    std::atomic<uint64_t> token{unused};

    void on_confirm(const ackline_confirmation &confirmation) override
    {
        /* Relaxed: the send orders the token before this, and a request holds nothing else. */
        if (confirmation.outcome == ACKLINE_ACKED)
            job_on_receipt(token.load(std::memory_order_relaxed), confirmation.topic.data);
        token.store(unused, std::memory_order_relaxed);
    }
};

struct alignas(BENCH_APART) sender_state {
    std::vector<request> requests{requests_per_sender};
    uint64_t token_excess = 0;
};

struct completions : pipeline {
    std::vector<sender_state> senders;
    ackline::engine engine;
    ackline::producer producer{engine, ACKLINE_PRODUCER_OPTIONS(), completions_create_broker};

    explicit completions(const pipeline &base) : pipeline(base), senders(base.setup.senders)
    {
        target = this;
    }
};

size_t offer(void *target, size_t sender, const ackline_message *message, size_t)
{
    auto *self = static_cast<completions *>(target);
    sender_state &own = self->senders[sender];
    request &next = own.requests[message->token % requests_per_sender];

    __builtin_prefetch(&own.requests[(message->token + lookahead) % requests_per_sender], 1);
    if (next.token.load(std::memory_order_relaxed) != unused)
        return 0;
    next.token.store(message->token, std::memory_order_relaxed);
    const ackline_status status = self->producer.send(*message, next);
    if (status == ACKLINE_OK) {
        own.token_excess += reinterpret_cast<uintptr_t>(&next) - message->token;
        return 1;
    }
    if (status != ACKLINE_FULL)
        bench_require_ok(status, "send");
    next.token.store(unused, std::memory_order_relaxed);
    return 0;
}

void drain(pipeline *base, uint64_t)
{
    auto *self = static_cast<completions *>(base);
    bench_require_ok(ackline_engine_flush(self->engine.get(), ACKLINE_FOREVER), "flush");
    for (const sender_state &each : self->senders)
        self->setup.token_excess += each.token_excess;
}

void destroy(pipeline *base)
{
    delete static_cast<completions *>(base);
}

} // namespace

pipeline *completions_open(const pipeline_setup *setup)
{
    auto *self = new completions({*setup, offer, nullptr, drain, destroy});
    bench_require_ok(ackline_engine_start(self->engine.get()), "start the engine");
    return self;
}
