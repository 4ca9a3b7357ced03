/* Sending: measure the message, ask the breaker, then claim, copy and commit. */
#include "engine/dispatch/send/send.h"

#include "engine/dispatch/confirm/confirm.h"
#include "engine/dispatch/send/measure.h"
#include "engine/dispatch/spans.h"

/* The most messages that one claim takes, so that a long batch neither hogs nor delays. */
#define CHUNK 64

/* After claiming a record with a timeout. */
AKL_INLINE void tell_pump_of_timeout(ackline_producer *producer)
{
    /* [timeouts] Either the pump sees the claim, or this sees the flag clear. */
    akl_fence_after_rmw();
    if (!atomic_load_explicit(&producer->has_new_timeouts, memory_order_relaxed)) {
        atomic_store_explicit(&producer->has_new_timeouts, true, memory_order_relaxed);
        akl_unpark(&producer->parker);
    }
}

AKL_INLINE uint64_t acceptance_time(const ackline_producer *producer, bool has_timeout)
{
    const akl_environment *environment = &producer->engine->environment;

    if (has_timeout || producer->has_exact_times)
        return akl_now(environment);
    return producer->is_timed ? akl_coarse_now(environment) : 0;
}

AKL_INLINE void write_and_commit(ackline_producer *producer, akl_thread *thread, uint64_t position,
                                 const ackline_message *message, akl_layout layout,
                                 const akl_admission *admission)
{
    const akl_ring *ring = &producer->ring;
    akl_record *record = akl_ring_at(ring, position);
    const uint64_t sizes = akl_record_sizes(message, layout) | akl_ring_mark(ring, position);

    akl_ring_prefetch(record, akl_lines_for(layout.size), true);
    if (AKL_UNLIKELY(producer->engine->tracing.count)) {
        ackline_span_context published;
        akl_trace_publish(producer, thread, message, &published);
        akl_record_write_context(record, &published);
    } else {
        akl_record_write_context(record, &message->parent);
    }
    akl_record_write(record, message, layout, admission);
    akl_ring_commit(record, sizes);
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

AKL_INLINE ackline_status send_through_ring(ackline_producer *producer, akl_thread *thread,
                                            const ackline_message *message, akl_layout layout,
                                            const akl_admission *admission)
{
    akl_claim claim;

    for (;;) {
        const akl_claim_result result =
            akl_ring_claim(&producer->ring, akl_lines_for(layout.size), 1, &claim);
        if (AKL_LIKELY(result == AKL_CLAIMED))
            break;
        const ackline_status status =
            result == AKL_CLAIM_FULL ? ACKLINE_FULL : akl_ensure_open(producer);
        if (status != ACKLINE_OK)
            return status;
    }
    if (AKL_UNLIKELY(layout.flags & AKL_RECORD_EXTRAS) && akl_has_timeout(message))
        tell_pump_of_timeout(producer);
    write_and_commit(producer, thread, claim.position, message, layout, admission);
    if (AKL_UNLIKELY(claim.must_wake))
        akl_unpark(&producer->parker);
    return ACKLINE_OK;
}

/* Otherwise the breaker has to admit the message, which may make it a probe. */
AKL_INLINE bool has_closed_circuit(const ackline_producer *producer, const ackline_message *message)
{
    return AKL_LIKELY(akl_breaker_is_quiet(&producer->breaker)) ||
           akl_breaker_is_closed(&producer->breaker, akl_wire_topic(producer, message));
}

static ackline_status submit_lifted(ackline_producer *producer, const ackline_message *message,
                                    akl_completion *completion, uint32_t who);

/* Any message to any producer. `who` is told of room after ACKLINE_FULL, and may be zero. */
AKL_INLINE ackline_status submit(ackline_producer *producer, const ackline_message *message,
                                 akl_completion *completion, uint32_t who)
{
    akl_thread *thread = akl_prepared_thread();
    ackline_message spare;
    akl_layout layout;

    message = akl_read_message(message, &spare);
    if (AKL_UNLIKELY(!message))
        return ACKLINE_INVALID;
    ackline_status status = akl_measure(producer, message, &layout);
    if (AKL_UNLIKELY(status != ACKLINE_OK))
        return status == AKL_NEEDS_LIFTING ? submit_lifted(producer, message, completion, who)
                                           : status;

    akl_admission admission = {acceptance_time(producer, akl_has_timeout(message)), 0, completion};
    /* A client keeps its messages, and so loses nothing by waiting in the ring. */
    const bool is_refused = akl_refuses_all(producer) && !completion;
    if (AKL_UNLIKELY(is_refused || !akl_breaker_is_quiet(&producer->breaker))) {
        uint64_t probe;
        if (is_refused || !akl_breaker_admit(&producer->breaker, akl_wire_topic(producer, message),
                                             completion || producer->is_fail_fast, &probe))
            return akl_ring_flags(&producer->ring) & AKL_TAIL_CLOSED ? ACKLINE_CLOSED
                                                                     : ACKLINE_TRIPPED;
        admission.probe = probe;
    }
    if (AKL_UNLIKELY(admission.probe || completion))
        akl_layout_add(&layout, AKL_RECORD_EXTRAS);

    status = AKL_UNLIKELY(producer->is_inline)
                 ? akl_send_inline(producer, message, admission)
                 : send_through_ring(producer, thread, message, layout, &admission);
    if (AKL_LIKELY(status == ACKLINE_OK))
        return ACKLINE_OK;
    if (admission.probe)
        akl_breaker_withdraw(&producer->breaker, akl_wire_topic(producer, message),
                             admission.probe);
    if (status == ACKLINE_FULL && who)
        ask_for_room(producer, akl_lines_for(layout.size), who);
    return status;
}

/* The one copy of submit besides that in ackline_send, whose constant arguments save registers. */
__attribute__((noinline)) static ackline_status try_submit(ackline_producer *producer,
                                                           const ackline_message *message,
                                                           akl_completion *completion, uint32_t who)
{
    return submit(producer, message, completion, who);
}

/* Apart, so that other sends do not have its copy in their frames. */
__attribute__((noinline)) static ackline_status submit_lifted(ackline_producer *producer,
                                                              const ackline_message *message,
                                                              akl_completion *completion,
                                                              uint32_t who)
{
    akl_lifted lifted;

    message = akl_lift(producer, message, &lifted);
    return message ? try_submit(producer, message, completion, who) : ACKLINE_INVALID;
}

__attribute__((noinline)) ackline_status ackline_send(ackline_producer *producer,
                                                      const ackline_message *message)
{
    ackline_status status = akl_check_producer(producer);

    if (AKL_UNLIKELY(status != ACKLINE_OK))
        return status;
    status = submit(producer, message, NULL, AKL_WANTED_BY_HOST);
    return AKL_LIKELY(status == ACKLINE_OK) ? status : akl_count_refusal(producer, status);
}

ackline_status akl_send_with_completion(ackline_producer *producer, const ackline_message *message,
                                        akl_completion *completion)
{
    const ackline_status status = akl_check_producer(producer);
    if (status != ACKLINE_OK)
        return status;

    completion->confirmation = akl_blank_confirmation(producer);
    completion->confirmation.id = message->id;
    completion->confirmation.topic = akl_wire_topic(producer, message);
    return try_submit(producer, message, completion, 0);
}

typedef struct chunk {
    uint32_t count, lines;
    bool has_timeout;
    akl_layout layouts[CHUNK];
} chunk;

/* Takes messages up to the first that has to go alone, or to be refused. */
static void measure_chunk(const ackline_producer *producer, const ackline_message *messages,
                          size_t count, chunk *out)
{
    const size_t most = akl_least(count, CHUNK);
    bool has_timeout = false;
    uint32_t taken = 0, lines = 0;

    for (; taken < most && lines <= producer->ring.mask; taken++) {
        const ackline_message *message = &messages[taken];
        akl_layout layout;
        if (AKL_UNLIKELY(message->struct_size != sizeof *message ||
                         akl_measure(producer, message, &layout) != ACKLINE_OK ||
                         !has_closed_circuit(producer, message)))
            break;
        out->layouts[taken] = layout;
        lines += akl_lines_for(layout.size);
        has_timeout |= akl_has_timeout(message);
    }
    out->count = taken;
    out->lines = lines;
    out->has_timeout = has_timeout;
}

/* Accepts a prefix under one claim and one reading of the clock, and returns its length. */
static size_t send_chunk(ackline_producer *producer, const ackline_message *messages, size_t count)
{
    akl_thread *thread = akl_prepared_thread();
    chunk planned;
    akl_claim claim;

    measure_chunk(producer, messages, count, &planned);
    const akl_admission admission = {.accepted_ns = acceptance_time(producer, planned.has_timeout)};
    for (;;) {
        if (!planned.count)
            return 0;
        const akl_claim_result result =
            akl_ring_claim(&producer->ring, planned.lines, planned.count, &claim);
        if (result == AKL_CLAIMED)
            break;
        if (result != AKL_CLAIM_FULL)
            return 0;
        while (planned.count && planned.lines > claim.room)
            planned.lines -= akl_lines_for(planned.layouts[--planned.count].size);
    }

    for (uint32_t i = 0; i < planned.count; i++) {
        write_and_commit(producer, thread, claim.position, &messages[i], planned.layouts[i],
                         &admission);
        claim.position += akl_lines_for(planned.layouts[i].size);
    }
    if (planned.has_timeout)
        tell_pump_of_timeout(producer);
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
        return ackline_send(producer, NULL);

    const size_t stride = messages->struct_size;
    while (done < count && status == ACKLINE_OK) {
        const ackline_message *next = (const void *)((const char *)messages + done * stride);
        size_t taken = 0;
        if (stride == sizeof *messages && !producer->is_inline && !akl_refuses_all(producer))
            taken = send_chunk(producer, next, count - done);
        if (!taken) {
            status = ackline_send(producer, next);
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
    if (akl_this_thread.frame || akl_check_producer(producer) != ACKLINE_OK)
        return ackline_send(producer, message);

    ackline_engine *engine = producer->engine;
    ackline_status status = try_submit(producer, message, NULL, 0);
    const uint64_t deadline_ns = status == ACKLINE_FULL ? akl_deadline_after(timeout_ns) : 0;

    while (status == ACKLINE_FULL) {
        if (akl_deadline_passed(deadline_ns)) {
            akl_count_refusal(producer, ACKLINE_FULL);
            return ACKLINE_TIMEOUT;
        }
        const uint32_t key = akl_event_key(akl_room_event(producer));
        status = try_submit(producer, message, NULL, AKL_WANTED_BY_WAITER);
        if (status != ACKLINE_FULL)
            break;
        if (!akl_is_polled(engine) || !akl_poll_serve(engine, 1))
            akl_event_wait(akl_room_event(producer), key, deadline_ns);
        status = try_submit(producer, message, NULL, 0);
    }
    return akl_count_refusal(producer, status);
}
