/* A line that is accepted is one that Jansson reads whole, and to the same strings. */
#include "tests/fuzz/fuzz.h"

#include "command/jsonl.h"

static void check_field(const json_t *object, const char *name, ackline_bytes ours)
{
    const json_t *theirs = json_object_get(object, name);
    if (json_is_string(theirs))
        assert(
            is_same(ours, (ackline_bytes){json_string_value(theirs), json_string_length(theirs)}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    akl_jsonl parser = {0};
    ackline_message message = ACKLINE_MESSAGE();

    if (akl_jsonl_parse(&parser, (ackline_bytes){data, size}, &message) == ACKLINE_OK) {
        json_error_t error;
        json_t *whole =
            json_loadb((const char *)data, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
        /* A header's name may hold any byte, which Jansson's own names may not. */
        assert(json_is_object(whole) || json_error_code(&error) == json_error_null_byte_in_key);
        check_field(whole, "body", message.body);
        check_field(whole, "id", message.id);
        check_field(whole, "topic", message.topic);
        check_field(whole, "key", message.key);
        assert(message.header_count <= ACKLINE_MAX_HEADERS);
        json_decref(whole);
    }
    akl_jsonl_release(&parser);
    return 0;
}
