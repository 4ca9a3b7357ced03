#include "command/console.h"
#include "command/outbox_view.h"
#include "command/output.h"
#include "engine/base/clock.h"

#include <inttypes.h>
#include <stdlib.h>

static ackline_bytes reason_of(const ackline_row *row)
{
    return row->unreadable ? ackline_text(row->unreadable) : row->reason;
}

/* RFC 3339 in UTC, or null for zero. */
static json_t *time_json(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / AKL_NS_PER_SECOND);
    struct tm fields;
    char text[32];
    if (unix_ns == 0 || !strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &fields)))
        return json_null();
    return json_sprintf("%s.%03" PRIu64 "Z", text, unix_ns / AKL_NS_PER_MS % 1000);
}

/* An operator may be saving the row before discarding it, so no byte of a body is replaced. */
static void set_body(json_t *object, ackline_bytes body)
{
    json_t *text = json_stringn(body.size ? body.data : "", body.size);
    if (text) {
        json_object_set_new(object, "body", text);
        return;
    }
    char *hex = akl_must(malloc(2 * body.size + 1));
    for (size_t i = 0; i < body.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)body.data)[i]);
    json_object_set_new(object, "body_hex", json_stringn(hex, 2 * body.size));
    free(hex);
}

static bool print_json(const ackline_row *row, void *user)
{
    (void)user;
    const json_int_t unix_ms = (json_int_t)(row->timestamp_unix_ns / AKL_NS_PER_MS);
    const bool has_partition = row->message_flags & ACKLINE_MESSAGE_PARTITION;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"sequence", json_integer((json_int_t)row->sequence)},
        {"state", json_string(ackline_row_state_text(row->state))},
        {"destination", akl_json_text(ackline_text(row->destination))},
        {"id", akl_json_text(row->id)},
        {"topic", akl_json_text(row->topic)},
        {"key", akl_json_text(row->key)},
        {"type", akl_json_text(row->type)},
        {"attempts", json_integer(row->attempts)},
        {"reason", akl_json_text(reason_of(row))},
        {"created", time_json(row->created_unix_ns)},
        {"due", time_json(row->due_unix_ns)},
        {"traceparent", akl_json_text(row->context)},
        {"headers", akl_json_text(row->headers)},
        {"timestamp", row->timestamp_unix_ns ? json_integer(unix_ms) : json_null()},
        {"partition", has_partition ? json_integer(row->message_partition) : json_null()},
    };
    json_t *object = akl_must(json_object());
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        json_object_set_new(object, fields[i].name, fields[i].value);
    if (row->message_flags & ACKLINE_MESSAGE_TOMBSTONE && !row->body.size)
        json_object_set_new(object, "body", json_null());
    else
        set_body(object, row->body);
    akl_output_json(object);
    return !akl_output_has_failed();
}

static void print_column(ackline_bytes text, int width)
{
    putchar(' ');
    akl_print_text(text.size ? text : ackline_text("-"), width);
}

static void print_attributes(const ackline_row *row)
{
    if (row->message_flags & ACKLINE_MESSAGE_TOMBSTONE)
        fputs(" [tombstone]", stdout);
    if (row->message_flags & ACKLINE_MESSAGE_PARTITION)
        printf(" [partition %" PRId64 "]", row->message_partition);
    if (row->timestamp_unix_ns)
        printf(" [timestamp %" PRIu64 "]", row->timestamp_unix_ns / AKL_NS_PER_MS);
}

static bool print_line(const ackline_row *row, void *has_heading)
{
    if (!*(bool *)has_heading)
        printf("%8s %-9s %8s %10s %-12s %-36s %-16s %-12s %s\n", "sequence", "state", "attempts",
               "age", "destination", "id", "topic", "key", "reason");
    *(bool *)has_heading = true;
    printf("%8" PRIu64 " %-9s %8" PRIu32 " %8.0f s", row->sequence,
           ackline_row_state_text(row->state), row->attempts,
           akl_age_seconds(row->created_unix_ns));
    print_column(ackline_text(row->destination), 12);
    print_column(row->id, 36);
    print_column(row->topic, 16);
    print_column(row->key, 12);
    print_column(reason_of(row), 0);
    print_attributes(row);
    putchar('\n');
    return !ferror(stdout) || akl_output_flush();
}

ackline_status akl_outbox_print_rows(ackline_outbox *outbox, const ackline_row_filter *filter,
                                     bool json)
{
    bool has_heading = false;
    return ackline_outbox_list(outbox, filter, json ? print_json : print_line, &has_heading);
}
