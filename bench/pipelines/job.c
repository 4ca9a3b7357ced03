#include "bench/pipelines/job.h"
#include "bench/harness/threads.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CALLBACK_THREADS 128
#define NAP_NS 50000
#define BODY_FILL 'b'

typedef struct tally {
    uint64_t count, token_sum, byte_sum;
} tally;

/* Each thread counts on lines of its own, which are read once it has been joined. */
typedef struct thread_tallies {
    alignas(BENCH_APART) tally delivered;
    tally confirmed;
} thread_tallies;

static thread_tallies tallies[MAX_CALLBACK_THREADS];
static _Atomic size_t tallies_taken; /* relaxed: it only hands out indexes */
static _Thread_local thread_tallies *own_tallies;
static bench_pace *running_pace;

__attribute__((cold, noinline)) static void take_tallies(void)
{
    size_t index = atomic_fetch_add_explicit(&tallies_taken, 1, memory_order_relaxed);
    bench_require(index < MAX_CALLBACK_THREADS, "count on so many threads");
    own_tallies = &tallies[index];
}

static inline thread_tallies *mine(void)
{
    if (!own_tallies)
        take_tallies();
    return own_tallies;
}

static inline void add(tally *to, tally added)
{
    to->count += added.count;
    to->token_sum += added.token_sum;
    to->byte_sum += added.byte_sum;
}

static inline void count_delivery(uint64_t token, const unsigned char *body, size_t size)
{
    add(&mine()->delivered, (tally){1, token, (uint64_t)body[0] + body[size - 1]});
}

static inline void count_confirmation(uint64_t token, const unsigned char *topic)
{
    add(&mine()->confirmed, (tally){1, token, topic[0]});
    if (running_pace)
        bench_pace_confirmed(running_pace, token);
}

void job_on_record(uint64_t token, const void *body, size_t size)
{
    count_delivery(token, body, size);
}

void job_on_receipt(uint64_t token, const void *topic)
{
    count_confirmation(token, topic);
}

void job_on_message(const ackline_message *message, void *user)
{
    (void)user;
    count_delivery(message->token, message->body.data, message->body.size);
}

void job_on_confirm(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    if (confirmation->outcome == ACKLINE_ACKED)
        count_confirmation(confirmation->token, confirmation->topic.data);
}

const job_shape job_gateway = {sizeof JOB_ID - 1, sizeof JOB_TOPIC - 1, sizeof JOB_KEY - 1, 2,
                               JOB_BODY_BYTES,    PIPELINE_BROKER};
const job_shape job_small = {15, 6, 0, 0, 64, PIPELINE_MEMORY};

/* `text`, cut or repeated to `size`. */
static ackline_bytes stretch(char out[UINT8_MAX], const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = text[i % strlen(text)];
    return (ackline_bytes){out, size};
}

ackline_message job_message(const job_shape *shape)
{
    static alignas(BENCH_APART) char body[JOB_MAX_BODY_BYTES];
    static char id[UINT8_MAX], topic[UINT8_MAX], key[UINT8_MAX];
    static ackline_header headers[JOB_MAX_HEADERS];

    memset(body, BODY_FILL, shape->body_bytes);
    for (size_t i = 0; i < JOB_MAX_HEADERS; i += 2) {
        headers[i] = (ackline_header){ackline_text(JOB_TYPE_NAME), ackline_text(JOB_TYPE)};
        headers[i + 1] = (ackline_header){ackline_text(JOB_TENANT_NAME), ackline_text(JOB_TENANT)};
    }
    return (ackline_message)ACKLINE_MESSAGE(.id = stretch(id, JOB_ID, shape->id_bytes),
                                            .topic = stretch(topic, JOB_TOPIC, shape->topic_bytes),
                                            .key = stretch(key, JOB_KEY, shape->key_bytes),
                                            .headers = headers, .header_count = shape->headers,
                                            .body = {body, shape->body_bytes},
                                            .parent = {{1}, {2}, ACKLINE_TRACE_SAMPLED, {0}});
}

ackline_message job_message_for(const pipeline_setup *setup)
{
    ackline_message message = job_message(&setup->shape);
    if (setup->kind->is_older)
        message.struct_size = offsetof(ackline_message, confirm_timeout_ns);
    if (setup->has_no_parent)
        message.parent = (ackline_span_context){0};
    if (setup->has_deadline)
        message.confirm_timeout_ns = 10 * BENCH_NS_PER_SECOND;
    return message;
}

void pipeline_wait(pipeline_waiting waiting)
{
    if (waiting == PIPELINE_YIELD)
        sched_yield();
    else
        bench_sleep_until(bench_now_ns() + NAP_NS);
}

pipeline *job_open(const pipeline_setup *setup, bench_pace *pace)
{
    memset(tallies, 0, sizeof tallies);
    atomic_store_explicit(&tallies_taken, 0, memory_order_relaxed);
    running_pace = pace;
    return setup->kind->open(setup);
}

void job_close(bench_run *run, pipeline *drained, uint64_t sent, uint64_t token_sum)
{
    if (drained->setup.before_destroy)
        drained->setup.before_destroy(run, sent);
    const uint64_t delivered_sum = token_sum + drained->setup.token_excess;
    drained->destroy(drained);
    tally delivered = {0};
    tally confirmed = {0};
    for (size_t i = 0; i < MAX_CALLBACK_THREADS; i++) {
        add(&delivered, tallies[i].delivered);
        add(&confirmed, tallies[i].confirmed);
    }
    bench_expect_total(run, "messages delivered", delivered.count, sent);
    bench_expect_total(run, "sum of delivered tokens", delivered.token_sum, delivered_sum);
    bench_expect_total(run, "sum of body bytes", delivered.byte_sum, sent * 2 * BODY_FILL);
    bench_expect_total(run, "messages confirmed", confirmed.count, sent);
    bench_expect_total(run, "sum of confirmed tokens", confirmed.token_sum, token_sum);
    bench_expect_total(run, "sum of topic bytes", confirmed.byte_sum,
                       sent * (uint64_t)JOB_TOPIC[0]);
}
