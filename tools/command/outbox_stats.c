/* The figures are gathered as JSON, and the table for people is drawn from that. */
#include "command/console.h"
#include "command/outbox_view.h"
#include "command/output.h"
#include "engine/base/clock.h"

#include <string.h>

#define AGE "oldest_pending_seconds"

static const char *const counts[] = {"pending", "held", "failed", "completed", "pending_bytes"};

#define COUNT_COUNT (sizeof counts / sizeof *counts)

static json_int_t count_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void add_to(json_t *object, const char *name, uint64_t amount)
{
    json_object_set_new(object, name, json_integer(count_of(object, name) + (json_int_t)amount));
}

static void add_backlog(json_t *figures, const ackline_backlog *backlog)
{
    const uint64_t values[COUNT_COUNT] = {backlog->pending, backlog->held, backlog->failed,
                                          backlog->completed, backlog->pending_bytes};
    for (size_t i = 0; i < COUNT_COUNT; i++)
        add_to(figures, counts[i], values[i]);

    const json_t *oldest = json_object_get(figures, AGE);
    if (!oldest)
        json_object_set_new(figures, AGE, json_null());
    if (backlog->oldest_pending_unix_ns == 0)
        return;
    double age = akl_age_seconds(backlog->oldest_pending_unix_ns);
    if (age >= json_real_value(json_object_get(figures, AGE)))
        json_object_set_new(figures, AGE, json_real(age));
}

/* The object in `list` whose `field` is `name`. It is made, with that field alone, if need be. */
static json_t *entry_for(json_t *list, const char *field, const char *name)
{
    json_t *wanted = akl_json_text(ackline_text(name));
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (json_equal(json_object_get(json_array_get(list, i), field), wanted)) {
            json_decref(wanted);
            return json_array_get(list, i);
        }
    }
    json_t *entry = akl_must(json_pack("{so}", field, wanted));
    return akl_must(json_array_append_new(list, entry) == 0 ? entry : NULL);
}

static json_t *destination_for(json_t *stats, const char *id)
{
    json_t *destination = entry_for(json_object_get(stats, "destinations"), "destination", id);
    if (!json_object_get(destination, "owners")) {
        add_backlog(destination, &(ackline_backlog){0});
        json_object_set_new(destination, "owners", json_array());
    }
    return destination;
}

static void visit_backlog(const ackline_backlog *backlog, void *stats)
{
    add_backlog(stats, backlog);
    add_backlog(destination_for(stats, backlog->destination), backlog);
}

static void visit_owner(const ackline_owner *owner, void *stats)
{
    json_t *owners = json_object_get(destination_for(stats, owner->destination), "owners");
    add_to(entry_for(owners, "instance", owner->instance), "partitions", 1);
}

static void print_name(const json_t *object, const char *field, int width)
{
    const json_t *name = json_object_get(object, field);
    akl_print_text((ackline_bytes){json_string_value(name), json_string_length(name)}, width);
}

static void print_destination(const json_t *destination)
{
    print_name(destination, "destination", 24);
    for (size_t i = 0; i < COUNT_COUNT; i++)
        printf(" %13" JSON_INTEGER_FORMAT, count_of(destination, counts[i]));
    const json_t *age = json_object_get(destination, AGE);
    if (json_is_null(age))
        printf(" %12s\n", "-");
    else
        printf(" %10.1f s\n", json_real_value(age));

    const json_t *owners = json_object_get(destination, "owners");
    json_int_t unowned = ACKLINE_OUTBOX_PARTITIONS;
    for (size_t i = 0; i < json_array_size(owners); i++) {
        json_int_t partitions = count_of(json_array_get(owners, i), "partitions");
        printf("  %3" JSON_INTEGER_FORMAT " partitions: ", partitions);
        print_name(json_array_get(owners, i), "instance", 0);
        putchar('\n');
        unowned -= partitions;
    }
    if (unowned > 0)
        printf("  %3" JSON_INTEGER_FORMAT " partitions: no relay\n", unowned);
}

static void print_table(const json_t *destinations)
{
    printf("%-24s", "destination");
    for (size_t i = 0; i < COUNT_COUNT; i++)
        printf(" %13s", counts[i]);
    printf(" %12s\n", "oldest");
    for (size_t i = 0; i < json_array_size(destinations); i++)
        print_destination(json_array_get(destinations, i));
    if (json_array_size(destinations) == 0)
        puts("(no records, and no relay)");
}

ackline_status akl_outbox_print_stats(ackline_outbox *outbox, bool json)
{
    json_t *stats = akl_must(json_object());
    add_backlog(stats, &(ackline_backlog){0});
    json_object_set_new(stats, "destinations", json_array());
    ackline_status status = ackline_outbox_read_backlog(outbox, visit_backlog, stats);
    if (status == ACKLINE_OK)
        status = ackline_outbox_list_owners(outbox, visit_owner, stats);

    if (status == ACKLINE_OK && json)
        akl_output_json(json_incref(stats));
    else if (status == ACKLINE_OK)
        print_table(json_object_get(stats, "destinations"));
    json_decref(stats);
    return status;
}
