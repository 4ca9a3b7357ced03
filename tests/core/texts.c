/* Long names and reasons, when more are in flight than were set aside for. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "manual_transport.h"

#define MESSAGES 4000

static atomic_bool has_no_memory;
static _Atomic size_t bytes_asked;
static latch confirmed;
static _Atomic uint32_t stand_in_reasons;

static void *allocate(size_t size, size_t alignment, void *user)
{
    void *memory;
    (void)user;
    bytes_asked += size;
    return has_no_memory || posix_memalign(&memory, alignment, size) ? NULL : memory;
}

static void release(void *memory, void *user)
{
    (void)user;
    free(memory);
}

static ackline_bytes text_of(char out[256], char kind, uint64_t token)
{
    return (ackline_bytes){out, (size_t)snprintf(out, 256, "%c%0199u", kind, (unsigned)token)};
}

static void require_text(ackline_bytes actual, char kind, uint64_t token)
{
    char text[256];
    REQUIRE_EQ(actual.size, text_of(text, kind, token).size);
    REQUIRE(memcmp(actual.data, text, actual.size) == 0);
}

static void check_texts(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    require_text(confirmation->id, 'i', confirmation->token);
    require_text(confirmation->topic, 't', confirmation->token);
    if (strcmp(confirmation->reason, "rejected") == 0)
        stand_in_reasons++;
    else
        require_text(ackline_text(confirmation->reason), 'r', confirmation->token);
    latch_arrive(&confirmed);
}

static void begin(void)
{
    fixture_begin();
    engine_options.allocator = (ackline_allocator){allocate, release, NULL};
    engine_options.on_confirm = check_texts;
    engine_options.log_level = ACKLINE_LOG_ERROR;
    producer_options.ring_bytes = producer_options.max_in_flight = 0;
}

TestSuite(texts, .init = begin, .fini = fixture_end);

static void send_all(void)
{
    for (uint32_t token = 0; token < MESSAGES; token++) {
        char id[256], topic[256];
        const ackline_message message =
            ACKLINE_MESSAGE(.id = text_of(id, 'i', token), .topic = text_of(topic, 't', token),
                            .token = token);
        ASSERT_OK(ackline_send(producer, &message));
    }
}

static void fail_all(void)
{
    for (uint32_t token = 0; token < MESSAGES; token++) {
        char reason[256];
        text_of(reason, 'r', token);
        ASSERT_OK(settle(token, &(ackline_settlement)ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED,
                                                                        .reason = reason)));
    }
    latch_await(&confirmed, MESSAGES);
}

Test(texts, a_default_producer_reserves_under_20_mebibytes)
{
    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    cr_assert_lt(bytes_asked, 20 << 20);
}

Test(texts, every_message_in_flight_keeps_its_own)
{
    open_manual();
    send_all();
    latch_await(&manual.taken, MESSAGES);
    fail_all();
    REQUIRE_EQ(stand_in_reasons, 0);
}

Test(texts, without_memory_long_names_wait_their_turn_and_the_cause_stands_in_for_a_reason)
{
    open_manual();
    ASSERT_OK(ackline_engine_start(engine));
    has_no_memory = true;
    const size_t asked_before = bytes_asked;
    send_all();
    AWAIT(bytes_asked > asked_before);
    REQUIRE(latch_count(&manual.taken) < MESSAGES);
    fail_all();
    REQUIRE(stand_in_reasons > 0);
}
