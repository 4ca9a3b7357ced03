/* Sending: measure the message, ask the breaker, then claim, copy and commit. */
#include "engine/dispatch/send.h"

#include "engine/dispatch/confirm.h"
#include "engine/dispatch/measure.h"
#include "engine/observation/messaging.h"

/* The most messages that one claim takes, so that a long batch neither hogs nor delays. */
#define CHUNK 64

/* `extras` is NULL unless the record is extended. */
AKL_INLINE void write_and_commit(ackline_producer *producer, uint64_t position, uint32_t lines,
                                 const ackline_message *message, const akl_extras *extras)
{
    const akl_ring *ring = &producer->ring;
    akl_record *record = akl_ring_at(ring, position);
    const uint8_t mark = akl_ring_mark(ring, position);
    const ackline_span_context *context = &message->parent;
    ackline_span_context published;

    akl_ring_prefetch_to_write(record, lines);
    if (AKL_UNLIKELY(producer->engine->tracing.count)) {
        akl_trace_publish(producer, message, &published);
        context = &published;
    }
    akl_ring_commit(
        record, mark | (extras ? akl_record_write_extended(record, message, context, lines, extras)
                               : akl_record_write(record, message, context)));
}

ackline_status akl_ensure_open(ackline_producer *producer)
{
    const uint64_t flags = akl_ring_flags(&producer->ring);

    if (flags & AKL_TAIL_CLOSED)
        return ACKLINE_CLOSED;
    return flags & AKL_TAIL_GATED ? ackline_engine_start(producer->engine) : ACKLINE_OK;
}

ackline_status akl_count_refusal(ackline_producer *producer, ackline_status status)
{
    /* Relaxed: a count. */
    if (status != ACKLINE_OK && status <= ACKLINE_INVALID)
        atomic_fetch_add_explicit(&producer->refused[status], 1, memory_order_relaxed);
    return status;
}

static void ask_for_room(ackline_producer *producer, uint32_t lines, uint32_t who)
{
    /* [wanted] relaxed: the unpark makes the pump read it. If it already says as much, the pump
     * has yet to clear it, and will announce room after this refusal. */
    uint32_t wanted = atomic_load_explicit(&producer->wanted, memory_order_relaxed), next;
    do {
        const uint32_t fewest = wanted >> AKL_WANTED_LINES_SHIFT;
        next = (wanted && fewest < lines ? fewest : lines) << AKL_WANTED_LINES_SHIFT | who |
               (wanted & (AKL_WANTED_BY_HOST | AKL_WANTED_BY_WAITER));
        if (next == wanted)
            return;
    } while (!atomic_compare_exchange_weak_explicit(&producer->wanted, &wanted, next,
                                                    memory_order_relaxed, memory_order_relaxed));
    akl_unpark(&producer->parker);
}

static ackline_status send_through_ring(ackline_producer *producer, const akl_measured *measured,
                                        const akl_extras *extras)
{
    akl_claim claim;

    for (;;) {
        const akl_claim_result result = akl_ring_claim(&producer->ring, measured->lines, 1, &claim);
        if (result == AKL_CLAIMED)
            break;
        const ackline_status status =
            result == AKL_CLAIM_FULL ? ACKLINE_FULL : akl_ensure_open(producer);
        if (status != ACKLINE_OK)
            return status;
    }
    write_and_commit(producer, claim.position, measured->lines, measured->message,
                     measured->is_extended ? extras : NULL);
    if (claim.must_wake)
        akl_unpark(&producer->parker);
    return ACKLINE_OK;
}

static akl_extras extras_for(const ackline_producer *producer, const ackline_message *message)
{
    return (akl_extras){
        .accepted_ns = producer->is_timed || message->timeout_ns ? akl_now(producer->engine) : 0,
    };
}

/* Otherwise the breaker has to admit the message, which may make it a probe. */
AKL_INLINE bool has_closed_circuit(const ackline_producer *producer, const ackline_message *message)
{
    return AKL_LIKELY(akl_breaker_is_quiet(&producer->breaker)) ||
           akl_breaker_is_closed(&producer->breaker, akl_wire_topic(producer, message));
}

/* Any message to any producer. `who` is told of room after ACKLINE_FULL, and may be zero. */
static ackline_status submit(ackline_producer *producer, const ackline_message *message,
                             akl_claimant *claimant, uint32_t who)
{
    const bool is_quiet = akl_breaker_is_quiet(&producer->breaker);
    akl_measured measured;
    ackline_status status = akl_measure(producer, message, claimant || !is_quiet, &measured);

    if (status != ACKLINE_OK)
        return status;
    akl_prepared_thread();

    const ackline_bytes topic = akl_wire_topic(producer, measured.message);
    akl_extras extras = extras_for(producer, measured.message);
    extras.claimant = claimant;
    if (!is_quiet && !akl_breaker_admit(&producer->breaker, topic,
                                        claimant || producer->is_fail_fast, &extras.probe))
        return akl_ring_flags(&producer->ring) & AKL_TAIL_CLOSED ? ACKLINE_CLOSED : ACKLINE_TRIPPED;

    status = producer->is_inline ? akl_send_inline(producer, measured.message, &extras)
                                 : send_through_ring(producer, &measured, &extras);
    if (status != ACKLINE_OK && extras.probe)
        akl_breaker_withdraw(&producer->breaker, topic, extras.probe);
    if (status == ACKLINE_FULL && who)
        ask_for_room(producer, measured.lines, who);
    return status;
}

__attribute__((noinline)) static ackline_status send_in_full(ackline_producer *producer,
                                                             const ackline_message *message)
{
    const ackline_status status = akl_check_producer(producer);
    return status != ACKLINE_OK
               ? status
               : akl_count_refusal(producer, submit(producer, message, NULL, AKL_WANTED_BY_HOST));
}

/* What most sends need, and nothing else. False leaves all as it was. */
AKL_INLINE bool send_simple(ackline_producer *producer, const ackline_message *message)
{
    akl_claim claim;

    if (AKL_UNLIKELY(!producer || !message || !producer->is_plain ||
                     producer->fork_generation != akl_prepared_thread()->prepared_in))
        return false;
    const uint32_t lines = akl_measure_simple(producer, message);
    if (AKL_UNLIKELY(!lines || !has_closed_circuit(producer, message) ||
                     akl_ring_claim(&producer->ring, lines, 1, &claim) != AKL_CLAIMED))
        return false;
    write_and_commit(producer, claim.position, lines, message, NULL);
    if (AKL_UNLIKELY(claim.must_wake))
        akl_unpark(&producer->parker);
    return true;
}

ackline_status ackline_send(ackline_producer *producer, const ackline_message *message)
{
    return send_simple(producer, message) ? ACKLINE_OK : send_in_full(producer, message);
}

ackline_status akl_send_claimed(ackline_producer *producer, const ackline_message *message,
                                akl_claimant *claimant)
{
    const ackline_status status = akl_check_producer(producer);
    return status != ACKLINE_OK ? status : submit(producer, message, claimant, 0);
}

typedef struct chunk {
    uint32_t count, total_lines;
    uint64_t is_extended; /* a bit for each message */
    uint32_t lines[CHUNK];
} chunk;

/* Takes messages up to the first that has to go alone, or to be refused. */
static void measure_chunk(const ackline_producer *producer, const ackline_message *messages,
                          size_t count, chunk *out)
{
    out->count = out->total_lines = 0;
    out->is_extended = 0;
    for (uint32_t i = 0; i < count && i < CHUNK && out->total_lines <= producer->ring.mask; i++) {
        uint32_t lines = producer->is_plain ? akl_measure_simple(producer, &messages[i]) : 0;
        if (!lines) {
            akl_measured measured;
            if (messages[i].struct_size != sizeof *messages ||
                akl_measure(producer, &messages[i], false, &measured) != ACKLINE_OK)
                return;
            lines = measured.lines;
            out->is_extended |= (uint64_t)measured.is_extended << i;
        }
        if (!has_closed_circuit(producer, &messages[i]))
            return;
        out->lines[out->count++] = lines;
        out->total_lines += lines;
    }
}

/* Accepts a prefix under one claim, and returns its length. */
static size_t send_chunk(ackline_producer *producer, const ackline_message *messages, size_t count)
{
    chunk planned;
    akl_claim claim;

    measure_chunk(producer, messages, count, &planned);
    for (;;) {
        if (!planned.count)
            return 0;
        const akl_claim_result result =
            akl_ring_claim(&producer->ring, planned.total_lines, planned.count, &claim);
        if (result == AKL_CLAIMED)
            break;
        if (result != AKL_CLAIM_FULL)
            return 0;
        while (planned.count && planned.total_lines > claim.room)
            planned.total_lines -= planned.lines[--planned.count];
    }

    for (uint32_t i = 0; i < planned.count; claim.position += planned.lines[i++]) {
        if (planned.is_extended >> i & 1) {
            const akl_extras extras = extras_for(producer, &messages[i]);
            write_and_commit(producer, claim.position, planned.lines[i], &messages[i], &extras);
        } else {
            write_and_commit(producer, claim.position, planned.lines[i], &messages[i], NULL);
        }
    }
    if (claim.must_wake)
        akl_unpark(&producer->parker);
    return planned.count;
}

ackline_status ackline_send_batch(ackline_producer *producer, const ackline_message *messages,
                                  size_t count, size_t *accepted)
{
    ackline_status status = akl_check_producer(producer);
    size_t done = 0;

    if (!accepted)
        return ackline_set_error(ACKLINE_INVALID, "accepted is NULL");
    *accepted = 0;
    if (status != ACKLINE_OK || !count)
        return status;
    if (!messages)
        return send_in_full(producer, NULL);
    akl_prepared_thread();

    const size_t stride = messages->struct_size;
    while (done < count && status == ACKLINE_OK) {
        const ackline_message *next = (const void *)((const char *)messages + done * stride);
        size_t taken = 0;
        if (stride == sizeof *messages && !producer->is_inline)
            taken = send_chunk(producer, next, count - done);
        if (!taken) {
            status = send_in_full(producer, next);
            taken = status == ACKLINE_OK;
        }
        done += taken;
    }
    *accepted = done;
    return status;
}

ackline_status ackline_send_wait(ackline_producer *producer, const ackline_message *message,
                                 uint64_t timeout_ns)
{
    if (send_simple(producer, message))
        return ACKLINE_OK;
    if (akl_this_thread.frame || akl_check_producer(producer) != ACKLINE_OK)
        return send_in_full(producer, message);

    ackline_engine *engine = producer->engine;
    ackline_status status = submit(producer, message, NULL, 0);
    const uint64_t deadline_ns = status == ACKLINE_FULL ? akl_deadline_after(timeout_ns) : 0;

    while (status == ACKLINE_FULL) {
        if (akl_deadline_passed(deadline_ns)) {
            akl_count_refusal(producer, ACKLINE_FULL);
            return ACKLINE_TIMEOUT;
        }
        const uint32_t key = akl_event_key(akl_room_event(producer));
        status = submit(producer, message, NULL, AKL_WANTED_BY_WAITER);
        if (status != ACKLINE_FULL)
            break;
        if (!akl_is_polled(engine) || !akl_poll_serve(engine, 1))
            akl_event_wait(akl_room_event(producer), key, deadline_ns);
        status = submit(producer, message, NULL, 0);
    }
    return akl_count_refusal(producer, status);
}
