/* What `ackline send` was asked to do, and the ways of doing it. */
#ifndef AKL_COMMAND_SEND_H
#define AKL_COMMAND_SEND_H

#include "command/input.h"
#include "command/kafka_options.h"

typedef struct akl_send_request {
    akl_input input;
    akl_target target;
    akl_kafka_options kafka;
    const char *outbox_url, *destination;
    bool json, trace, no_relay;
} akl_send_request;

/** Each returns the exit status that the outcomes call for, whatever lines were bad. */
int akl_send_direct(akl_send_request *request);
int akl_send_through_outbox(akl_send_request *request);

#endif
