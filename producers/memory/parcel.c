#include "parcel.h"

#include <ackline/memory.h>
#include <stdalign.h>

#include "engine/base/bytes.h"

size_t akl_parcel_size(const ackline_message *message)
{
    size_t size = sizeof(akl_parcel) + message->id.size + message->topic.size + message->key.size +
                  message->body.size;
    for (size_t i = 0; i < message->header_count; i++)
        size +=
            sizeof(ackline_header) + message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

akl_parcel *akl_parcel_pack(const ackline_message *message, const ackline_allocator *allocator)
{
    const size_t size = akl_parcel_size(message);
    akl_parcel *parcel = allocator->allocate(size, alignof(akl_parcel), allocator->user);
    if (!parcel)
        return NULL;
    *parcel = (akl_parcel){.message = *message, .size = size, .allocator = *allocator};

    char *cursor = (char *)&parcel->headers[message->header_count];
    parcel->message.body = akl_bytes_append(&cursor, message->body);
    parcel->message.id = akl_bytes_append(&cursor, message->id);
    parcel->message.topic = akl_bytes_append(&cursor, message->topic);
    parcel->message.key = akl_bytes_append(&cursor, message->key);
    parcel->message.headers = parcel->headers;
    for (size_t i = 0; i < message->header_count; i++) {
        parcel->headers[i].name = akl_bytes_append(&cursor, message->headers[i].name);
        parcel->headers[i].value = akl_bytes_append(&cursor, message->headers[i].value);
    }
    return parcel;
}

void ackline_bus_release(const ackline_message *message)
{
    akl_parcel *parcel = (akl_parcel *)message;
    if (parcel)
        parcel->allocator.release(parcel, parcel->allocator.user);
}
