/* What a benchmark measures: an engine and its producer, with or without an outbox in front. */
#ifndef AKL_COMMAND_BENCH_SINK_H
#define AKL_COMMAND_BENCH_SINK_H

#include "command/bench/plan.h"
#include "command/bench/recorder.h"
#include "command/relay_plan.h"
#include "engine/base/clock.h"

#include <semaphore.h>
#include <stdatomic.h>

#define AKL_BENCH_WAIT_NS (50 * AKL_NS_PER_MS) /* how long a wait may take to notice the end */

typedef struct akl_bench_sink {
    ackline_engine *engine;
    ackline_producer *producer;
    akl_relay_plan relay_plan;
    ackline_store *store;
    ackline_outbox *outbox;
    char run_id[37]; /* starts the id of each record */

    bool is_in_memory; /* there is no broker */
    bool is_closed_loop;
    sem_t window; /* a sender takes one for each message, and its outcome gives that back */
    /* An outbox retries for ever, so its first failure ends the run. Relaxed: guards nothing. */
    atomic_bool has_failed;
    _Atomic uint64_t last_record_ns; /* of an outbox's last outcome; relaxed, read after a flush */
    akl_recorder confirm_ns, store_ns; /* from the time in each message's token, unless zero */
} akl_bench_sink;

/** Returns an exit status, once the producer has connected or is down. Always release the sink. */
int akl_bench_sink_open(akl_bench_sink *sink, const akl_bench_plan *plan);

/** Any thread. `number` is unique in the run. ACKLINE_TIMEOUT means no room yet. */
ackline_status akl_bench_sink_offer(akl_bench_sink *sink, const ackline_message *message,
                                    uint64_t number);

/** False if outcomes are still owed after `timeout_ns`. */
bool akl_bench_sink_flush(akl_bench_sink *sink, uint64_t timeout_ns);

/** Stop waiting for the broker, and settle what is in flight. Nothing can be sent afterwards. */
void akl_bench_sink_give_up(akl_bench_sink *sink);

bool akl_bench_sink_has_failed(akl_bench_sink *sink);

/** Also removes the records that were left in the outbox. */
void akl_bench_sink_release(akl_bench_sink *sink);

#endif
