/*
 * kcat copies a record's bytes into its JSON strings whether or not they are UTF-8, and Jansson
 * reads only UTF-8. A line that is not is therefore parsed as Latin-1, in which each byte is one
 * character, and its strings are turned back.
 */
#include "command/kcat_json.h"

#include "command/console.h"
#include "engine/base/clock.h"

#include <ackline/extension.h>
#include <stdlib.h>

#define LOAD_FLAGS (JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES)

static ackline_status refuse(const char *why)
{
    return ackline_set_error(ACKLINE_INVALID, "not a record of kcat -J: %s", why);
}

static json_t *load_latin1(ackline_bytes line, json_error_t *error)
{
    const unsigned char *bytes = line.data;
    unsigned char *text = akl_must(malloc(2 * line.size));
    size_t size = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (bytes[i] >= 0x80)
            text[size++] = (unsigned char)(0xc0 | bytes[i] >> 6);
        text[size++] = bytes[i] & (bytes[i] >= 0x80 ? 0xbf : 0x7f);
    }
    json_t *record = json_loadb((const char *)text, size, LOAD_FLAGS, error);
    free(text);
    return record;
}

/* False for a character past Latin-1, which only an escape that kcat never writes can give. */
static bool restore_bytes(json_t *value)
{
    if (!json_is_string(value))
        return true;
    const unsigned char *text = (const unsigned char *)json_string_value(value);
    const unsigned char *end = text + json_string_length(value);
    unsigned char *bytes = akl_must(malloc(json_string_length(value) + 1));
    size_t size = 0;
    for (; text < end && *text <= 0xc3; text += *text < 0x80 ? 1 : 2)
        bytes[size++] = (unsigned char)(*text < 0x80 ? *text : *text << 6 | (text[1] & 0x3f));
    const bool is_whole = text == end;
    json_string_setn_nocheck(value, (const char *)bytes, size);
    free(bytes);
    return is_whole;
}

static bool read_bytes(json_t *value, bool is_latin1, ackline_bytes *out)
{
    if (is_latin1 && !restore_bytes(value))
        return false;
    *out = (ackline_bytes){json_string_value(value), json_string_length(value)};
    return !value || json_is_null(value) || json_is_string(value);
}

static ackline_status read_headers(akl_kcat_json *parser, bool is_latin1, ackline_message *message)
{
    const json_t *list = json_object_get(parser->record, "headers");
    const size_t count = json_array_size(list) / 2;
    if (count > ACKLINE_MAX_HEADERS)
        return ackline_set_error(ACKLINE_INVALID, "more than %d headers", ACKLINE_MAX_HEADERS);
    bool is_good = !list || (json_is_array(list) && json_array_size(list) % 2 == 0);
    for (size_t i = 0; i < count && is_good; i++)
        is_good = read_bytes(json_array_get(list, 2 * i), is_latin1, &parser->headers[i].name) &&
                  read_bytes(json_array_get(list, 2 * i + 1), is_latin1, &parser->headers[i].value);
    message->headers = parser->headers;
    message->header_count = count;
    return is_good ? ACKLINE_OK : refuse("\"headers\" must be an array of names and values");
}

static ackline_status read_numbers(const json_t *record, ackline_message *message)
{
    const json_t *partition = json_object_get(record, "partition");
    const json_t *time = json_object_get(record, "ts");
    const json_int_t unix_ms = json_integer_value(time);
    if ((partition && !json_is_integer(partition)) || (time && !json_is_integer(time)) ||
        unix_ms > INT64_MAX / (json_int_t)AKL_NS_PER_MS)
        return refuse("\"partition\" must be a whole number, and \"ts\" one of Unix milliseconds");
    if (partition && json_integer_value(partition) >= 0) {
        message->flags |= ACKLINE_MESSAGE_PARTITION;
        message->partition = json_integer_value(partition);
    }
    if (unix_ms > 0)
        message->timestamp_unix_ns = (uint64_t)unix_ms * AKL_NS_PER_MS;
    return ACKLINE_OK;
}

ackline_status akl_kcat_json_parse(akl_kcat_json *parser, ackline_bytes line,
                                   ackline_message *message)
{
    akl_kcat_json_release(parser);
    json_error_t error;
    json_t *record = json_loadb(line.data, line.size, LOAD_FLAGS, &error);
    const bool is_latin1 = !record && json_error_code(&error) == json_error_invalid_utf8;
    if (is_latin1)
        record = load_latin1(line, &error);
    parser->record = record;
    if (!record)
        return refuse(error.text);

    json_t *payload = json_object_get(record, "payload");
    if (!payload)
        return refuse("\"payload\" is missing");
    /* kcat then prints null for the bytes, which would go out as a tombstone. */
    if (json_object_get(record, "payload_error") || json_object_get(record, "key_error"))
        return refuse("kcat could not decode it; run kcat without -s");
    if (!read_bytes(payload, is_latin1, &message->body) ||
        !read_bytes(json_object_get(record, "key"), is_latin1, &message->key) ||
        !read_bytes(json_object_get(record, "topic"), is_latin1, &message->topic))
        return refuse("\"payload\", \"key\" and \"topic\" must be strings or null; run kcat "
                      "without -s");
    if (json_is_null(payload))
        message->flags |= ACKLINE_MESSAGE_TOMBSTONE;

    const ackline_status status = read_numbers(record, message);
    return status == ACKLINE_OK ? read_headers(parser, is_latin1, message) : status;
}

void akl_kcat_json_release(akl_kcat_json *parser)
{
    json_decref(parser->record);
    parser->record = NULL;
}
