#include "error.h"

#include "codec.h"

#include <stdarg.h>
#include <stdio.h>

bool akl_amqp_error_set(akl_amqp_error *error, ackline_cause cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->cause = cause;
    error->code = 0;
    error->is_isolated = false;
    return false;
}

static ackline_cause cause_of(uint16_t code)
{
    switch (code) {
    case AMQP_NO_ROUTE:
    case AMQP_NOT_FOUND:
        return ACKLINE_CAUSE_UNROUTABLE;
    case AMQP_ACCESS_REFUSED:
    case AMQP_NOT_ALLOWED:
        return ACKLINE_CAUSE_DENIED;
    case AMQP_CONNECTION_FORCED:
    case AMQP_INTERNAL_ERROR:
        return ACKLINE_CAUSE_DISCONNECTED;
    default:
        return ACKLINE_CAUSE_REJECTED;
    }
}

void akl_amqp_error_from_reply(akl_amqp_error *error, uint16_t code, ackline_bytes text)
{
    akl_amqp_error_set(error, cause_of(code), "%.*s", (int)text.size,
                       text.size ? (const char *)text.data : "");
    error->code = code;
}

void akl_amqp_error_settle(const akl_amqp_error *error, ackline_producer *producer,
                           ackline_delivery delivery, ackline_outcome outcome)
{
    const bool is_final = error->cause == ACKLINE_CAUSE_TOO_LARGE;
    const uint32_t flags = (is_final ? 0 : ACKLINE_CONFIRMATION_RETRIABLE) |
                           (error->is_isolated ? ACKLINE_CONFIRMATION_ISOLATED : 0);
    const ackline_settlement settlement =
        ACKLINE_SETTLEMENT(.flags = flags, .outcome = outcome, .cause = error->cause,
                           .reason = error->text, .transport_code = error->code);
    ackline_transport_settle(producer, delivery, &settlement);
}
