/* The memory producer: a transport that settles every message before its send returns. */
#include <ackline/extension.h>
#include <ackline/memory.h>
#include <ackline/transport.h>

typedef struct memory_transport {
    ackline_memory_options options;
    ackline_engine *engine;
} memory_transport;

__attribute__((cold)) static ackline_offer reject(ackline_producer *producer,
                                                  ackline_delivery delivery, const char *reason)
{
    const ackline_settlement settlement =
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_RETRIABLE, .outcome = ACKLINE_FAILED,
                           .cause = ACKLINE_CAUSE_REJECTED, .reason = reason);
    ackline_transport_settle(producer, delivery, &settlement);
    return ACKLINE_OFFER_TAKEN;
}

static ackline_offer memory_send(ackline_producer *producer, const ackline_message *message,
                                 ackline_delivery delivery, void *state)
{
    const ackline_memory_options *options = &((const memory_transport *)state)->options;

    if (options->should_fail && options->should_fail(message, options->user))
        return reject(producer, delivery, "rejected by should_fail");
    if (options->on_message)
        options->on_message(message, options->user);
    return ACKLINE_OFFER_ACKED;
}

static void memory_destroy(void *state)
{
    memory_transport *memory = state;
    ackline_engine_release(memory->engine, memory);
}

static ackline_status read_options(ackline_memory_options *ours,
                                   const ackline_memory_options *theirs)
{
    ackline_status status =
        ackline_read_struct(ours, sizeof *ours, theirs, "ackline_memory_options");
    if (status == ACKLINE_OK && (ours->flags & ~ACKLINE_MEMORY_INLINE))
        return ackline_set_error(ACKLINE_INVALID, "ackline_memory_options has unknown flags 0x%x",
                                 ours->flags & ~ACKLINE_MEMORY_INLINE);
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

    const bool is_inline = settings.options.flags & ACKLINE_MEMORY_INLINE;
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = is_inline ? ACKLINE_TRANSPORT_INLINE : 0, .system = "memory",
                          .send = memory_send, .destroy = memory_destroy);
    status = ackline_producer_create(engine, options, &transport, state, out);
    if (status != ACKLINE_OK)
        memory_destroy(state);
    return status;
}
