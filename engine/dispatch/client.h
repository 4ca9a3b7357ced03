/*
 * All that a part built on top of dispatch may ask of it, beyond the public headers.
 *
 * A client attaches to an engine, which then refuses to be destroyed under it, and shows its
 * metrics. Its messages take the same path as any others, but their confirmations run on a thread
 * of its own.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CLIENT_H
#define ACKLINE_ENGINE_DISPATCH_CLIENT_H

#include <ackline/producer.h>

#include "engine/telemetry/metrics/text.h"
#include "engine/telemetry/span.h"

#define AKL_MAX_REASON_BYTES 255

/* These live as long as the engine. */
typedef struct akl_services {
    const akl_environment *environment;
    akl_log *log;
    akl_tracing *tracing;
} akl_services;

akl_services akl_engine_services(ackline_engine *engine);
ackline_engine *akl_producer_engine(const ackline_producer *producer);
ackline_bytes akl_producer_id_header(const ackline_producer *producer);
bool akl_engine_is_polled(const ackline_engine *engine);

/* Poll mode: run up to `limit` of the confirmations now waiting, and leave the descriptor alone. */
size_t akl_poll_serve(ackline_engine *engine, size_t limit);

/* For a destroy call: false in a forked child and, with an error logged, inside a callback. */
bool akl_may_destroy(ackline_engine *engine, const char *call);

/* Logs, and returns as an error, that a client of this kind still uses what `call`
 * would destroy. */
ackline_status akl_refuse_destroy(ackline_engine *engine, const char *call, const char *kind);

typedef struct akl_client {
    const char *kind; /* what the log calls it */
    /* Runs under a lock, and must not block. */
    bool (*uses)(struct akl_client *client, const ackline_producer *producer);
    /* A render prepares every client before it waits for any. */
    void (*prepare_metrics)(struct akl_client *client);
    void (*add_metrics)(struct akl_client *client, uint64_t deadline_ns, akl_text *text);

    /* The engine's. */
    struct akl_client *next;
    uint32_t pins;
    bool is_detaching;
} akl_client;

void akl_engine_attach(ackline_engine *engine, akl_client *client);

/* Waits for the hooks that are running. */
void akl_engine_detach(ackline_engine *engine, akl_client *client);

/* What a send would say of the message itself. */
ackline_status akl_check_message(const ackline_producer *producer, const ackline_message *message);

typedef struct akl_settle_span {
    ackline_span_context context; /* with no observer, the message's */
    bool is_open;
    akl_span span;
} akl_settle_span;

/* One send's outcome, in the client's own memory. */
typedef struct akl_completion {
    /* Runs on the pump or, for an inline producer, inside the send. It must not block. */
    void (*on_settled)(struct akl_completion *completion);
    void *user;
    /* In place of the producer's. `confirm_user` goes only to this one; NULL takes
     * the producer's. */
    void (*on_confirm)(const ackline_confirmation *confirmation, void *user);
    void *confirm_user;

    ackline_confirmation confirmation; /* from `on_settled` on */
    akl_settle_span settle;            /* from akl_completion_confirm on */

    /* The engine's. */
    uint32_t slot;
    uint64_t accepted_ns, probe;
    char reason[AKL_MAX_REASON_BYTES + 1];
} akl_completion;

/*
 * ackline_send, with the outcome going to `completion`. That and the message's id and topic must
 * last until akl_completion_end. It is always fail-fast, so it answers ACKLINE_TRIPPED while the
 * topic is open or another probe is out. A refusal is not counted, and ACKLINE_FULL does not arm
 * on_writable.
 */
ackline_status akl_send_with_completion(ackline_producer *producer, const ackline_message *message,
                                        akl_completion *completion);

/*
 * Begins the settle span, logs, tells the breaker, calls on_confirm and frees the slot. Flush and
 * close wait for this, so it should follow `on_settled` promptly.
 */
void akl_completion_confirm(akl_completion *completion);

/* Ends the settle span. */
void akl_completion_end(akl_completion *completion);

#endif
