#include "parcel.h"

#include <ackline/memory.h>
#include <stdalign.h>
#include <string.h>

size_t akl_parcel_size(const ackline_message *message)
{
    size_t size = sizeof(akl_parcel) + message->id.size + message->topic.size + message->key.size +
                  message->body.size;
    for (size_t i = 0; i < message->header_count; i++)
        size +=
            sizeof(ackline_header) + message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

static ackline_bytes copy_bytes(char **cursor, ackline_bytes bytes)
{
    const ackline_bytes copy = {*cursor, bytes.size};
    if (bytes.size)
        *cursor = mempcpy(*cursor, bytes.data, bytes.size);
    return copy;
}

akl_parcel *akl_parcel_pack(const ackline_message *message, const ackline_allocator *allocator)
{
    const size_t size = akl_parcel_size(message);
    akl_parcel *parcel = allocator->allocate(size, alignof(akl_parcel), allocator->user);
    if (!parcel)
        return NULL;
    *parcel = (akl_parcel){.message = *message, .size = size, .allocator = *allocator};

    char *cursor = (char *)&parcel->headers[message->header_count];
    parcel->message.body = copy_bytes(&cursor, message->body);
    parcel->message.id = copy_bytes(&cursor, message->id);
    parcel->message.topic = copy_bytes(&cursor, message->topic);
    parcel->message.key = copy_bytes(&cursor, message->key);
    parcel->message.headers = parcel->headers;
    for (size_t i = 0; i < message->header_count; i++) {
        parcel->headers[i].name = copy_bytes(&cursor, message->headers[i].name);
        parcel->headers[i].value = copy_bytes(&cursor, message->headers[i].value);
    }
    return parcel;
}

void ackline_bus_release(const ackline_message *message)
{
    akl_parcel *parcel = (akl_parcel *)message;
    if (parcel)
        parcel->allocator.release(parcel, parcel->allocator.user);
}
