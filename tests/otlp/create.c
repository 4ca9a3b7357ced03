/* A create that fails leaves nothing behind. No span is made, so nothing is ever dialled. */
#include <ackline/otlp.h>
#include <tests/support/support.h>

static allocation_counts counts;
static ackline_engine *engine;
static ackline_otlp *exporter;
static ackline_otlp_options options =
    ACKLINE_OTLP_OPTIONS(.flags = ACKLINE_OTLP_NO_ENVIRONMENT, .endpoint = "http://127.0.0.1:0/");

static void create_engine(void)
{
    const ackline_engine_options counted =
        ACKLINE_ENGINE_OPTIONS(.allocator = counting_allocator(&counts));
    ASSERT_OK(ackline_engine_create(&counted, &engine));
}

TestSuite(create, .init = create_engine);

static void destroy_engine(void)
{
    ackline_engine_destroy(engine);
    cr_assert_eq(counts.live, 0);
}

static void assert_refused(const char *cause)
{
    ASSERT_STATUS(ackline_otlp_create(engine, &options, &exporter), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), cause);
    cr_assert_null(exporter);
    destroy_engine();
}

Test(create, each_allocation_may_fail)
{
    uint64_t allowed = 0;
    for (; !exporter; allowed++) {
        counts.fail_from = counts.calls + 1 + allowed;
        ackline_status status = ackline_otlp_create(engine, &options, &exporter);
        cr_assert_eq(status, exporter ? ACKLINE_OK : ACKLINE_NO_MEMORY);
    }
    cr_assert_gt(allowed, 3);
    destroy_engine();
}

Test(create, an_engine_that_has_started_is_refused)
{
    ASSERT_OK(ackline_engine_start(engine));
    assert_refused("started");
}

Test(create, a_queue_past_the_limit_is_refused)
{
    options.queue_spans = (1 << 20) + 1;
    assert_refused("queue_spans");
}

Test(create, an_unknown_flag_is_refused)
{
    options.flags |= 1u << 31;
    assert_refused("flag");
}
