/* Reading and checking one message that is to be scheduled, and finding who it is for. */
#ifndef ACKLINE_ENGINE_OUTBOX_WRITER_REQUEST_H
#define ACKLINE_ENGINE_OUTBOX_WRITER_REQUEST_H

#include "engine/outbox/outbox.h"

/* One call's arguments, in this version's structs. */
typedef struct akl_request {
    ackline_message message;
    ackline_schedule_options options;
    ackline_header headers[ACKLINE_MAX_HEADERS];
    char generated_id[37];
    size_t subscriber_count;
    const char *subscribers[AKL_MAX_DESTINATIONS];
} akl_request;

/* After OK the message has an id. */
ackline_status akl_request_read(const ackline_outbox *outbox, const ackline_message *message,
                                const ackline_schedule_options *options, akl_request *call);

/* Once the outbox has started. Refuses a message that one of them could never deliver. */
ackline_status akl_request_find_subscribers(const ackline_outbox *outbox, akl_request *call);

#endif
