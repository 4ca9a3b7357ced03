#include "stage.h"

#include <stdio.h>

#include "faulty_store.h"
#include "tests/stores/fixture.h"

ackline_engine *engine;
ackline_store *real_store;
ackline_outbox *outbox;
allocation_counts allocations;

void stage_set_up(void)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log,
                               .now_ns = test_clock_now,
                               .allocator = counting_allocator(&allocations));
    const ackline_observer observer = span_recorder();

    REQUIRE(ackline_engine_create(&options, &engine) == ACKLINE_OK);
    REQUIRE(ackline_engine_observe(engine, &observer) == ACKLINE_OK);
    real_store = fixture_open(engine);
}

void stage_tear_down(void)
{
    gate_open(&slow_gate);
    ackline_outbox_destroy(outbox);
    ackline_store_destroy(real_store);
    ackline_engine_destroy(engine);
    fixture_clean_up();
    REQUIRE(allocations.live == 0);
}

_Atomic uint64_t wall_clock_set_back_ns;

uint64_t stage_unix_ns(void *user)
{
    return 1800000000 * SECOND_NS + test_clock_now(user) - wall_clock_set_back_ns;
}

ackline_outbox *new_outbox(ackline_outbox_options options)
{
    ackline_store store = faulty_store();
    ackline_outbox *made;

    options.now_unix_ns = stage_unix_ns;
    if (!options.lease_ns)
        options.lease_ns = LEASE_NS;
    if (!options.poll_interval_ns)
        options.poll_interval_ns = 10 * MILLISECOND_NS;
    ASSERT_OK(ackline_outbox_create(engine, &store, &options, &made));
    return made;
}

void add_to(ackline_outbox *to, ackline_destination destination)
{
    if (!destination.id)
        destination.id = "main";
    ASSERT_OK(ackline_outbox_add(to, &destination));
}

void serve(ackline_destination destination)
{
    ackline_outbox_destroy(outbox);
    outbox = NEW_OUTBOX();
    add_to(outbox, destination);
    ASSERT_OK(ackline_outbox_start(outbox));
}

ackline_span_context application(void)
{
    return (ackline_span_context){.trace_id = {0xA1}, .span_id = {0xB2}, .flags = 1};
}

ackline_message message_of(const char *id, const char *key, const char *topic)
{
    return (ackline_message)ACKLINE_MESSAGE(.id = ackline_text(id), .key = ackline_text(key),
                                            .topic = ackline_text(topic), .body = ackline_text(id),
                                            .parent = application());
}

void schedule_typed(const char *id, const char *key, const char *type)
{
    const ackline_message message = message_of(id, key, "orders");
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.type = type);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &options, NULL));
}

void schedule(const char *id, const char *key)
{
    schedule_typed(id, key, NULL);
}

void schedule_many(const char *prefix, uint32_t count, uint32_t keys, const char *topic,
                   const char *type)
{
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.type = type);

    for (uint32_t i = 0; i < count; i++) {
        char id[64], key[64];
        snprintf(id, sizeof id, "%s%u", prefix, i);
        snprintf(key, sizeof key, "%s%u", prefix, keys ? i % keys : 0);
        const ackline_message message = message_of(id, keys ? key : NULL, topic);
        REQUIRE(ackline_outbox_submit(outbox, &message, &options) == ACKLINE_OK);
    }
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
}

void insert_row(ackline_row row)
{
    const ackline_row *rows[] = {&row};
    bool duplicate = false;

    row.struct_size = sizeof row;
    row.destination = row.destination ? row.destination : "main";
    row.topic = row.topic.size ? row.topic : ackline_text("orders");
    row.partition = ackline_store_partition(row.key, row.id);
    row.created_unix_ns = stage_unix_ns(NULL);
    ASSERT_OK(real_store->append(rows, 1, &duplicate, NULL, real_store->state));
}

void drain(void)
{
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
}

ackline_outbox_stats stats_of(ackline_outbox *of)
{
    ackline_outbox_stats stats = {.struct_size = sizeof stats};
    REQUIRE(ackline_outbox_read_stats(of, &stats) == ACKLINE_OK);
    return stats;
}

void await_sweeps(void)
{
    const uint64_t before = STATS.sweeps;
    AWAIT(STATS.sweeps >= before + 3);
}

static bool copy_row(const ackline_row *row, void *user)
{
    stored_row *out = user;

    *out = (stored_row){true,       row->state,       row->attempts, row->crashes,
                        row->claim, row->due_unix_ns, row->sequence};
    if (row->reason.size)
        snprintf(out->reason, sizeof out->reason, "%.*s", (int)row->reason.size,
                 (const char *)row->reason.data);
    if (row->context.size)
        snprintf(out->context, sizeof out->context, "%.*s", (int)row->context.size,
                 (const char *)row->context.data);
    return false;
}

stored_row row_of(const char *id)
{
    const ackline_row_filter filter = ACKLINE_ROW_FILTER(.id = ackline_text(id));
    stored_row row = {0};
    REQUIRE(real_store->list(&filter, copy_row, &row, real_store->state) == ACKLINE_OK);
    return row;
}

static bool count_row(const ackline_row *row, void *user)
{
    (void)row;
    ++*(uint64_t *)user;
    return true;
}

uint64_t rows_in(uint32_t states)
{
    const ackline_row_filter filter = ACKLINE_ROW_FILTER(.states = states);
    uint64_t count = 0;
    REQUIRE(ackline_outbox_list(outbox, &filter, count_row, &count) == ACKLINE_OK);
    return count;
}
