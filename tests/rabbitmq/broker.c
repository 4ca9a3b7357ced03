#include "broker.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tests/support/support.h>
#include <unistd.h>

static amqp_connection_state_t client;

const char *formatted(const char *format, ...)
{
    static char texts[64][512];
    static size_t used;
    char *text = texts[used++ % COUNT_OF(texts)];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(text, sizeof *texts, format, arguments) < (int)sizeof *texts);
    va_end(arguments);
    return text;
}

const char *broker_setting(const char *name)
{
    const char *value = getenv(formatted("TEST_RABBITMQ%s%s", *name ? "_" : "", name));
    if (!value)
        abort_test("run this under tests/servers/rabbitmq", __FILE__, __LINE__);
    return value;
}

const char *broker_file(const char *name)
{
    return formatted("%s/%s", broker_setting("DIR"), name);
}

void broker_run(const char **arguments)
{
    pid_t child;
    int status;
    REQUIRE(posix_spawn(&child, broker_setting(""), NULL, NULL, (char **)arguments, environ) == 0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void require_success(void)
{
    REQUIRE(amqp_get_rpc_reply(client).reply_type == AMQP_RESPONSE_NORMAL);
}

static amqp_connection_state_t connected(void)
{
    if (client)
        return client;
    client = amqp_new_connection();
    const int port = (int)strtol(broker_setting("PORT"), NULL, 10);
    REQUIRE(amqp_socket_open(amqp_tcp_socket_new(client), "127.0.0.1", port) == AMQP_STATUS_OK);
    REQUIRE(
        amqp_login(client, "/", 0, AKL_AMQP_FRAME_MAX, 0, AMQP_SASL_METHOD_PLAIN, "guest", "guest")
            .reply_type == AMQP_RESPONSE_NORMAL);
    amqp_channel_open(client, 1);
    require_success();
    return client;
}

void broker_disconnect(void)
{
    if (client)
        amqp_destroy_connection(client);
    client = NULL;
}

const char *unique_name(void)
{
    static char names[16][48];
    static size_t used;
    REQUIRE(used < COUNT_OF(names));
    snprintf(names[used], sizeof *names, "t%d-%llu", getpid(),
             (unsigned long long)real_clock_now());
    return names[used++];
}

static amqp_table_entry_t text_entry(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

const char *make_queue(queue_kind kind)
{
    amqp_table_entry_t arguments[] = {
        text_entry("x-queue-type", kind == QUORUM ? "quorum" : "classic"),
        text_entry("x-overflow", "reject-publish"),
        {amqp_cstring_bytes("x-max-length"), {AMQP_FIELD_KIND_I32, {.i32 = 0}}}};
    const char *name = unique_name();
    amqp_queue_declare(connected(), 1, amqp_cstring_bytes(name), false, true, false, false,
                       (amqp_table_t){kind == REJECTS_ALL ? 3 : 1, arguments});
    require_success();
    return name;
}

void make_exchange(const char *name, const char *type)
{
    amqp_exchange_declare(connected(), 1, amqp_cstring_bytes(name), amqp_cstring_bytes(type), false,
                          true, false, false, amqp_empty_table);
    require_success();
}

void delete_exchange(const char *name)
{
    amqp_exchange_delete(connected(), 1, amqp_cstring_bytes(name), false);
    require_success();
}

void bind_queue(const char *queue, const char *exchange, const char *key, const char *tenant)
{
    amqp_table_entry_t match = text_entry("tenant", tenant ? tenant : "");
    amqp_queue_bind(connected(), 1, amqp_cstring_bytes(queue), amqp_cstring_bytes(exchange),
                    amqp_cstring_bytes(key), (amqp_table_t){tenant != NULL, &match});
    require_success();
}

static amqp_envelope_t next_envelope(void)
{
    amqp_envelope_t envelope;
    struct timeval guard = {.tv_sec = GUARD_NS / SECOND_NS};
    amqp_maybe_release_buffers(client);
    REQUIRE(amqp_consume_message(client, &envelope, &guard, 0).reply_type == AMQP_RESPONSE_NORMAL);
    return envelope;
}

/* The broker tells the address only to whoever gets the request. */
const char *listen_for_direct_reply(void)
{
    const amqp_bytes_t queue = amqp_cstring_bytes(make_queue(CLASSIC));
    const amqp_basic_properties_t request = {._flags = AMQP_BASIC_REPLY_TO_FLAG,
                                             .reply_to =
                                                 amqp_cstring_bytes("amq.rabbitmq.reply-to")};
    const amqp_bytes_t sources[] = {request.reply_to, queue};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        amqp_basic_consume(client, 1, sources[i], amqp_empty_bytes, false, true, false,
                           amqp_empty_table);
        require_success();
    }
    REQUIRE(amqp_basic_publish(client, 1, amqp_empty_bytes, queue, false, false, &request,
                               amqp_empty_bytes) == AMQP_STATUS_OK);

    amqp_envelope_t envelope = next_envelope();
    const amqp_bytes_t reply_to = envelope.message.properties.reply_to;
    static char address[AKL_AMQP_SHORT_STRING_MAX + 1];
    snprintf(address, sizeof address, "%.*s", (int)reply_to.len, (const char *)reply_to.bytes);
    amqp_destroy_envelope(&envelope);
    return address;
}

void await_direct_reply(const char *body)
{
    amqp_envelope_t envelope = next_envelope();
    REQUIRE(
        bytes_are((ackline_bytes){envelope.message.body.bytes, envelope.message.body.len}, body));
    amqp_destroy_envelope(&envelope);
}

/* A quorum queue's count lags, so the end is found by a marker that is published last. */
size_t drain_queue(const char *queue, void (*visit)(const amqp_message_t *, size_t index, void *),
                   void *user)
{
    const amqp_bytes_t name = amqp_cstring_bytes(queue);
    const amqp_basic_properties_t marker = {._flags = AMQP_BASIC_TYPE_FLAG,
                                            .type = amqp_cstring_bytes("end")};
    REQUIRE(amqp_basic_publish(connected(), 1, amqp_empty_bytes, name, false, false, &marker,
                               amqp_empty_bytes) == AMQP_STATUS_OK);
    amqp_basic_consume(client, 1, name, amqp_empty_bytes, false, true, false, amqp_empty_table);
    require_success();

    for (size_t count = 0;; count++) {
        amqp_envelope_t envelope = next_envelope();
        const bool is_marker = envelope.message.properties._flags & AMQP_BASIC_TYPE_FLAG;
        if (!is_marker && visit)
            visit(&envelope.message, count, user);
        amqp_destroy_envelope(&envelope);
        if (is_marker) {
            broker_disconnect();
            return count;
        }
    }
}
