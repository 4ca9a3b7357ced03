/*
 * Confirmed messages a second: Ackline against a hand-written rabbitmq-c loop.
 *
 * Both send the same persistent, mandatory messages to a fresh durable queue, with 1,000 confirms
 * in flight. Connecting is not timed, and the clock stops at the last confirm. The broker is
 * usually the limit, so the client's CPU time for each message is reported too.
 */
#include "bench/harness/harness.h"
#include "bench/harness/threads.h"
#include "producers/rabbitmq/codec.h"

#include <ackline/rabbitmq.h>
#include <stdlib.h>

#if __has_include(<rabbitmq-c/tcp_socket.h>)
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_tcp_socket.h>
#endif

#define IN_FLIGHT 1000
#define QUEUE "bench"
#define TRACEPARENT "00-0123456789abcdef0123456789abcdef-fedcba9876543210-01"

static const char body[256];

typedef struct tally {
    uint64_t sent, acked;
    uint64_t began_ns, began_cpu_ns, elapsed_ns, cpu_ns;
} tally;

typedef struct setup {
    const char *queue_type;
    void (*send)(amqp_connection_state_t client, uint64_t duration_ns, tally *result);
} setup;

static void start_clocks(tally *result)
{
    result->began_cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    result->began_ns = bench_now_ns();
}

static void stop_clocks(tally *result)
{
    result->elapsed_ns = bench_now_ns() - result->began_ns;
    result->cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - result->began_cpu_ns;
}

static const char *server_setting(const char *name)
{
    const char *value = getenv(name);
    bench_require(value != NULL, "running under tests/servers/rabbitmq");
    return value;
}

static void require_reply(amqp_connection_state_t client, const char *step)
{
    bench_require(amqp_get_rpc_reply(client).reply_type == AMQP_RESPONSE_NORMAL, step);
}

static amqp_table_entry_t text_entry(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

static void send_with_ackline(amqp_connection_state_t client, uint64_t duration_ns, tally *result)
{
    (void)client;
    /* A small ring, so that the run does not outlast its duration by a long backlog. */
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.topic = QUEUE, .ring_bytes = 512 * 1024);
    const ackline_rabbitmq_options rabbitmq =
        ACKLINE_RABBITMQ_OPTIONS(.url = server_setting("TEST_RABBITMQ_URL"),
                                 .max_unconfirmed = IN_FLIGHT,
                                 .delivery_timeout_ns = 300 * BENCH_NS_PER_SECOND);
    ackline_engine *engine;
    ackline_producer *producer;
    bench_require_ok(ackline_engine_create(NULL, &engine), "creating the engine");
    bench_require_ok(ackline_rabbitmq_producer_create(engine, &options, &rabbitmq, &producer),
                     "creating the producer");

    uint64_t number = 0;
    const ackline_header header = {ackline_text("tenant"), ackline_text("north")};
    ackline_message message =
        ACKLINE_MESSAGE(.id = {&number, sizeof number}, .body = {body, sizeof body},
                        .headers = &header, .header_count = 1);
    bench_require_ok(ackline_traceparent_parse(ackline_text(TRACEPARENT), &message.parent),
                     "parsing the context");
    for (; number == 0 || bench_now_ns() - result->began_ns < duration_ns; number++) {
        bench_require_ok(ackline_send_wait(producer, &message, ACKLINE_FOREVER), "sending");
        if (number == 0) {
            bench_require_ok(ackline_engine_flush(engine, ACKLINE_FOREVER), "connecting");
            start_clocks(result);
        }
    }
    bench_require_ok(ackline_engine_flush(engine, ACKLINE_FOREVER), "flushing");
    stop_clocks(result);

    ackline_producer_stats stats = {.struct_size = sizeof stats};
    bench_require_ok(ackline_producer_read_stats(producer, &stats), "reading the counts");
    result->sent = number;
    result->acked = stats.acked;
    ackline_engine_destroy(engine);
}

/* One queue confirms in order, so the highest tag is the count. */
static void await_confirm(amqp_connection_state_t client, tally *result)
{
    amqp_method_t method;
    bench_require(amqp_simple_wait_method(client, 1, AMQP_BASIC_ACK_METHOD, &method) == 0,
                  "waiting for an ack");
    const amqp_basic_ack_t *ack = method.decoded;
    result->acked = ack->multiple ? ack->delivery_tag : result->acked + 1;
    amqp_maybe_release_buffers(client);
}

static void send_with_loop(amqp_connection_state_t client, uint64_t duration_ns, tally *result)
{
    amqp_confirm_select(client, 1);
    require_reply(client, "selecting confirms");
    amqp_table_entry_t headers[] = {text_entry("traceparent", TRACEPARENT),
                                    text_entry("tenant", "north")};
    const amqp_basic_properties_t properties = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG |
                                                          AMQP_BASIC_MESSAGE_ID_FLAG |
                                                          AMQP_BASIC_HEADERS_FLAG,
                                                .delivery_mode = AMQP_DELIVERY_PERSISTENT,
                                                .message_id = {sizeof result->sent, &result->sent},
                                                .headers = {BENCH_COUNT(headers), headers}};
    while (result->sent == 0 || bench_now_ns() - result->began_ns < duration_ns) {
        while (result->sent - result->acked >= IN_FLIGHT)
            await_confirm(client, result);
        bench_require(amqp_basic_publish(client, 1, amqp_empty_bytes, amqp_cstring_bytes(QUEUE),
                                         true, false, &properties,
                                         (amqp_bytes_t){sizeof body, (void *)body}) == 0,
                      "publishing");
        if (result->sent++ == 0) {
            await_confirm(client, result);
            start_clocks(result);
        }
    }
    while (result->acked < result->sent)
        await_confirm(client, result);
    stop_clocks(result);
}

static amqp_connection_state_t connect_client(void)
{
    amqp_connection_state_t client = amqp_new_connection();
    const int port = (int)strtol(server_setting("TEST_RABBITMQ_PORT"), NULL, 10);
    bench_require(amqp_socket_open(amqp_tcp_socket_new(client), "127.0.0.1", port) == 0,
                  "connecting");
    const amqp_rpc_reply_t reply =
        amqp_login(client, "/", 0, AKL_AMQP_FRAME_MAX, 0, AMQP_SASL_METHOD_PLAIN, "guest", "guest");
    bench_require(reply.reply_type == AMQP_RESPONSE_NORMAL, "logging in");
    amqp_channel_open(client, 1);
    require_reply(client, "opening a channel");
    return client;
}

static void run_case(bench_run *run, const void *argument)
{
    const setup *chosen = argument;
    const amqp_bytes_t queue = amqp_cstring_bytes(QUEUE);
    amqp_connection_state_t client = connect_client();
    amqp_table_entry_t type = text_entry("x-queue-type", chosen->queue_type);
    amqp_queue_declare(client, 1, queue, false, true, false, false, (amqp_table_t){1, &type});
    require_reply(client, "declaring the queue");

    tally result = {0};
    chosen->send(client, bench_duration_ns(run), &result);

    const amqp_queue_delete_ok_t *deleted = amqp_queue_delete(client, 1, queue, false, false);
    require_reply(client, "deleting the queue");
    bench_expect_total(run, "acked", result.acked, result.sent);
    bench_expect_total(run, "queued", deleted->message_count, result.sent);
    const double timed = (double)(result.sent - 1);
    bench_report(run, "thousand confirmed/s", timed * 1e6 / (double)result.elapsed_ns);
    bench_report(run, "client CPU µs each", (double)result.cpu_ns / 1e3 / timed);
    amqp_connection_close(client, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(client);
}

int main(int argc, char **argv)
{
    static const setup setups[] = {{"classic", send_with_ackline},
                                   {"classic", send_with_loop},
                                   {"quorum", send_with_ackline},
                                   {"quorum", send_with_loop}};
    for (size_t i = 0; i < BENCH_COUNT(setups); i++)
        bench_add_case(
            &(bench_case){.job = "rabbitmq",
                          .row = bench_text("queue:%s", setups[i].queue_type),
                          .subject = setups[i].send == send_with_ackline ? "ackline" : "rabbitmq-c",
                          .run = run_case,
                          .setup = &setups[i],
                          .setup_size = sizeof *setups,
                          .seconds = 2});
    bench_add_table(&(bench_table){.job = "rabbitmq",
                                   .title = "RabbitMQ: 256 bytes, persistent, 1,000 in flight",
                                   .metrics = {"thousand confirmed/s", "client CPU µs each"},
                                   .compared = "thousand confirmed/s"});
    return bench_main(argc, argv);
}
