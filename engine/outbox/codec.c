#include "engine/outbox/codec.h"

#include "engine/outbox/row.h"

const char *akl_names_fault(ackline_bytes id, ackline_bytes topic, ackline_bytes key,
                            ackline_bytes type)
{
    if (id.size > ACKLINE_MAX_ID_BYTES)
        return "the id is longer than 255 bytes";
    if (topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return "the topic is longer than 255 bytes";
    if (key.size > ACKLINE_OUTBOX_MAX_KEY_BYTES)
        return "the key is longer than 1,024 bytes";
    if (type.size > AKL_MAX_TYPE_BYTES)
        return "the type is longer than 255 bytes";
    return NULL;
}

static size_t digits_of(size_t number)
{
    size_t digits = 1;
    for (; number >= 10; number /= 10)
        digits++;
    return digits;
}

static size_t netstring_size(ackline_bytes bytes)
{
    return digits_of(bytes.size) + bytes.size + 2;
}

size_t akl_headers_encoded_size(const ackline_header *headers, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += netstring_size(headers[i].name) + netstring_size(headers[i].value);
    return size;
}

static char *write_netstring(char *out, ackline_bytes bytes)
{
    const size_t digits = digits_of(bytes.size);
    for (size_t i = digits, rest = bytes.size; i-- > 0; rest /= 10)
        out[i] = (char)('0' + rest % 10);
    out += digits;
    *out++ = ':';
    akl_bytes_append(&out, bytes);
    *out++ = ',';
    return out;
}

void akl_headers_encode(const ackline_header *headers, size_t count, char *out)
{
    for (size_t i = 0; i < count; i++)
        out = write_netstring(write_netstring(out, headers[i].name), headers[i].value);
}

bool akl_headers_decode(ackline_bytes text, ackline_header *headers, size_t *count)
{
    *count = 0;
    for (size_t position = 0; position < text.size; ++*count) {
        ackline_header header;
        if (*count == ACKLINE_MAX_HEADERS || !akl_read_netstring(text, &position, &header.name) ||
            !akl_read_netstring(text, &position, &header.value))
            return false;
        if (headers)
            headers[*count] = header;
    }
    return true;
}

bool akl_context_decode(ackline_bytes text, ackline_span_context *context)
{
    *context = (ackline_span_context){0};
    if (!text.size || ackline_traceparent_parse(text, context) == ACKLINE_OK)
        return true;

    const unsigned char *characters = text.data;
    for (size_t i = 0; i < text.size; i++) {
        const bool is_space = characters[i] >= '\t' && characters[i] <= '\r';
        if (!is_space && (characters[i] < ' ' || characters[i] > '~'))
            return false;
    }
    return true;
}
