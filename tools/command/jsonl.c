/*
 * Jansson parses each name and each value, and this file steps between them to learn where each
 * value lies. A body that is not a string can then go out as it was written. Parsed and printed
 * again, 0.1 would become 0.10000000000000001 and a 20-digit id would be rounded.
 */
#include "command/jsonl.h"

#include "command/console.h"
#include "engine/base/clock.h"

#include <ackline/extension.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_QUOTED_BYTES 64

typedef struct cursor {
    const char *at, *end;
} cursor;

typedef struct value {
    json_type type;
    ackline_bytes bytes; /* a string's contents; anything else as it was written */
} value;

typedef struct parse {
    akl_jsonl *parser;
    ackline_message *message;
    unsigned fields_seen;
} parse;

typedef ackline_status member_visitor(parse *state, ackline_bytes name, value member);

typedef enum field {
    BODY,
    BODY_HEX,
    ID,
    TOPIC,
    KEY,
    HEADERS,
    TRACEPARENT,
    TIMESTAMP,
    PARTITION,
    FIELD_COUNT
} field;

static const char *const field_names[FIELD_COUNT] = {
    "body", "body_hex", "id", "topic", "key", "headers", "traceparent", "timestamp", "partition"};

static int quoted_size(ackline_bytes name)
{
    return name.size < MAX_QUOTED_BYTES ? (int)name.size : MAX_QUOTED_BYTES;
}

static ackline_status malformed(const char *why)
{
    return ackline_set_error(ACKLINE_INVALID, "not valid JSON: %s", why);
}

static void skip_space(cursor *text)
{
    while (text->at < text->end && (*text->at == ' ' || *text->at == '\t' || *text->at == '\r'))
        text->at++;
}

static bool take(cursor *text, char punctuation)
{
    skip_space(text);
    bool found = text->at < text->end && *text->at == punctuation;
    text->at += found;
    return found;
}

static ackline_status take_value(parse *state, cursor *text, value *out)
{
    const size_t flags =
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    skip_space(text);
    json_error_t error;
    json_t *parsed = json_loadb(text->at, (size_t)(text->end - text->at), flags, &error);
    if (!parsed && json_error_code(&error) == json_error_invalid_utf8)
        return malformed("the text is not UTF-8; convert the file with iconv");
    if (!parsed)
        return malformed(error.text);

    *out = (value){json_typeof(parsed), {text->at, (size_t)error.position}};
    text->at += error.position;
    if (json_is_string(parsed)) {
        out->bytes = (ackline_bytes){json_string_value(parsed), json_string_length(parsed)};
        akl_must(json_array_append(state->parser->strings, parsed) == 0 ? parsed : NULL);
    }
    json_decref(parsed);
    return ACKLINE_OK;
}

static ackline_status take_member(parse *state, cursor *text, member_visitor *visit)
{
    value name = {0};
    value member = {0};
    ackline_status status = take_value(state, text, &name);
    if (status != ACKLINE_OK)
        return status;
    if (name.type != JSON_STRING || !take(text, ':'))
        return malformed("a quoted name and ':' expected");
    status = take_value(state, text, &member);
    return status == ACKLINE_OK ? visit(state, name.bytes, member) : status;
}

static ackline_status walk_object(parse *state, ackline_bytes object, member_visitor *visit)
{
    cursor text = {object.data, (const char *)object.data + object.size};
    if (!take(&text, '{'))
        return ackline_set_error(ACKLINE_INVALID, "the line is not a JSON object");
    if (!take(&text, '}')) {
        do {
            ackline_status status = take_member(state, &text, visit);
            if (status != ACKLINE_OK)
                return status;
        } while (take(&text, ','));
        if (!take(&text, '}'))
            return malformed("',' or '}' expected");
    }
    skip_space(&text);
    return text.at == text.end ? ACKLINE_OK : malformed("text follows the object");
}

static ackline_status add_header(parse *state, ackline_bytes name, value member)
{
    if (member.type == JSON_NULL)
        return ACKLINE_OK;
    if (member.type == JSON_OBJECT || member.type == JSON_ARRAY)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the header \"%.*s\" must be a string, a number or a boolean",
                                 quoted_size(name), (const char *)name.data);
    if (state->message->header_count == ACKLINE_MAX_HEADERS)
        return ackline_set_error(ACKLINE_INVALID, "more than %d headers", ACKLINE_MAX_HEADERS);
    state->parser->headers[state->message->header_count++] = (ackline_header){name, member.bytes};
    state->message->headers = state->parser->headers;
    return ACKLINE_OK;
}

static ackline_status set_text(field which, value member, ackline_bytes *out)
{
    if (member.type != JSON_STRING && member.type != JSON_REAL)
        return ackline_set_error(ACKLINE_INVALID, "\"%s\" must be a string or a number",
                                 field_names[which]);
    if (member.bytes.size > 0)
        *out = member.bytes;
    return ACKLINE_OK;
}

static ackline_status set_parent(value member, ackline_span_context *out)
{
    if (member.bytes.size == 0 || ackline_traceparent_parse(member.bytes, out) == ACKLINE_OK)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID, "\"traceparent\" is not a W3C traceparent");
}

static ackline_status read_whole(field which, value member, int64_t least, int64_t most,
                                 int64_t *out)
{
    /* A table with gaps exports its whole numbers as 2.0. All in range are exact as doubles. */
    json_t *number = member.type == JSON_REAL
                         ? json_loadb(member.bytes.data, member.bytes.size,
                                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL)
                         : NULL;
    const double real = json_real_value(number);
    const bool is_in_range = number && real >= (double)least && real <= (double)most;
    *out = is_in_range ? (int64_t)real : 0;
    const bool is_good = is_in_range && (double)*out == real;
    json_decref(number);
    if (is_good)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID,
                             "\"%s\" must be a whole number%s, from %" PRId64 " to %" PRId64 "%s",
                             field_names[which], which == TIMESTAMP ? " of Unix milliseconds" : "",
                             least, most, member.type == JSON_STRING ? ", without quotes" : "");
}

/* Not zero, which the library would read as "none". */
static ackline_status set_timestamp(value member, uint64_t *unix_ns)
{
    int64_t unix_ms;
    ackline_status status = read_whole(TIMESTAMP, member, 1, INT64_MAX / AKL_NS_PER_MS, &unix_ms);
    *unix_ns = (uint64_t)unix_ms * AKL_NS_PER_MS;
    return status;
}

static ackline_status set_hex_body(akl_jsonl *parser, value member, ackline_bytes *body)
{
    const unsigned char *digits = member.bytes.data;
    const size_t size = member.bytes.size / 2;
    bool is_hex = member.type == JSON_STRING && member.bytes.size % 2 == 0;
    parser->hex_body = akl_must(realloc(parser->hex_body, size + 1));
    for (size_t i = 0; i < size && is_hex; i++, digits += 2) {
        const char pair[] = {(char)digits[0], (char)digits[1], '\0'};
        is_hex = isxdigit(digits[0]) && isxdigit(digits[1]);
        parser->hex_body[i] = (unsigned char)strtoul(pair, NULL, 16);
    }
    *body = (ackline_bytes){parser->hex_body, size};
    if (is_hex)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID,
                             "\"body_hex\" must be a string with two hex digits for each byte");
}

static field find_field(ackline_bytes name)
{
    field which = BODY;
    while (which < FIELD_COUNT && (strlen(field_names[which]) != name.size ||
                                   memcmp(field_names[which], name.data, name.size) != 0))
        which++;
    return which;
}

static ackline_status set_field(parse *state, ackline_bytes name, value member)
{
    ackline_message *message = state->message;
    field which = find_field(name);
    if (which == FIELD_COUNT)
        return ackline_set_error(
            ACKLINE_INVALID,
            "unknown field \"%.*s\": a line has body or body_hex, and may have id, "
            "topic, key, headers, traceparent, timestamp and partition",
            quoted_size(name), (const char *)name.data);
    if (state->fields_seen & 1U << which)
        return ackline_set_error(ACKLINE_INVALID, "\"%s\" appears twice", field_names[which]);
    state->fields_seen |= 1U << which;
    if (which > BODY_HEX &&
        (member.type == JSON_NULL || (which >= TIMESTAMP && !member.bytes.size)))
        return ACKLINE_OK;

    switch (which) {
    case BODY_HEX:
        return set_hex_body(state->parser, member, &message->body);
    case ID:
        return set_text(which, member, &message->id);
    case TOPIC:
        return set_text(which, member, &message->topic);
    case KEY:
        return set_text(which, member, &message->key);
    case TRACEPARENT:
        return set_parent(member, &message->parent);
    case TIMESTAMP:
        return set_timestamp(member, &message->timestamp_unix_ns);
    case PARTITION:
        message->flags |= ACKLINE_MESSAGE_PARTITION;
        return read_whole(which, member, 0, INT32_MAX, &message->partition);
    case HEADERS:
        if (member.type != JSON_OBJECT)
            return ackline_set_error(ACKLINE_INVALID, "\"headers\" must be an object");
        return walk_object(state, member.bytes, add_header);
    default:
        message->flags |= member.type == JSON_NULL ? ACKLINE_MESSAGE_TOMBSTONE : 0;
        message->body = member.type == JSON_NULL ? (ackline_bytes){0} : member.bytes;
        return ACKLINE_OK;
    }
}

ackline_status akl_jsonl_parse(akl_jsonl *parser, ackline_bytes line, ackline_message *message)
{
    if (!parser->strings)
        parser->strings = akl_must(json_array());
    json_array_clear(parser->strings);

    parse state = {parser, message, 0};
    ackline_status status = walk_object(&state, line, set_field);
    const bool has_text = state.fields_seen & 1U << BODY;
    const bool has_hex = state.fields_seen & 1U << BODY_HEX;
    if (status == ACKLINE_OK && has_text == has_hex)
        return ackline_set_error(ACKLINE_INVALID, "%s",
                                 has_hex ? "give \"body\" or \"body_hex\", not both"
                                         : "\"body\" is missing");
    return status;
}

void akl_jsonl_release(akl_jsonl *parser)
{
    json_decref(parser->strings);
    free(parser->hex_body);
    *parser = (akl_jsonl){0};
}
