/* A message's headers as AMQP's properties and typed headers. */
#ifndef AKL_RABBITMQ_PROPERTIES_H
#define AKL_RABBITMQ_PROPERTIES_H

#include "codec.h"
#include "settings.h"

/** Points into the message. */
typedef struct akl_amqp_properties {
    amqp_basic_properties_t basic;
    size_t size_bound; /* of what the headers add to the frame, besides one content-type */
    amqp_table_entry_t entries[ACKLINE_MAX_HEADERS + 1]; /* the spare is for traceparent */
} akl_amqp_properties;

/** Refuses a header that AMQP cannot carry, or that would close the channel. Any thread. */
ackline_status akl_amqp_properties_read(akl_amqp_properties *properties,
                                        const akl_amqp_settings *settings,
                                        const ackline_message *message);

/** The message's own, or else the producer's. */
ackline_bytes akl_amqp_exchange_of(const akl_amqp_settings *settings,
                                   const ackline_message *message);

static inline amqp_bytes_t akl_amqp_borrow(ackline_bytes bytes)
{
    return (amqp_bytes_t){.len = bytes.size, .bytes = (void *)bytes.data};
}

#endif
