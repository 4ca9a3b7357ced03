#include "stage.h"

#include <stdarg.h>
#include <stdio.h>

ackline_engine *engine;
allocation_counts allocations;
ackline_store *store;
instance owner = {.name = "owner"};

void stage_engine(void)
{
    ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.allocator = counting_allocator(&allocations));
    ASSERT_OK(ackline_engine_create(&options, &engine));
}

void stage_open(void)
{
    stage_engine();
    store = fixture_open(engine);
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, NULL), ACKLINE_OUTBOX_PARTITIONS);
}

void stage_close(void)
{
    ackline_store_destroy(store);
    ackline_engine_destroy(engine);
    fixture_clean_up();
    REQUIRE(allocations.live == 0);
}

void assert_text(const char *actual, const char *expected, const char *call, const char *file,
                 int line)
{
    cr_assert(strcmp(actual, expected) == 0, "%s:%d: %s gave \"%s\", not \"%s\"", file, line, call,
              actual, expected);
}

static char text[4096];

void words_clear(void)
{
    text[0] = '\0';
}

void words_add(const char *format, ...)
{
    size_t used = strlen(text);
    REQUIRE(used + 2 < sizeof text);
    if (used)
        text[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
}

const char *words(void)
{
    return text;
}

uint32_t heartbeat(instance *self, uint64_t clock_unix_ns, uint64_t duration_ns,
                   const bool *release)
{
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = DESTINATION,
                           .instance = self->name,
                           .clock_unix_ns = clock_unix_ns,
                           .duration_ns = duration_ns,
                           .release = release,
                           .epochs = self->epochs};
    ASSERT_OK(CALL(lease, &lease));
    self->share = lease.share;
    self->fence = (ackline_fence){.struct_size = sizeof self->fence,
                                  .destination = DESTINATION,
                                  .epochs = self->epochs,
                                  .clock_unix_ns = clock_unix_ns};
    uint32_t held = 0;
    for (size_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        held += self->epochs[i] != 0;
    return held;
}

ackline_row row_with(const char *id, const char *key)
{
    return (ackline_row){.struct_size = sizeof(ackline_row),
                         .destination = DESTINATION,
                         .id = ackline_text(id),
                         .topic = ackline_text("topic"),
                         .key = ackline_text(key),
                         .body = ackline_text(id),
                         .created_unix_ns = NOW,
                         .partition = ackline_store_partition(ackline_text(key), ackline_text(id))};
}

ackline_status try_add(ackline_row row)
{
    bool duplicate = false;
    ackline_status status = CALL(append, &(const ackline_row *){&row}, 1, &duplicate, NULL);
    return duplicate ? ACKLINE_DUPLICATE : status;
}

void add_row(ackline_row row)
{
    ASSERT_OK(try_add(row));
}

void add(const char *id, const char *key)
{
    add_row(row_with(id, key));
}

static bool keep_row(const ackline_row *row, void *user)
{
    static char bytes[8][2048], destination[256];
    ackline_row *kept = user;
    *kept = *row;
    snprintf(destination, sizeof destination, "%s", row->destination);
    kept->destination = destination;
    ackline_bytes *fields[] = {&kept->id,   &kept->topic,   &kept->key,     &kept->type,
                               &kept->body, &kept->headers, &kept->context, &kept->reason};
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        REQUIRE(fields[i]->size < sizeof bytes[i]);
        if (fields[i]->size)
            memcpy(bytes[i], fields[i]->data, fields[i]->size);
        bytes[i][fields[i]->size] = '\0';
        fields[i]->data = bytes[i];
    }
    return false;
}

ackline_row find(const char *id)
{
    ackline_row row = {0};
    ackline_row_filter filter = ACKLINE_ROW_FILTER(.id = ackline_text(id));
    ASSERT_OK(CALL(list, &filter, keep_row, &row));
    cr_assert_neq(row.sequence, 0, "there is no row %s", id);
    return row;
}

ackline_row_update update_of(const char *id, ackline_row_state state, uint64_t due_unix_ns)
{
    ackline_row row = find(id);
    return (ackline_row_update){.struct_size = sizeof(ackline_row_update),
                                .state = state,
                                .sequence = row.sequence,
                                .key = row.key,
                                .partition = row.partition,
                                .attempts = row.attempts,
                                .due_unix_ns = due_unix_ns};
}

ackline_row_update update_behind(const char *id, const char *blocker_id)
{
    uint64_t blocker = find(blocker_id).sequence;
    ackline_row_update update = update_of(id, ACKLINE_ROW_BEHIND, 0);
    update.blocker = blocker;
    return update;
}

bool write_one(const ackline_fence *fence, ackline_row_update update)
{
    bool applied = false;
    ASSERT_OK(CALL(write, fence, &(const ackline_row_update *){&update}, 1, &applied));
    return applied;
}

void set_state(const char *id, ackline_row_state state, uint64_t due_unix_ns)
{
    bool applied = write_one(&owner.fence, update_of(id, state, due_unix_ns));
    cr_assert(applied, "the update of %s was refused", id);
}

void complete(const char *id)
{
    set_state(id, ACKLINE_ROW_COMPLETED, 0);
}

static void note_id(const ackline_row *row, void *user)
{
    (void)user;
    words_add("%.*s", (int)row->id.size, (const char *)row->id.data);
}

const char *fetch_with(const ackline_fence *fence, ackline_fetch *request)
{
    request->struct_size = sizeof *request;
    request->limit = request->limit ? request->limit : 100;
    request->limit_bytes = request->limit_bytes ? request->limit_bytes : UINT64_MAX;
    request->now_unix_ns = request->now_unix_ns ? request->now_unix_ns : NOW;
    request->visit = note_id;
    request->next_due_unix_ns = request->more = 0;
    words_clear();
    ASSERT_OK(CALL(fetch, fence, request));
    return words();
}

const char *fetched(void)
{
    return fetch_with(&owner.fence, &(ackline_fetch){0});
}

static bool note_state(const ackline_row *row, void *user)
{
    (void)user;
    words_add("%.*s:%s", (int)row->id.size, (const char *)row->id.data,
              ackline_row_state_text(row->state));
    return true;
}

const char *listed(ackline_row_filter filter)
{
    filter.struct_size = sizeof filter;
    words_clear();
    ASSERT_OK(CALL(list, &filter, note_state, NULL));
    return words();
}

const char *all_rows(void)
{
    return listed((ackline_row_filter){0});
}

uint64_t amend(ackline_amendment amendment, ackline_row_state state, const char *id)
{
    uint64_t changed = 0;
    ackline_row_filter filter =
        ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(state), .id = ackline_text(id), .limit = 1000);
    ASSERT_OK(CALL(amend, amendment, &filter, &changed));
    return changed;
}
