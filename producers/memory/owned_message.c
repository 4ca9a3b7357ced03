#include "owned_message.h"

#include <ackline/memory.h>
#include <stdalign.h>

#include "engine/base/bytes.h"

size_t akl_owned_message_size(const ackline_message *message)
{
    size_t size = sizeof(akl_owned_message) + message->id.size + message->topic.size +
                  message->key.size + message->body.size;
    for (size_t i = 0; i < message->header_count; i++)
        size +=
            sizeof(ackline_header) + message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

akl_owned_message *akl_owned_message_create(const ackline_message *message,
                                            const ackline_allocator *allocator)
{
    const size_t size = akl_owned_message_size(message);
    akl_owned_message *owned =
        allocator->allocate(size, alignof(akl_owned_message), allocator->user);
    if (!owned)
        return NULL;
    *owned = (akl_owned_message){.message = *message, .size = size, .allocator = *allocator};

    char *cursor = (char *)&owned->headers[message->header_count];
    owned->message.body = akl_bytes_append(&cursor, message->body);
    owned->message.id = akl_bytes_append(&cursor, message->id);
    owned->message.topic = akl_bytes_append(&cursor, message->topic);
    owned->message.key = akl_bytes_append(&cursor, message->key);
    owned->message.headers = owned->headers;
    for (size_t i = 0; i < message->header_count; i++) {
        owned->headers[i].name = akl_bytes_append(&cursor, message->headers[i].name);
        owned->headers[i].value = akl_bytes_append(&cursor, message->headers[i].value);
    }
    return owned;
}

void ackline_bus_release(const ackline_message *message)
{
    akl_owned_message *owned = (akl_owned_message *)message;
    if (owned)
        owned->allocator.release(owned, owned->allocator.user);
}
