/* Copying a message, and all that it points to, into one block. */
#ifndef ACKLINE_ENGINE_BASE_MESSAGE_COPY_H
#define ACKLINE_ENGINE_BASE_MESSAGE_COPY_H

#include <ackline/message.h>

#include "engine/base/bytes.h"

/* The room that its headers and its bytes need. */
static inline size_t akl_message_copy_size(const ackline_message *message)
{
    size_t size = message->id.size + message->topic.size + message->key.size + message->body.size;
    for (size_t i = 0; i < message->header_count; i++)
        size +=
            sizeof(ackline_header) + message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

/* The result points into `room`, which takes the headers, then the body, and then the rest. */
static inline ackline_message akl_message_copy(const ackline_message *message, ackline_header *room)
{
    ackline_message copy = *message;
    char *cursor = (char *)&room[message->header_count];

    copy.body = akl_bytes_append(&cursor, message->body);
    copy.id = akl_bytes_append(&cursor, message->id);
    copy.topic = akl_bytes_append(&cursor, message->topic);
    copy.key = akl_bytes_append(&cursor, message->key);
    copy.headers = room;
    for (size_t i = 0; i < message->header_count; i++) {
        room[i].name = akl_bytes_append(&cursor, message->headers[i].name);
        room[i].value = akl_bytes_append(&cursor, message->headers[i].value);
    }
    return copy;
}

#endif
