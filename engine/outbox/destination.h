/* A destination's settings, checked and with the defaults filled in. */
#ifndef ACKLINE_ENGINE_OUTBOX_DESTINATION_H
#define ACKLINE_ENGINE_OUTBOX_DESTINATION_H

#include <ackline/outbox.h>

#define AKL_MAX_DESTINATIONS 256
#define AKL_MAX_WORKERS 256

bool akl_is_printable_name(const char *text, size_t max_bytes);

/* `*out` is one block from the engine's allocator, with all that it points to. */
ackline_status akl_destination_copy(ackline_engine *engine, const ackline_destination *given,
                                    ackline_destination **out);

static inline bool akl_destination_is_served(const ackline_destination *destination)
{
    return destination->producer || destination->handler;
}

bool akl_destination_subscribes(const ackline_destination *destination, ackline_bytes topic);

/* NULL if it has none for this type. */
const ackline_decoder *akl_destination_decoder(const ackline_destination *destination,
                                               ackline_bytes type);

/* How long to wait after this many failed attempts. */
uint64_t akl_destination_retry_delay_ns(const ackline_destination *destination, uint32_t attempts);

#endif
