#include "engine/dispatch/record.h"

void akl_record_write_headers(unsigned char *to, const ackline_message *message)
{
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_header *header = &message->headers[i];
        const uint32_t sizes[2] = {(uint32_t)header->name.size, (uint32_t)header->value.size};

        memcpy(to, sizes, sizeof sizes);
        to = akl_copy(to + sizeof sizes, header->name.data, sizes[0]);
        to = akl_copy(to, header->value.data, sizes[1]);
    }
}

void akl_record_read_headers(const unsigned char *from, ackline_header *headers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t sizes[2];

        memcpy(sizes, from, sizeof sizes);
        from += sizeof sizes;
        headers[i] = (ackline_header){{from, sizes[0]}, {from + sizes[0], sizes[1]}};
        from += (size_t)sizes[0] + sizes[1];
    }
}
