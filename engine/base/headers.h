/* The two headers that stand for a message's own fields: its parent and its id. */
#ifndef ACKLINE_ENGINE_BASE_HEADERS_H
#define ACKLINE_ENGINE_BASE_HEADERS_H

#include <ackline/extension.h>
#include <ackline/message.h>

#include "engine/base/bytes.h"

#define AKL_DEFAULT_ID_HEADER "MessageId"

static inline bool akl_is_traceparent(const ackline_header *header)
{
    static const char name[] = "traceparent";
    return __builtin_expect(header->name.size == sizeof name - 1, 0) &&
           memcmp(header->name.data, name, sizeof name - 1) == 0;
}

/* The first value of this header that is not empty; or no bytes. */
static inline ackline_bytes akl_header_value(const ackline_message *message, ackline_bytes name)
{
    for (size_t i = 0; i < message->header_count; i++) {
        if (akl_bytes_equal(message->headers[i].name, name) && message->headers[i].value.size)
            return message->headers[i].value;
    }
    return (ackline_bytes){0};
}

/*
 * Fills in a missing id and parent from their headers. `traceparent` leaves the headers, since a
 * transport writes its own. The rest move to `room`, which may be the message's own array.
 *
 * ACKLINE_INVALID: the parent was to come from a malformed header. All else is done.
 */
static inline ackline_status akl_lift_headers(ackline_message *message, ackline_header *room,
                                              ackline_bytes id_header)
{
    static const ackline_span_context none;
    ackline_span_context *parent = &message->parent;
    ackline_status status = ACKLINE_OK;
    size_t kept = 0;

    if (!message->id.size)
        message->id = akl_header_value(message, id_header);
    for (size_t i = 0; i < message->header_count; i++) {
        if (!akl_is_traceparent(&message->headers[i]))
            room[kept++] = message->headers[i];
        else if (!memcmp(parent->trace_id, none.trace_id, sizeof none.trace_id) ||
                 !memcmp(parent->span_id, none.span_id, sizeof none.span_id))
            status = ackline_traceparent_parse(message->headers[i].value, parent);
    }
    message->headers = room;
    message->header_count = kept;
    return status == ACKLINE_OK
               ? status
               : ackline_set_error(status, "the header \"traceparent\" is malformed");
}

#endif
