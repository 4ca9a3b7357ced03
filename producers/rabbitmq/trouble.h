/* Why something did not work, in the terms of a confirmation. */
#ifndef AKL_RABBITMQ_TROUBLE_H
#define AKL_RABBITMQ_TROUBLE_H

#include <ackline/transport.h>

typedef struct akl_amqp_trouble {
    ackline_cause cause; /* NONE: there is no trouble */
    uint16_t code;       /* the broker's reply code, or zero */
    char text[256];
} akl_amqp_trouble;

/** Returns false, for the caller to return in turn. */
bool akl_amqp_trouble_set(akl_amqp_trouble *trouble, ackline_cause cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** From the reply in a close or a return. */
void akl_amqp_trouble_from_reply(akl_amqp_trouble *trouble, uint16_t code, ackline_bytes text);

/** Only a message that is too large is not retriable: routes, rights and brokers can be mended. */
void akl_amqp_trouble_settle(const akl_amqp_trouble *trouble, ackline_producer *producer,
                             ackline_delivery delivery, ackline_outcome outcome);

#endif
