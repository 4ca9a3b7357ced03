#include "manual_transport.h"

typedef struct pump_job {
    void (*run)(void *argument);
    void *argument;
} pump_job;

static _Atomic(const pump_job *) next_job;
static latch jobs_done;
static latch offered[COUNT_OF(manual.deliveries)];

static void start(ackline_producer *self, void *state)
{
    REQUIRE(self != NULL && state == &manual);
    latch_arrive(&manual.started);
}

static ackline_offer take(ackline_producer *self, const ackline_message *message,
                          ackline_delivery delivery, void *state)
{
    REQUIRE(self != NULL && state == &manual && delivery != 0);
    REQUIRE(latch_count(&manual.started) > latch_count(&manual.stopped));
    if (manual.busy) {
        latch_arrive(&manual.refused);
        return ACKLINE_OFFER_BUSY;
    }
    REQUIRE(message->token < COUNT_OF(manual.deliveries));
    manual.deliveries[message->token] = delivery;
    latch_arrive(&offered[message->token]);
    latch_arrive(&manual.taken);
    return ACKLINE_OFFER_TAKEN;
}

static void run_job(ackline_producer *self, ackline_watch *watch, void *state)
{
    REQUIRE(self != NULL && state == &manual);
    REQUIRE(watch->fd == -1 && watch->timeout_ns == ACKLINE_FOREVER);
    const pump_job *job = atomic_exchange(&next_job, NULL);
    if (job) {
        job->run(job->argument);
        latch_arrive(&jobs_done);
    }
}

static void stop(ackline_producer *self, void *state)
{
    REQUIRE(self != NULL && state == &manual);
    latch_arrive(&manual.stopped);
}

static void destroy(void *state)
{
    REQUIRE(state == &manual);
    latch_arrive(&manual.destroyed);
}

manual_transport manual = {
    .callbacks = ACKLINE_TRANSPORT(.system = "manual", .start = start, .send = take,
                                   .poll = run_job, .stop = stop, .destroy = destroy),
};

void open_manual(void)
{
    open_transport(&manual.callbacks, &manual);
}

void on_pump(void (*job)(void *argument), void *argument)
{
    static pump_job posted;
    uint32_t done = latch_count(&jobs_done);
    posted = (pump_job){job, argument};
    next_job = &posted;
    ackline_transport_wake(producer);
    latch_await(&jobs_done, done + 1);
}

typedef struct settle_call {
    uint64_t token;
    const ackline_settlement *settlement;
    ackline_status status;
} settle_call;

static void run_settle(void *argument)
{
    settle_call *call = argument;
    call->status =
        ackline_transport_settle(producer, manual.deliveries[call->token], call->settlement);
}

ackline_status settle(uint64_t token, const ackline_settlement *settlement)
{
    latch_await(&offered[token], 1);
    settle_call call = {.token = token, .settlement = settlement};
    on_pump(run_settle, &call);
    return call.status;
}

void settle_as(uint64_t token, ackline_outcome outcome)
{
    const ackline_settlement settlement = ACKLINE_SETTLEMENT(.outcome = outcome);
    REQUIRE_EQ(settle(token, &settlement), ACKLINE_OK);
}
