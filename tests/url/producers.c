/* Producers from URLs, and where their properties' values come from. No broker is dialled. */
#include <ackline/url.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tests/support/support.h>
#include <unistd.h>

#define SECRET "hunter2"
#define MIB (1 << 20)
#define OPEN(url, ...)                                                                             \
    ackline_producer_open(engine, url, (ackline_property[]){__VA_ARGS__},                          \
                          COUNT_OF(((ackline_property[]){__VA_ARGS__})), &producer)

static ackline_engine *engine;
static ackline_producer *producer;

static void set_up(void)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log);
    ASSERT_OK(ackline_engine_create(&options, &engine));
}

static void tear_down(void)
{
    ackline_engine_destroy(engine);
}

TestSuite(url, .init = set_up, .fini = tear_down);

static const char *file_holding(const char *text, size_t size)
{
    static char path[32];
    const int fd = memfd_create("property", 0);
    cr_assert_eq(write(fd, text, size), (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static void assert_refused(ackline_status status, const char *cause)
{
    ASSERT_STATUS(status, ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), cause);
    cr_assert_null(strstr(ackline_last_error(), SECRET), "%s", ackline_last_error());
    cr_assert_null(producer);
}

Test(url, what_is_kept_is_copied)
{
    char url[] = "memory://", name[] = "fail_topic", failing[] = "bad", topic[] = "good";
    ASSERT_OK(OPEN(url, {name, failing}, {"topic", topic}));
    url[0] = name[0] = failing[0] = topic[0] = 'x';

    ASSERT_OK(ackline_send(producer, &(ackline_message)ACKLINE_MESSAGE(.token = 1)));
    ASSERT_OK(ackline_send(
        producer, &(ackline_message)ACKLINE_MESSAGE(.token = 2, .topic = ackline_text("bad"))));
    await_confirmations(2);
    cr_assert_eq(confirmation_of(1)->outcome, ACKLINE_ACKED);
    cr_assert_str_eq(confirmation_of(1)->topic, "good");
    cr_assert_eq(confirmation_of(2)->outcome, ACKLINE_FAILED);
}

Test(url, properties_override_options_and_the_last_holds)
{
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.name = "option", .ring_bytes = 4096);
    const ackline_property properties[] = {{"name", "first"}, {"env.name", "NAME"}};
    ackline_producer_stats stats = {.struct_size = sizeof stats};

    setenv("NAME", "last", 1);
    ASSERT_OK(ackline_producer_open_with(engine, "memory://", &options, properties, 2, &producer));
    ASSERT_OK(ackline_producer_read_stats(producer, &stats));
    cr_assert_str_eq(ackline_producer_name(producer), "last");
    cr_assert_eq(stats.ring_bytes, 4096);
}

Test(url, a_file_loses_its_mark_and_one_line_ending_and_nothing_else)
{
    const char *cases[][2] = {{"a", "a"},
                              {"a\n", "a"},
                              {"a\r\n", "a"},
                              {"a\n\n", "a\n"},
                              {" a \n", " a "},
                              {"a\nb\n", "a\nb"},
                              {"\xef\xbb\xbf"
                               "a\r\n",
                               "a"},
                              {"a\r", "a\r"},
                              {"\n", "memory"},
                              {"", "memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_OK(OPEN("memory://", {"file.name", file_holding(cases[i][0], strlen(cases[i][0]))}));
        cr_assert_str_eq(ackline_producer_name(producer), cases[i][1]);
        ackline_producer_destroy(producer);
    }
}

Test(url, a_file_may_hold_one_mebibyte)
{
    static char text[MIB + 1];
    memset(text, 'a', sizeof text);
    assert_refused(OPEN("memory://", {"file.fail_topic", file_holding(text, MIB + 1)}), "1 MiB");
    ASSERT_OK(OPEN("memory://", {"file.fail_topic", file_holding(text, MIB)}));
}

Test(url, a_missing_value_is_refused_without_repeating_its_source)
{
    assert_refused(OPEN("memory://", {"env.name", SECRET}), "given for \"name\" is not set");
    assert_refused(OPEN("memory://", {"file.name", SECRET}), "\"name\": No such file");
    assert_refused(OPEN("memory://", {"file.name", "."}), "Is a directory");
    assert_refused(OPEN("memory://", {"file.name", file_holding(SECRET "\0x", 9)}), "NUL");
}

Test(url, a_malformed_request_is_refused_without_its_values)
{
    setenv("VALUE", SECRET, 1);
    assert_refused(OPEN("memory://", {"env.ring_bytes", "VALUE"}), "ring_bytes must be");
    assert_refused(OPEN("memory://", {"env.pasword", "VALUE"}), "no property \"pasword\"");
    assert_refused(OPEN("memory://", {"env.", "VALUE"}), "must follow");
    assert_refused(OPEN("memory://", {"env.file.name", "VALUE"}), "must follow");
    assert_refused(OPEN("memory://", {NULL, SECRET}), "no name");
    assert_refused(OPEN("memory://", {"name", NULL}), "no value");
    assert_refused(OPEN("pigeon://me:" SECRET "@loft", {"name", "a"}), "must start with");
    assert_refused(OPEN(NULL, {"name", "a"}), "url is NULL");
    assert_refused(ackline_producer_open(engine, "memory://", NULL, 1, &producer), "is NULL");
    assert_refused(ackline_producer_open(NULL, "memory://", NULL, 0, &producer), "engine is NULL");
    assert_refused(ackline_producer_open(engine, "memory://", NULL, 0, NULL), "out is NULL");
}

#ifdef WITH_KAFKA
Test(url, librdkafka_gets_resolved_values_and_repeats_no_password)
{
    setenv("ACKS", "0", 1);
    setenv("VALUE", SECRET, 1);
    assert_refused(
        OPEN("kafka://127.0.0.1:1", {"env.sasl.password", "VALUE"}, {"env.acks", "ACKS"}), "acks");
    assert_refused(OPEN("kafka://127.0.0.1:1", {"env.sasl.pasword", "VALUE"}), "sasl.pasword");
    assert_refused(OPEN("kafka://me:" SECRET "@127.0.0.1:1", {"name", "a"}), "no credentials");
    ASSERT_OK(OPEN("kafka://127.0.0.1:1", {"env.linger.ms", "ACKS"}));
}
#endif

#ifdef WITH_RABBITMQ
Test(url, rabbitmq_gets_resolved_values_and_repeats_no_password)
{
    assert_refused(OPEN("amqp://me:" SECRET "@127.0.0.1:x", {"name", "a"}), "URL");
    ASSERT_OK(OPEN("amqp://127.0.0.1:1", {"file.heartbeat_ms", file_holding("1000\n", 5)}));
}

/* The password is too long for a login, so the open fails if and only if it is read. */
Test(url, no_login_comes_from_the_environment_unasked)
{
    static char password[100000];
    memset(password, 'a', sizeof password - 1);
    setenv("ACKLINE_RABBITMQ_PASSWORD", password, 1);
    assert_refused(
        OPEN("amqp://me:mine@127.0.0.1:1", {"env.password", "ACKLINE_RABBITMQ_PASSWORD"}), "32768");
    ASSERT_OK(OPEN("amqp://me:mine@127.0.0.1:1", {"name", "a"}));
}
#endif
