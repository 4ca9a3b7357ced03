#include "bench/kafka/subject.h"
#include "bench/pipelines/job.h"

#include <stdatomic.h>
#include <stdio.h>

#define KEYS 1024
/* Enough to give the breaker the history that it has in a running gateway. */
#define FIRST_MESSAGES 200
#define FIRST_TOKEN UINT64_MAX

static atomic_bool is_connected; /* relaxed: read after a flush */

ackline_message gateway_message(uint64_t token)
{
    static const char body[JOB_BODY_BYTES];
    static char keys[KEYS][sizeof JOB_KEY];
    static const ackline_header headers[] = {
        {{JOB_TYPE_NAME, sizeof JOB_TYPE_NAME - 1}, {JOB_TYPE, sizeof JOB_TYPE - 1}},
        {{JOB_TENANT_NAME, sizeof JOB_TENANT_NAME - 1}, {JOB_TENANT, sizeof JOB_TENANT - 1}}};
    char *key = keys[token % KEYS];
    if (!*key)
        snprintf(key, sizeof *keys, "customer-%04u", (unsigned)(token % KEYS));
    return (ackline_message)ACKLINE_MESSAGE(.id = {JOB_ID, sizeof JOB_ID - 1},
                                            .key = {key, sizeof *keys - 1},
                                            .body = {body, sizeof body}, .headers = headers,
                                            .header_count = BENCH_COUNT(headers),
                                            .parent = {.trace_id = {1}, .span_id = {1}},
                                            .token = token);
}

void *open_connected(const subject *opened, const subject_setup *setup)
{
    void *state = opened->open(setup);
    const ackline_message first = gateway_message(FIRST_TOKEN);
    /* With a short deadline, the first tries may expire while it connects. */
    for (int tries = 0; !atomic_exchange_explicit(&is_connected, false, memory_order_relaxed);
         tries++) {
        bench_require(tries < 10, "deliver the first messages");
        for (int i = 0; i < FIRST_MESSAGES; i++)
            opened->send(state, &first);
        opened->flush(state);
    }
    return state;
}

void report_outcome(const subject_setup *setup, uint64_t token, bool is_acked)
{
    if (token == FIRST_TOKEN)
        atomic_store_explicit(&is_connected, is_acked, memory_order_relaxed);
    else
        setup->on_outcome(token, is_acked, setup->user);
}

void tally_outcome(uint64_t token, bool is_acked, void *user)
{
    outcome_tally *tally = user;
    atomic_fetch_add_explicit(&tally->acked, is_acked, memory_order_relaxed);
    if (tally->pace)
        bench_pace_confirmed(tally->pace, token);
}
