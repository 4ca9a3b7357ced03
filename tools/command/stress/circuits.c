/*
 * The part of a round that checks what opens a circuit, with the default share of failures and
 * several workers counting at once. Each step is flushed, so no order of the workers excuses a
 * wrong state.
 */
#include "command/console.h"
#include "command/stress/modes.h"

#include <ackline/ackline.h>

#define HOUR_NS (3600 * AKL_NS_PER_SECOND)

typedef struct step {
    uint32_t messages, failure_period; /* a period of zero fails none */
    ackline_circuit after;
} step;

/* A healthy topic, then noise, then an outage. */
static const step steps[] = {
    {400, 0, ACKLINE_CIRCUIT_CLOSED},
    {400, 20, ACKLINE_CIRCUIT_CLOSED},
    {100, 1, ACKLINE_CIRCUIT_OPEN},
};

static bool should_fail(const ackline_message *message, void *user)
{
    (void)user;
    return message->token;
}

static void run_step(ackline_engine *engine, ackline_producer *producer, const step *next,
                     uint64_t *figures)
{
    ackline_message message = ACKLINE_MESSAGE(.topic = ackline_text("circuit"));

    for (uint32_t i = 1; i <= next->messages; i++) {
        message.token = next->failure_period && i % next->failure_period == 0;
        figures[AKL_STRESS_STALLS] +=
            ackline_send_wait(producer, &message, AKL_STRESS_STALL_NS) != ACKLINE_OK;
    }
    figures[AKL_STRESS_STALLS] += ackline_engine_flush(engine, AKL_STRESS_STALL_NS) != ACKLINE_OK;
    figures[AKL_STRESS_CIRCUITS_OFF] +=
        ackline_breaker_state(ackline_producer_breaker(producer), message.topic) != next->after;
}

bool akl_stress_circuits(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT])
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.confirm_threads = (uint32_t)plan->workers,
                               .log_level = ACKLINE_LOG_ERROR, .on_log = akl_console_log);
    const ackline_producer_options limits =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 4096, .max_in_flight = 64, .breaker_max_topics = 16,
                                 .breaker_cooldown_ns = HOUR_NS);
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.should_fail = should_fail);
    ackline_engine *engine;
    ackline_producer *producer;

    const bool is_open =
        akl_succeeded(ackline_engine_create(&options, &engine)) &&
        akl_succeeded(ackline_memory_producer_create(engine, &limits, &memory, &producer));
    for (size_t i = 0; is_open && i < sizeof steps / sizeof *steps; i++)
        run_step(engine, producer, &steps[i], figures);
    ackline_engine_destroy(engine);
    return is_open;
}
