#include "engine/dispatch/record.h"

static void write_headers(unsigned char *to, const ackline_message *message)
{
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_header *header = &message->headers[i];
        const uint32_t sizes[2] = {(uint32_t)header->name.size, (uint32_t)header->value.size};

        memcpy(to, sizes, sizeof sizes);
        to = akl_copy(to + sizeof sizes, header->name.data, sizes[0]);
        to = akl_copy(to, header->value.data, sizes[1]);
    }
}

static void read_headers(const unsigned char *from, ackline_header *headers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t sizes[2];

        memcpy(sizes, from, sizeof sizes);
        from += sizeof sizes;
        headers[i] = (ackline_header){{from, sizes[0]}, {from + sizes[0], sizes[1]}};
        from += (size_t)sizes[0] + sizes[1];
    }
}

uint64_t akl_record_write_extended(akl_record *record, const ackline_message *message,
                                   const ackline_span_context *context, uint32_t lines,
                                   const akl_extras *extras)
{
    record->key_size = 0;
    record->flags = message->flags & ACKLINE_MESSAGE_PARTITION
                        ? AKL_RECORD_EXTENDED | AKL_RECORD_PARTITION
                        : AKL_RECORD_EXTENDED;
    write_headers(akl_record_write_fields(record, message), message);
    ((akl_extension *)(record + lines))[-1] = (akl_extension){
        .extras = *extras,
        .timeout_ns = message->timeout_ns,
        .partition = message->partition,
        .key_size = (uint32_t)message->key.size,
        .body_size = (uint32_t)message->body.size,
        .header_count = (uint32_t)message->header_count,
    };
    return (uint64_t)lines << 32 | akl_record_write_envelope(record, message, context);
}

void akl_record_read(akl_record *record, ackline_bytes default_topic, ackline_message *message,
                     ackline_header *headers)
{
    const akl_extension plain = {.key_size = record->key_size,
                                 .body_size = (uint32_t)(record->sizes >> 32)};
    const akl_extension *extension = record->flags ? akl_record_extension(record) : &plain;

    akl_record_read_fields(record, extension->key_size, extension->body_size, default_topic,
                           message);
    message->struct_size = sizeof *message;
    message->flags = record->flags & AKL_RECORD_PARTITION ? ACKLINE_MESSAGE_PARTITION : 0;
    message->headers = headers;
    message->header_count = extension->header_count;
    message->timeout_ns = extension->timeout_ns;
    message->partition = extension->partition;
    read_headers((const unsigned char *)message->body.data + message->body.size, headers,
                 message->header_count);
}
