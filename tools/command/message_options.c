#include "command/message_options.h"

#include "engine/url/number.h"

#include <ackline/extension.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* One character, or one of kcat's escapes. Any other backslash stands for itself. */
static char take_character(char **at)
{
    char *text = *at;
    if (text[0] == '\\' && text[1] == 'x' && isxdigit((unsigned char)text[2])) {
        const char digits[] = {text[2], text[3], '\0'};
        char *end;
        const char byte = (char)strtol(digits, &end, 16);
        *at += 2 + (end - digits);
        return byte;
    }
    static const char letters[] = "nrt", bytes[] = "\n\r\t";
    const char *letter = text[0] == '\\' && text[1] ? strchr(letters, text[1]) : NULL;
    *at += letter ? 2 : 1;
    return *(letter ? &bytes[letter - letters] : text);
}

ackline_status akl_take_key_delimiter(char *text, void *options)
{
    size_t size = 0;
    for (char *at = text; *at;)
        text[size++] = take_character(&at);
    if (size == 0 || memchr(text, '\n', size) || memchr(text, '\0', size))
        return ackline_set_error(ACKLINE_INVALID,
                                 "--key-delimiter cannot be empty, or hold a newline or a NUL");
    ((akl_message_options *)options)->key_delimiter = (ackline_bytes){text, size};
    return ACKLINE_OK;
}

static ackline_status refuse_headers(void)
{
    return ackline_set_error(ACKLINE_INVALID, "more than %d headers", ACKLINE_MAX_HEADERS);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is akl_option's */
ackline_status akl_take_header(char *text, void *options)
{
    akl_message_options *self = options;
    const size_t name_size = strcspn(text, "=");
    /* kcat takes a bare name, but "name: value", as amqp-publish writes it, must not pass
     * for one. */
    if (name_size == 0 || memmem(text, name_size, ": ", 2) ||
        (!text[name_size] && strchr(text, ':')))
        return ackline_set_error(ACKLINE_INVALID, "a header is written name=value");
    if (self->header_count == ACKLINE_MAX_HEADERS)
        return refuse_headers();
    const char *value = text[name_size] ? text + name_size + 1 : "";
    self->headers[self->header_count++] = (ackline_header){{text, name_size}, ackline_text(value)};
    return ACKLINE_OK;
}

ackline_status akl_take_partition(char *text, void *options)
{
    akl_message_options *self = options;
    self->is_partition_given = true;
    self->partition = -1;
    if (strcmp(text, "-1") == 0)
        return ACKLINE_OK;
    uint64_t number = 0;
    const ackline_status status =
        akl_parse_whole("--partition, unless it is -1,", text, 0, INT32_MAX, &number);
    self->partition = (int64_t)number;
    return status;
}

/* True if the line has a key. As in kcat, an empty one counts, unless -Z makes it null. */
static bool split_key(const akl_message_options *self, ackline_message *message)
{
    const ackline_bytes line = message->body, delimiter = self->key_delimiter;
    const char *found = memmem(line.data, line.size, delimiter.data, delimiter.size);
    if (!found)
        return false;
    message->key = (ackline_bytes){line.data, (size_t)(found - (const char *)line.data)};
    message->body =
        (ackline_bytes){found + delimiter.size, line.size - message->key.size - delimiter.size};
    return message->key.size > 0 || !self->empty_is_null;
}

ackline_status akl_message_options_apply(akl_message_options *options, ackline_message *message)
{
    if (options->key_delimiter.size ? !split_key(options, message) : message->key.size == 0)
        message->key = ackline_text(options->key);
    if (options->empty_is_null && message->body.size == 0)
        message->flags |= ACKLINE_MESSAGE_TOMBSTONE;
    if (options->is_partition_given && options->partition >= 0 &&
        !(message->flags & ACKLINE_MESSAGE_PARTITION)) {
        message->flags |= ACKLINE_MESSAGE_PARTITION;
        message->partition = options->partition;
    }

    if (options->header_count == 0)
        return ACKLINE_OK;
    if (options->header_count + message->header_count > ACKLINE_MAX_HEADERS)
        return refuse_headers();
    for (size_t i = 0; i < message->header_count; i++)
        options->headers[options->header_count + i] = message->headers[i];
    message->headers = options->headers;
    message->header_count += options->header_count;
    return ACKLINE_OK;
}
