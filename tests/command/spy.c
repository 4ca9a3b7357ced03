/*
 * Linked into a second copy of the command, between it and the library (ld --wrap).
 *
 *     ACKLINE_SPY_LOG=FILE   record, in hex, each message that the memory producer delivers
 *     ACKLINE_SPY_FAULT=NAME make the engine seem to break one guarantee
 */
#include <ackline/ackline.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__typeof__(ackline_engine_create) __real_ackline_engine_create, __wrap_ackline_engine_create;
__typeof__(ackline_memory_producer_create) __real_ackline_memory_producer_create,
    __wrap_ackline_memory_producer_create;

#define LEAK_BYTES 2048

static ackline_engine_options host;
static ackline_memory_options host_memory;
static FILE *log_file;
static pthread_barrier_t workers;

static bool fault_is(const char *name)
{
    const char *fault = getenv("ACKLINE_SPY_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static bool fault_strikes(const char *name)
{
    static atomic_flag has_struck = ATOMIC_FLAG_INIT;
    return fault_is(name) && !atomic_flag_test_and_set(&has_struck);
}

static void grow(void)
{
    static _Thread_local void *kept;
    void **block = calloc(1, LEAK_BYTES);
    if (block) {
        *block = kept;
        kept = block;
    }
}

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    ackline_confirmation copy = *confirmation;
    if (fault_is("leak"))
        grow();
    if (fault_strikes("lose"))
        return;
    if (fault_strikes("repeat"))
        host.on_confirm(&copy, user);
    if (fault_strikes("outcome"))
        copy.outcome = ACKLINE_UNKNOWN;
    if (fault_strikes("trip"))
        ackline_breaker_trip(ackline_producer_breaker(copy.producer), copy.topic);
    host.on_confirm(&copy, user);
}

static void on_log(const ackline_log_entry *entry, void *user)
{
    if (strstr(entry->text, "burst") || !fault_strikes("warning"))
        host.on_log(entry, user);
    /* Every worker has one such warning, and has now been counted as inside the trip. */
    if (fault_is("linger") && strstr(entry->text, "burst"))
        pthread_barrier_wait(&workers);
}

static void log_bytes(ackline_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char byte = ((const unsigned char *)bytes.data)[i];
        putc_unlocked("0123456789abcdef"[byte >> 4], log_file);
        putc_unlocked("0123456789abcdef"[byte & 15], log_file);
    }
    putc_unlocked(',', log_file);
}

static void on_message(const ackline_message *message, void *user)
{
    (void)user;
    char parent[56];
    ackline_traceparent_format(&message->parent, parent);
    char attributes[64];
    snprintf(attributes, sizeof attributes, "%" PRIu32 " %" PRIu64 " %" PRId64, message->flags,
             message->timestamp_unix_ns, message->partition);
    const ackline_bytes fields[] = {
        ackline_text(attributes), message->id, message->topic, message->key, message->body,
        ackline_text(parent)};
    flockfile(log_file);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        log_bytes(fields[i]);
    for (size_t i = 0; i < message->header_count; i++) {
        log_bytes(message->headers[i].name);
        log_bytes(message->headers[i].value);
    }
    putc_unlocked('\n', log_file);
    funlockfile(log_file);
}

static bool should_fail(const ackline_message *message, void *user)
{
    if (fault_strikes("order"))
        host_memory.should_fail(message, user);
    return host_memory.should_fail(message, user);
}

ackline_status __wrap_ackline_engine_create(const ackline_engine_options *options,
                                            ackline_engine **out)
{
    ackline_engine_options spied = host = *options;
    spied.on_confirm = host.on_confirm ? on_confirm : NULL;
    spied.on_log = on_log;
    if (fault_is("linger") && host.on_circuit)
        pthread_barrier_init(&workers, NULL, host.confirm_threads);
    return __real_ackline_engine_create(&spied, out);
}

ackline_status __wrap_ackline_memory_producer_create(ackline_engine *engine,
                                                     const ackline_producer_options *options,
                                                     const ackline_memory_options *memory,
                                                     ackline_producer **out)
{
    ackline_producer_options limits = *options;
    if (fault_is("noise"))
        limits.breaker_failure_percent = 1;
    if (fault_is("outage"))
        limits.breaker_threshold = UINT32_MAX;
    ackline_memory_options spied = *memory;
    const char *path = getenv("ACKLINE_SPY_LOG");
    if (path && !log_file)
        log_file = fopen(path, "we");
    if (log_file)
        spied.on_message = on_message;
    if (getenv("ACKLINE_SPY_FAULT")) {
        host_memory = *memory;
        spied.should_fail = should_fail;
    }
    return __real_ackline_memory_producer_create(engine, &limits, &spied, out);
}
