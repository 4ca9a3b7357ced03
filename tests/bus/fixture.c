#include "fixture.h"

ackline_bus *bus;
ackline_engine *engine;
ackline_producer *producer;
allocation_counts bus_memory;

void set_up(ackline_bus_options limits, ackline_memory_options memory)
{
    limits.struct_size = sizeof limits;
    limits.allocator = counting_allocator(&bus_memory);
    ASSERT_OK(ackline_bus_create(&limits, &bus));

    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log);
    ASSERT_OK(ackline_engine_create(&options, &engine));

    memory.struct_size = sizeof memory;
    memory.bus = bus;
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
}

void set_up_plain(void)
{
    set_up((ackline_bus_options){0}, (ackline_memory_options){0});
}

void tear_down(void)
{
    ackline_engine_destroy(engine);
    ackline_bus_destroy(bus);
    REQUIRE(bus_memory.live == 0);
}

void send_to(const char *topic, uint64_t token)
{
    const ackline_message message = ACKLINE_MESSAGE(.topic = ackline_text(topic), .token = token);
    REQUIRE(ackline_send_wait(producer, &message, GUARD_NS) == ACKLINE_OK);
}

const recorded_confirmation *deliver(const char *topic, size_t body_bytes)
{
    static const char body[4096];
    REQUIRE(body_bytes <= sizeof body);
    const ackline_message message =
        ACKLINE_MESSAGE(.topic = ackline_text(topic), .body = {body, body_bytes},
                        .token = confirmation_count() + 1);
    ASSERT_OK(ackline_send(producer, &message));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    return confirmation_of(message.token);
}

uint64_t next_token(const char *topic, uint64_t timeout_ns)
{
    const ackline_message *message;
    if (ackline_bus_receive(bus, ackline_text(topic), timeout_ns, &message) != ACKLINE_OK)
        return 0;
    REQUIRE(bytes_are(message->topic, topic));
    const uint64_t token = message->token;
    ackline_bus_release(message);
    return token;
}
