/* The adapter, judged by jemalloc's own statistics. */
#include <ackline/jemalloc.h>
#include <tests/support/support.h>

static size_t statistic(unsigned arena, const char *suffix)
{
    uint64_t epoch = 1;
    cr_assert_eq(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch), 0);
    char name[64];
    snprintf(name, sizeof name, "stats.arenas.%u.%s", arena, suffix);
    size_t value = 0, size = sizeof value;
    cr_assert_eq(mallctl(name, &value, &size, NULL, 0), 0);
    return value;
}

static size_t allocated_bytes(const ackline_allocator *hooks)
{
    const unsigned arena = ackline_jemalloc_arena(hooks);
    return statistic(arena, "small.allocated") + statistic(arena, "large.allocated");
}

Test(jemalloc, an_engine_lives_in_its_own_arena_and_leaves_it_empty)
{
    ackline_allocator hooks = {0}, unused = {0};
    ASSERT_OK(ackline_jemalloc_create(&hooks));
    ASSERT_OK(ackline_jemalloc_create(&unused));

    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.allocator = hooks, .on_confirm = record_confirmation);
    const ackline_producer_options sizes = ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 1 << 20);
    const ackline_message message = ACKLINE_MESSAGE(.topic = ackline_text("t"));
    ackline_engine *engine;
    ackline_producer *producer;
    ASSERT_OK(ackline_engine_create(&options, &engine));
    ASSERT_OK(ackline_memory_producer_create(engine, &sizes, NULL, &producer));
    ASSERT_OK(ackline_send(producer, &message));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 1);
    cr_expect_geq(allocated_bytes(&hooks), sizes.ring_bytes);
    cr_expect_eq(allocated_bytes(&unused), 0);

    ackline_engine_destroy(engine);
    cr_expect_eq(allocated_bytes(&hooks), 0);
}

Test(jemalloc, blocks_are_aligned_and_an_impossible_one_is_refused)
{
    ackline_allocator hooks = {0};
    ASSERT_OK(ackline_jemalloc_create(&hooks));
    for (size_t alignment = 1; alignment <= 1 << 21; alignment *= 2)
        for (size_t size = 0; size <= 48; size += 24) {
            void *block = ackline_jemalloc_allocate(size, alignment, hooks.user);
            cr_assert_not_null(block);
            cr_expect_eq((uintptr_t)block % alignment, 0);
        }
    cr_expect_null(ackline_jemalloc_allocate(SIZE_MAX / 2, 8, hooks.user));
}

Test(jemalloc, destroyed_arenas_do_not_run_out)
{
    /* jemalloc has room for 4,095 at once. */
    for (int i = 0; i < 4200; i++) {
        ackline_allocator hooks = {0};
        REQUIRE(ackline_jemalloc_create(&hooks) == ACKLINE_OK);
        ackline_jemalloc_destroy(&hooks);
        REQUIRE(!hooks.allocate);
        ackline_jemalloc_destroy(&hooks);
    }
    ASSERT_STATUS(ackline_jemalloc_create(NULL), ACKLINE_INVALID);
}
