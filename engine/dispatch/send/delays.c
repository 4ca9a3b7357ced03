#include "engine/dispatch/send/delays.h"

#include "engine/dispatch/send/measure.h"
#include "engine/dispatch/send/send.h"

/* A due time must fit beside the flag in a slot's occupant. */
#define LATEST_DUE_NS (AKL_OCCUPANT_DELAYED - 2)
#define DROPPED_KEY 0
/* A ticket is a serial number above an index into `by_ticket`. */
#define TICKET_INDEX_BITS 24

void akl_delays_init(akl_delays *delays, uint32_t capacity, size_t max_bytes)
{
    pthread_mutex_init(&delays->mutex, NULL);
    delays->capacity = capacity;
    delays->max_bytes = max_bytes;
}

void akl_delays_destroy(akl_delays *delays, ackline_engine *engine)
{
    ackline_engine_release(engine, delays->waiting.nodes);
    pthread_mutex_destroy(&delays->mutex);
}

/* Made at the first delayed send, which most producers never see. */
static bool make_tables(akl_delays *delays, const ackline_engine *engine)
{
    const size_t capacity = delays->capacity;
    void **tables =
        akl_allocate(&engine->environment, capacity * (2 * sizeof(void *) + sizeof(uint32_t)),
                     _Alignof(max_align_t));
    if (!tables)
        return false;
    delays->waiting.nodes = (akl_heap_node **)tables;
    delays->by_ticket = (akl_delayed **)(tables + capacity);
    delays->free_tickets = (uint32_t *)(tables + 2 * capacity);
    return true;
}

static uint32_t ticket_index(uint64_t ticket)
{
    return (uint32_t)(ticket & ((UINT64_C(1) << TICKET_INDEX_BITS) - 1));
}

static akl_delayed *entry_of(akl_heap_node *node)
{
    return node ? AKL_CONTAINER_OF(node, akl_delayed, node) : NULL;
}

static size_t size_of(const akl_delayed *entry)
{
    return (size_t)akl_record_lines(entry->record) * AKL_LINE;
}

static void drop(akl_delays *delays, akl_delayed *entry, ackline_cause cause)
{
    entry->dropped = cause;
    akl_heap_remove(&delays->waiting, &entry->node);
    akl_heap_push(&delays->waiting, &entry->node, DROPPED_KEY);
}

static ackline_status add(akl_delays *delays, const ackline_engine *engine, akl_delayed *entry)
{
    if (delays->is_closed)
        return ACKLINE_CLOSED;
    if (akl_delays_count(delays) == delays->capacity ||
        delays->bytes + size_of(entry) > delays->max_bytes) {
        delays->has_refused = true;
        return ACKLINE_FULL;
    }
    if (!delays->by_ticket && !make_tables(delays, engine))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the timer queue");

    const uint32_t index =
        delays->free_count ? delays->free_tickets[--delays->free_count] : delays->ticket_count++;
    entry->ticket = ++delays->accepted << TICKET_INDEX_BITS | index;
    delays->by_ticket[index] = entry;
    delays->bytes += size_of(entry);
    akl_heap_push(&delays->waiting, &entry->node, entry->due_ns + 1);
    /* Relaxed: [unpark] tells the pump, and the mutex tells close. */
    atomic_fetch_add_explicit(&delays->count, 1, memory_order_relaxed);
    return ACKLINE_OK;
}

static akl_delayed *make_entry(ackline_engine *engine, const ackline_message *message,
                               akl_layout layout, uint64_t delay_ns)
{
    const uint64_t due_ns = akl_add_saturating(akl_now(&engine->environment), delay_ns);
    akl_delayed *entry = ackline_engine_allocate(
        engine, sizeof *entry + (size_t)akl_lines_for(layout.size) * AKL_LINE);

    if (entry) {
        *entry = (akl_delayed){.due_ns = due_ns < LATEST_DUE_NS ? due_ns : LATEST_DUE_NS,
                               .record = (akl_record *)(entry + 1)};
        entry->expiry_ns =
            akl_least(akl_end_of_timeout(entry->due_ns, message->timeout_ns),
                      akl_end_of_timeout(entry->due_ns, message->confirm_timeout_ns));
        akl_record_write_context(entry->record, &message->parent);
        entry->record->sizes = akl_record_sizes(message, layout);
        akl_record_write(entry->record, message, layout, &(akl_admission){0});
    }
    return entry;
}

static ackline_status delay(ackline_producer *producer, const ackline_message *message,
                            uint64_t delay_ns, uint64_t *ticket)
{
    akl_delays *delays = &producer->delays;
    akl_lifted spare;
    akl_layout layout;

    ackline_status status = akl_read_and_measure(producer, &message, &spare, &layout);
    if (status == ACKLINE_OK)
        status = akl_ensure_open(producer);
    if (status != ACKLINE_OK)
        return status;
    /* For what the pump adds when it comes due. */
    akl_layout_add(&layout, AKL_RECORD_TIMED | AKL_RECORD_EXTRAS);
    akl_delayed *entry = make_entry(producer->engine, message, layout, delay_ns);
    if (!entry)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a delayed message");

    pthread_mutex_lock(&delays->mutex);
    status = add(delays, producer->engine, entry);
    const bool is_first = status == ACKLINE_OK &&
                          (!entry->node.index || entry->expiry_ns < delays->earliest_expiry_ns);
    if (is_first)
        delays->earliest_expiry_ns = akl_least(delays->earliest_expiry_ns, entry->expiry_ns);
    if (ticket)
        *ticket = entry->ticket;
    pthread_mutex_unlock(&delays->mutex);

    if (is_first)
        akl_unpark(&producer->parker);
    if (status != ACKLINE_OK)
        ackline_engine_release(producer->engine, entry);
    return status;
}

ackline_status ackline_send_after(ackline_producer *producer, const ackline_message *message,
                                  uint64_t delay_ns, uint64_t *ticket)
{
    const ackline_status status = akl_check_producer(producer);

    if (ticket)
        *ticket = 0;
    return status != ACKLINE_OK
               ? status
               : akl_count_refusal(producer, delay(producer, message, delay_ns, ticket));
}

ackline_status ackline_send_cancel(ackline_producer *producer, uint64_t ticket)
{
    const ackline_status status = akl_check_producer(producer);
    if (status != ACKLINE_OK)
        return status;

    akl_delays *delays = &producer->delays;
    const uint32_t index = ticket_index(ticket);

    pthread_mutex_lock(&delays->mutex);
    akl_delayed *entry = index < delays->ticket_count ? delays->by_ticket[index] : NULL;
    const bool is_waiting =
        entry && entry->ticket == ticket && entry != delays->taken && !entry->dropped;
    if (is_waiting)
        drop(delays, entry, ACKLINE_CAUSE_CANCELLED);
    pthread_mutex_unlock(&delays->mutex);

    if (!is_waiting)
        return ACKLINE_NOT_FOUND;
    akl_unpark(&producer->parker);
    return ACKLINE_OK;
}

void akl_delays_close(akl_delays *delays, uint64_t now_ns)
{
    pthread_mutex_lock(&delays->mutex);
    for (uint32_t i = 0; !delays->is_closed && i < delays->ticket_count; i++) {
        akl_delayed *entry = delays->by_ticket[i];
        if (entry && entry != delays->taken && !entry->dropped && entry->due_ns > now_ns)
            drop(delays, entry, ACKLINE_CAUSE_CLOSED);
    }
    delays->is_closed = true;
    pthread_mutex_unlock(&delays->mutex);
}

static uint64_t first_due(const akl_delays *delays)
{
    const akl_delayed *first = entry_of(akl_heap_least(&delays->waiting));
    const uint64_t waiting = !first ? UINT64_MAX : first->dropped ? 0 : first->due_ns;
    return delays->taken && delays->taken->due_ns < waiting ? delays->taken->due_ns : waiting;
}

bool akl_delays_owe(akl_delays *delays, uint64_t now_ns)
{
    pthread_mutex_lock(&delays->mutex);
    const uint64_t due_ns = first_due(delays);
    pthread_mutex_unlock(&delays->mutex);
    return due_ns != UINT64_MAX && due_ns <= now_ns;
}

bool akl_delays_has_dropped(akl_delays *delays)
{
    pthread_mutex_lock(&delays->mutex);
    const akl_delayed *first = entry_of(akl_heap_least(&delays->waiting));
    const bool has = (first && first->dropped) || (delays->taken && delays->taken->dropped);
    pthread_mutex_unlock(&delays->mutex);
    return has;
}

uint64_t akl_delays_expire(akl_delays *delays, uint64_t now_ns)
{
    pthread_mutex_lock(&delays->mutex);
    if (now_ns >= delays->earliest_expiry_ns) {
        delays->earliest_expiry_ns = AKL_NEVER;
        for (uint32_t i = 0; i < delays->ticket_count; i++) {
            akl_delayed *entry = delays->by_ticket[i];
            if (!entry || entry->dropped)
                continue;
            if (now_ns < entry->expiry_ns)
                delays->earliest_expiry_ns =
                    akl_least(delays->earliest_expiry_ns, entry->expiry_ns);
            else if (entry == delays->taken)
                entry->dropped = ACKLINE_CAUSE_EXPIRED;
            else
                drop(delays, entry, ACKLINE_CAUSE_EXPIRED);
        }
    }
    const uint64_t next_ns = delays->earliest_expiry_ns;
    pthread_mutex_unlock(&delays->mutex);
    return next_ns;
}

uint64_t akl_delays_mark_due(akl_delays *delays, uint64_t now_ns)
{
    pthread_mutex_lock(&delays->mutex);
    const uint64_t due_ns = first_due(delays);
    delays->marked_ns = now_ns;
    delays->marked_arrivals = delays->waiting.arrivals;
    pthread_mutex_unlock(&delays->mutex);
    return due_ns;
}

akl_delayed *akl_delays_peek(akl_delays *delays, bool may_take_marked)
{
    pthread_mutex_lock(&delays->mutex);
    akl_delayed *entry = entry_of(akl_heap_least(&delays->waiting));
    if (!entry || !entry->dropped) {
        if (entry && !delays->taken && may_take_marked && entry->due_ns <= delays->marked_ns &&
            entry->node.arrival < delays->marked_arrivals) {
            akl_heap_remove(&delays->waiting, &entry->node);
            delays->taken = entry;
        }
        entry = delays->taken;
    }
    pthread_mutex_unlock(&delays->mutex);
    return entry;
}

bool akl_delays_finish(akl_delays *delays, ackline_engine *engine, akl_delayed *entry)
{
    pthread_mutex_lock(&delays->mutex);
    if (entry == delays->taken)
        delays->taken = NULL;
    else
        akl_heap_remove(&delays->waiting, &entry->node);
    delays->by_ticket[ticket_index(entry->ticket)] = NULL;
    delays->free_tickets[delays->free_count++] = ticket_index(entry->ticket);
    delays->bytes -= size_of(entry);
    /* [delays-count] release. */
    atomic_fetch_sub_explicit(&delays->count, 1, memory_order_release);
    const bool has_refused = delays->has_refused;
    delays->has_refused = false;
    pthread_mutex_unlock(&delays->mutex);

    ackline_engine_release(engine, entry);
    return has_refused;
}
