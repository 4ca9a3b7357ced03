#include "stage.h"

#include <stdio.h>

ackline_engine *engine;
static allocation_counts allocations;

void stage_begin(void)
{
    if (fixture.begin)
        fixture.begin();
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log,
                               .allocator = counting_allocator(&allocations));
    ASSERT_OK(ackline_engine_create(&options, &engine));
}

void stage_end(void)
{
    ackline_engine_destroy(engine);
    if (fixture.end)
        fixture.end();
    REQUIRE(allocations.live == 0);
}

static ackline_span_context context_of(uint32_t number)
{
    ackline_span_context context = {.trace_id = {[15] = 1}, .span_id = {[7] = 1}};
    memcpy(context.span_id, &number, sizeof number);
    return context;
}

ackline_status send_numbered(ackline_producer *producer, const char *topic, uint32_t number,
                             uint64_t wait_ns)
{
    char id[16];
    snprintf(id, sizeof id, "m-%u", number);
    const ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text(id), .topic = ackline_text(topic),
                        .body = ackline_text(id), .parent = context_of(number), .token = number);
    return wait_ns ? ackline_send_wait(producer, &message, wait_ns)
                   : ackline_send(producer, &message);
}

const recorded_confirmation *confirmation_of_numbered(const char *topic, uint32_t number)
{
    char id[16];
    snprintf(id, sizeof id, "m-%u", number);
    const recorded_confirmation *confirmation = confirmation_of(number);
    REQUIRE(strcmp(confirmation->id, id) == 0);
    REQUIRE(strcmp(confirmation->topic, topic) == 0);
    REQUIRE(same_context(confirmation->publish_context, context_of(number)));
    return confirmation;
}
