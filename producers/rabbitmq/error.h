/* Why something did not work, in the terms of a confirmation. */
#ifndef AKL_RABBITMQ_ERROR_H
#define AKL_RABBITMQ_ERROR_H

#include <ackline/transport.h>

typedef struct akl_amqp_error {
    ackline_cause cause; /* NONE: there is no error */
    uint16_t code;       /* the broker's reply code, or zero */
    bool is_isolated;    /* it says nothing of the topic, so it moves no circuit */
    char text[256];
} akl_amqp_error;

/** Returns false, for the caller to return in turn. */
bool akl_amqp_error_set(akl_amqp_error *error, ackline_cause cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** From the reply in a close or a return. */
void akl_amqp_error_from_reply(akl_amqp_error *error, uint16_t code, ackline_bytes text);

/** Only a message that is too large is not retriable: routes, rights and brokers can be mended. */
void akl_amqp_error_settle(const akl_amqp_error *error, ackline_producer *producer,
                           ackline_delivery delivery, ackline_outcome outcome);

#endif
