/* What the log says, and what it leaves out. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "manual_transport.h"

CORE_SUITE(logging);

static void fail_with(const char *id, const char *topic, const char *reason)
{
    const ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text(id), .topic = ackline_text(topic));
    const ackline_settlement failure =
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .reason = reason, .transport_code = -4711);
    open_manual();
    ASSERT_OK(ackline_send(producer, &message));
    ASSERT_OK(settle(0, &failure));
    flush();
    REQUIRE(log_count() == 1 && log_at(0)->level == ACKLINE_LOG_WARNING);
}

Test(logging, a_warning_names_the_id_the_wire_topic_the_reason_and_the_code)
{
    fail_with("order-17", "orders", "100%s full");
    ASSERT_CONTAINS(log_at(0)->text, "order-17");
    ASSERT_CONTAINS(log_at(0)->text, "orders");
    ASSERT_CONTAINS(log_at(0)->text, "100%s full");
    ASSERT_CONTAINS(log_at(0)->text, "-4711");
}

Test(logging, a_message_without_an_id_does_not_read_as_an_unknown_outcome)
{
    fail_with(NULL, "orders", "refused");
    ASSERT_CONTAINS(log_at(0)->text, "message without an id to topic \"orders\" failed");
    cr_expect_null(strstr(log_at(0)->text, "unknown"));
}

Test(logging, the_longest_fields_of_control_bytes_are_escaped_and_crowd_nothing_out)
{
    char id[256] = {0}, topic[256] = {0}, reason[256] = {0};
    memset(id, '\n', 255);
    memset(topic, '\033', 255);
    memset(reason, '\177', 255);
    id[254] = '@', topic[254] = '#', reason[254] = '$';
    fail_with(id, topic, reason);

    const char *text = log_at(0)->text;
    REQUIRE(strchr(text, '@') && strchr(text, '#') && strchr(text, '$') && strstr(text, "-4711"));
    for (; *text; text++)
        REQUIRE((unsigned char)*text >= ' ' && *text != '\177');
    cr_expect_str_eq(confirmation_of(0)->reason, reason);
}

Test(logging, a_nul_in_an_id_does_not_cut_it_short)
{
    open_memory();
    const ackline_message message =
        ACKLINE_MESSAGE(.id = {"before\0after", 12}, .body = ackline_text("fail"));
    ASSERT_OK(ackline_send(producer, &message));
    flush();
    ASSERT_CONTAINS(log_at(0)->text, "after");
}

Test(logging, an_ack_is_logged_only_at_info_level)
{
    open_memory();
    ASSERT_OK(send_to("orders", "body", 0));
    destroy_engine();
    REQUIRE_EQ(log_count(), 0);

    engine_options.log_level = ACKLINE_LOG_INFO;
    open_memory();
    ASSERT_OK(send_to("orders", "body", 1));
    flush();
    REQUIRE(logs_with(ACKLINE_LOG_INFO, "sent") == 1 && logs_with(ACKLINE_LOG_INFO, "orders") == 1);
}

Test(logging, a_level_that_hides_warnings_does_not_turn_the_trip_off)
{
    engine_options.log_level = ACKLINE_LOG_ERROR;
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    flush();
    REQUIRE(log_count() == 0 && stats().trips == 1 && engine_stats().log_entries_left_out == 0);
}

static void fail_many(uint32_t count)
{
    for (uint32_t token = 0; token < count; token++)
        REQUIRE_EQ(send_to("orders", "fail", token), ACKLINE_OK);
    flush();
}

Test(logging, on_log_gets_every_entry_unless_the_host_sets_a_limit)
{
    engine_options.now_ns = test_clock_now;
    open_memory();
    fail_many(500);
    REQUIRE_EQ(logs_with(ACKLINE_LOG_WARNING, "orders"), 500);
}

Test(logging, entries_left_out_by_the_limit_are_counted_in_the_next)
{
    engine_options.now_ns = test_clock_now;
    engine_options.log_entries_per_second = 5;
    engine_options.confirm_threads = 4;
    open_memory();
    fail_many(328);
    REQUIRE(log_count() == 5 && engine_stats().log_entries_left_out == 323);
    REQUIRE_EQ(stats().trips, 328);

    test_clock_advance(SECOND_NS);
    fail_many(2);
    REQUIRE_EQ(log_count(), 7);
    REQUIRE_EQ(logs_with(ACKLINE_LOG_WARNING, "323"), 1);
}

Test(logging, without_on_log_warnings_go_to_standard_error_ten_a_second)
{
    engine_options.now_ns = test_clock_now;
    engine_options.on_log = NULL;
    open_memory();
    int original = dup(STDERR_FILENO), captured = memfd_create("stderr", MFD_CLOEXEC);
    if (original < 0 || captured < 0)
        abort();
    REQUIRE(dup2(captured, STDERR_FILENO) == STDERR_FILENO);
    fail_many(50);
    REQUIRE(dup2(original, STDERR_FILENO) == STDERR_FILENO);

    FILE *file = fdopen(captured, "r");
    REQUIRE(file != NULL && fseek(file, 0, SEEK_SET) == 0);
    uint32_t lines = 0;
    for (char line[512]; fgets(line, sizeof line, file); lines++)
        ASSERT_CONTAINS(line, "orders");
    fclose(file);
    REQUIRE_EQ(lines, 10);
}

Test(logging, an_extensions_entries_obey_the_level_and_stay_on_one_line)
{
    open_engine();
    ackline_engine_log(engine, ACKLINE_LOG_INFO, "hidden");
    ackline_engine_log(engine, ACKLINE_LOG_ERROR, "%s %d", "two\nlines", 7);
    ackline_engine_log(engine, ACKLINE_LOG_WARNING, "%100000s", "very long");
    REQUIRE(log_count() == 2 && logs_with(ACKLINE_LOG_ERROR, "lines 7") == 1);
    REQUIRE(!strchr(log_at(0)->text, '\n'));
}
