/* The memory producer: a transport that settles every message before its send returns. */
#include <ackline/extension.h>
#include <ackline/memory.h>
#include <ackline/transport.h>

#include "bus.h"
#include "engine/base/structs.h"

typedef struct memory_transport {
    ackline_memory_options options;
    ackline_engine *engine;
} memory_transport;

static const ackline_settlement injected_failure =
    ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_RETRIABLE, .outcome = ACKLINE_FAILED,
                       .cause = ACKLINE_CAUSE_REJECTED, .reason = "rejected by should_fail");

__attribute__((cold)) static ackline_offer
fail(ackline_producer *producer, ackline_delivery delivery, const ackline_settlement *failure)
{
    ackline_transport_settle(producer, delivery, failure);
    return ACKLINE_OFFER_TAKEN;
}

static ackline_status check_for_bus(const ackline_message *message, void *state)
{
    const memory_transport *memory = state;
    return akl_bus_check_size(memory->options.bus, message);
}

static ackline_offer memory_send(ackline_producer *producer, const ackline_message *message,
                                 ackline_delivery delivery, void *state)
{
    const ackline_memory_options *options = &((const memory_transport *)state)->options;

    if (options->should_fail && options->should_fail(message, options->user))
        return fail(producer, delivery, &injected_failure);
    /* The bus goes first, since a failed message must have been delivered nowhere. */
    if (options->bus) {
        const ackline_settlement *failure = akl_bus_deliver(options->bus, message);
        if (failure)
            return fail(producer, delivery, failure);
    }
    if (options->on_message)
        options->on_message(message, options->user);
    return ACKLINE_OFFER_ACKED;
}

static void memory_destroy(void *state)
{
    memory_transport *memory = state;
    if (memory->options.bus)
        akl_bus_drop(memory->options.bus);
    if (memory->options.destroy)
        memory->options.destroy(memory->options.user);
    ackline_engine_release(memory->engine, memory);
}

static ackline_status read_options(ackline_memory_options *ours,
                                   const ackline_memory_options *theirs)
{
    ackline_status status = akl_read_struct(ours, sizeof *ours, theirs, "ackline_memory_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(ours->flags, ACKLINE_MEMORY_INLINE, "ackline_memory_options");
    if (status == ACKLINE_OK && ours->bus)
        return akl_bus_check(ours->bus);
    return status;
}

ackline_status ackline_memory_producer_create(ackline_engine *engine,
                                              const ackline_producer_options *options,
                                              const ackline_memory_options *memory,
                                              ackline_producer **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;

    memory_transport settings = {.engine = engine};
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = read_options(&settings.options, memory);
    if (status != ACKLINE_OK)
        return status;

    memory_transport *state = ackline_engine_allocate(engine, sizeof *state);
    if (!state)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a memory producer");
    *state = settings;
    if (settings.options.bus)
        akl_bus_hold(settings.options.bus);

    const bool is_inline = settings.options.flags & ACKLINE_MEMORY_INLINE;
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TOMBSTONES | ACKLINE_TRANSPORT_TIMESTAMPS |
                                   (is_inline ? ACKLINE_TRANSPORT_INLINE : 0),
                          .system = "memory", .check = settings.options.bus ? check_for_bus : NULL,
                          .send = memory_send, .destroy = memory_destroy);
    status = ackline_producer_create(engine, options, &transport, state, out);
    if (status != ACKLINE_OK) {
        state->options.destroy = NULL;
        memory_destroy(state);
    }
    return status;
}
