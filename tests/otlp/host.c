/*
 * A host of the exporter for test_export.py to drive. It takes its settings from the environment,
 * reads one order on each line, answers each with one line, and destroys its engine at the end.
 */
#include <ackline/ackline.h>
#include <ackline/metrics.h>
#include <ackline/otlp.h>
#include <ackline/outbox.h>
#include <ackline/store.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GUARD_NS UINT64_C(60000000000)
#define RACERS 4

static ackline_engine *engine;
static ackline_producer *producer;
static ackline_otlp *exporter;
static ackline_store *store;
static ackline_outbox *outbox;
static ackline_span_context parent;

static void must(ackline_status status)
{
    if (status == ACKLINE_OK)
        return;
    fprintf(stderr, "%s: %s\n", ackline_status_text(status), ackline_last_error());
    _exit(2);
}

static void on_log(const ackline_log_entry *entry, void *user)
{
    (void)user;
    fprintf(stderr, "%s\n", entry->text);
}

static bool topic_is_bad(const ackline_message *message, void *user)
{
    (void)user;
    return message->topic.size >= 3 && memcmp(message->topic.data, "bad", 3) == 0;
}

static ackline_message message_for(const char *topic, const char *id)
{
    return (ackline_message)ACKLINE_MESSAGE(.id = ackline_text(id), .topic = ackline_text(topic),
                                            .body = ackline_text("a secret body"),
                                            .parent = parent);
}

typedef struct sending {
    const char *topic;
    unsigned long count;
} sending;

static void *send_all(void *argument)
{
    const sending *order = argument;
    for (unsigned long i = 0; i < order->count; i++) {
        char id[32];
        snprintf(id, sizeof id, "m%lu", i);
        const ackline_message message = message_for(order->topic, id);
        must(ackline_send_wait(producer, &message, GUARD_NS));
    }
    return NULL;
}

/* "COUNT TOPIC" */
static void send_from(size_t threads, char *argument)
{
    sending order = {.count = strtoul(argument, &argument, 10)};
    order.topic = argument + 1;
    pthread_t racers[RACERS];
    for (size_t i = 0; i < threads; i++)
        must(pthread_create(&racers[i], NULL, send_all, &order) ? ACKLINE_NO_MEMORY : ACKLINE_OK);
    for (size_t i = 0; i < threads; i++)
        pthread_join(racers[i], NULL);
    must(ackline_engine_flush(engine, GUARD_NS));
}

static ackline_verdict always_retry(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                    void *user)
{
    (void)user;
    snprintf(reason, ACKLINE_REASON_SIZE, "attempt %u broke", record->attempt);
    return ACKLINE_RETRY;
}

static ackline_verdict always_handle(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                     void *user)
{
    (void)record;
    (void)reason;
    (void)user;
    return ACKLINE_HANDLED;
}

/* The topic "relayed" goes to the producer; "handled" fails twice and then takes the fallback. */
static void run_through_outbox(const char *topic)
{
    const ackline_destination destinations[] = {
        ACKLINE_DESTINATION(.id = "broker", .topics = (const char *[]){"relayed"}, .topic_count = 1,
                            .producer = producer),
        ACKLINE_DESTINATION(.id = "local", .topics = (const char *[]){"handled"}, .topic_count = 1,
                            .handler = always_retry, .fallback = always_handle, .max_attempts = 2,
                            .retry_delay_ns = 1000000),
    };
    const ackline_message message = message_for(topic, "r1");

    must(ackline_memory_store_create(engine, &store));
    must(ackline_outbox_create(engine, store, NULL, &outbox));
    must(ackline_outbox_add(outbox, &destinations[0]));
    must(ackline_outbox_add(outbox, &destinations[1]));
    must(ackline_outbox_schedule(outbox, &message, NULL, NULL));
    must(ackline_outbox_drain(outbox, GUARD_NS));
    ackline_outbox_destroy(outbox);
    ackline_store_destroy(store);
}

static ackline_status print_dropped(ackline_bytes text, void *user)
{
    static const char name[] = "\nackline_spans_dropped_total ";
    const char *found = memmem(text.data, text.size, name, strlen(name));
    (void)user;
    printf("%lld", found ? strtoll(found + strlen(name), NULL, 10) : -1);
    return ACKLINE_OK;
}

static void print_stats(void)
{
    ackline_otlp_stats stats = {.struct_size = sizeof stats};
    must(ackline_otlp_read_stats(exporter, &stats));
    printf("{\"queued\": %u, \"exported\": %" PRIu64 ", \"full\": %" PRIu64 ", \"failed\": %" PRIu64
           ", \"retries\": %" PRIu64 ", \"metric\": ",
           stats.queued, stats.exported, stats.dropped_full, stats.dropped_failed, stats.retries);
    must(ackline_metrics_render(engine, 0, print_dropped, NULL));
    printf("}");
}

static void use_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        ackline_otlp_stats stats = {.struct_size = sizeof stats};
        bool refused = ackline_otlp_flush(exporter, GUARD_NS) == ACKLINE_FORKED &&
                       ackline_otlp_read_stats(exporter, &stats) == ACKLINE_FORKED;
        ackline_engine_destroy(engine);
        _exit(refused ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("%d", status);
}

static void obey(const char *order, char *argument)
{
    if (strcmp(order, "send") == 0)
        send_from(1, argument);
    else if (strcmp(order, "race") == 0)
        send_from(RACERS, argument);
    else if (strcmp(order, "parent") == 0)
        must(ackline_traceparent_parse(ackline_text(argument), &parent));
    else if (strcmp(order, "outbox") == 0)
        run_through_outbox(argument);
    else if (strcmp(order, "flush") == 0)
        fputs(ackline_status_text(ackline_otlp_flush(exporter, strtoull(argument, NULL, 10))),
              stdout);
    else if (strcmp(order, "stats") == 0)
        print_stats();
    else if (strcmp(order, "fork") == 0)
        use_in_child();
    else
        must(ACKLINE_NOT_FOUND);
}

/* With an endpoint as its argument, it reads no variable. */
int main(int argc, char **argv)
{
    const ackline_engine_options options = ACKLINE_ENGINE_OPTIONS(.on_log = on_log);
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.should_fail = topic_is_bad);
    const ackline_otlp_options explicit =
        ACKLINE_OTLP_OPTIONS(.flags = ACKLINE_OTLP_NO_ENVIRONMENT, .endpoint = argv[1],
                             .headers = "x-from=options", .service_name = "from-options");

    must(ackline_engine_create(&options, &engine));
    must(ackline_otlp_create(engine, argc > 1 ? &explicit : NULL, &exporter));
    must(ackline_memory_producer_create(engine, NULL, &memory, &producer));

    char line[1024];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        char *argument = line;
        const char *order = strsep(&argument, " ");
        obey(order, argument ? argument : "");
        putchar('\n');
        fflush(stdout);
    }
    ackline_engine_destroy(engine);
    return 0;
}
