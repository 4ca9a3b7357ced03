#include "owned_message.h"

#include <ackline/memory.h>
#include <stdalign.h>

#include "engine/base/message_copy.h"

size_t akl_owned_message_size(const ackline_message *message)
{
    return sizeof(akl_owned_message) + akl_message_copy_size(message);
}

akl_owned_message *akl_owned_message_create(const ackline_message *message,
                                            const ackline_allocator *allocator)
{
    const size_t size = akl_owned_message_size(message);
    akl_owned_message *owned =
        allocator->allocate(size, alignof(akl_owned_message), allocator->user);
    if (!owned)
        return NULL;
    *owned = (akl_owned_message){.size = size, .allocator = *allocator};
    owned->message = akl_message_copy(message, owned->headers);
    return owned;
}

void ackline_bus_release(const ackline_message *message)
{
    akl_owned_message *owned = (akl_owned_message *)message;
    if (owned)
        owned->allocator.release(owned, owned->allocator.user);
}
