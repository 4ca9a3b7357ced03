#include "engine/outbox/metrics.h"

#include "engine/base/heap.h"
#include "engine/outbox/outbox.h"

/* When the store has kept a reader this long, the reading before is too old to show. */
#define STALE_AFTER_NS (10 * AKL_NS_PER_SECOND)

/* A reader rests this many times as long as it read, so that scrapes cannot hog the store. */
#define REST_PER_READ 9
#define LONGEST_REST_NS (STALE_AFTER_NS / 2)

typedef struct reading {
    akl_text lines;
    uint64_t now_unix_ns;
} reading;

/* False once the deadline has passed. */
static bool await_change(akl_backlog_reader *reader, uint64_t deadline_ns)
{
    const struct timespec deadline = akl_timespec(deadline_ns);
    return pthread_cond_clockwait(&reader->changed, &reader->mutex, CLOCK_MONOTONIC, &deadline) ==
           0;
}

static void add_backlog(const ackline_backlog *backlog, void *user)
{
    reading *into = user;
    const akl_label *labels = AKL_LABELS({"destination", ackline_text(backlog->destination)});
    const uint64_t oldest_ns = backlog->oldest_pending_unix_ns;
    const uint64_t age_ns =
        oldest_ns && oldest_ns < into->now_unix_ns ? into->now_unix_ns - oldest_ns : 0;

    akl_text_add_count(&into->lines, AKL_FAMILY_PENDING_ROWS, labels, backlog->pending);
    akl_text_add_count(&into->lines, AKL_FAMILY_PENDING_BYTES, labels, backlog->pending_bytes);
    akl_text_add_sample(&into->lines, AKL_FAMILY_OLDEST_AGE, "", labels, akl_seconds(age_ns));
    akl_text_add_count(&into->lines, AKL_FAMILY_HELD_ROWS, labels, backlog->held);
    akl_text_add_count(&into->lines, AKL_FAMILY_FAILED_ROWS, labels, backlog->failed);
}

static akl_text read_backlog(ackline_outbox *outbox)
{
    reading fresh = {.lines.allocator = &outbox->environment->allocator,
                     .now_unix_ns = akl_outbox_unix_ns(outbox)};
    if (ackline_outbox_read_backlog(outbox, add_backlog, &fresh) != ACKLINE_OK ||
        fresh.lines.out_of_memory)
        fresh.lines.size = 0;
    return fresh.lines;
}

static void *run_reader(void *argument)
{
    ackline_outbox *outbox = argument;
    akl_backlog_reader *reader = &outbox->backlog_reader;

    pthread_mutex_lock(&reader->mutex);
    while (!reader->must_stop) {
        if (reader->answered == reader->asked) {
            pthread_cond_wait(&reader->changed, &reader->mutex);
            continue;
        }
        const uint64_t number = reader->asked;
        pthread_mutex_unlock(&reader->mutex);

        const uint64_t began_ns = akl_monotonic_ns();
        const akl_text fresh = read_backlog(outbox);
        const uint64_t ended_ns = akl_monotonic_ns();
        const uint64_t engine_now_ns = akl_now(outbox->environment);

        pthread_mutex_lock(&reader->mutex);
        akl_text_release(&reader->backlog);
        reader->backlog = fresh;
        reader->answered = number;
        reader->owed_since_ns = engine_now_ns;
        pthread_cond_broadcast(&reader->changed);

        const uint64_t rest_ns = (ended_ns - began_ns) * REST_PER_READ;
        const uint64_t rested_ns =
            ended_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
        while (!reader->must_stop && await_change(reader, rested_ns))
            continue;
    }
    pthread_mutex_unlock(&reader->mutex);
    return NULL;
}

void akl_outbox_stop_metrics(ackline_outbox *outbox)
{
    akl_backlog_reader *reader = &outbox->backlog_reader;

    pthread_mutex_lock(&reader->mutex);
    reader->must_stop = true;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->mutex);
    if (reader->has_thread)
        pthread_join(reader->thread, NULL);

    pthread_mutex_lock(&reader->mutex);
    akl_text_release(&reader->backlog);
    reader->backlog = (akl_text){0};
    pthread_mutex_unlock(&reader->mutex);
}

void akl_outbox_prepare_metrics(akl_client *client)
{
    ackline_outbox *outbox = AKL_CONTAINER_OF(client, ackline_outbox, client);
    akl_backlog_reader *reader = &outbox->backlog_reader;
    const uint64_t now_ns = akl_now(outbox->environment);

    pthread_mutex_lock(&reader->mutex);
    if (!reader->has_thread && !reader->must_stop)
        reader->has_thread = akl_thread_start(&reader->thread, outbox->environment, "metrics", NULL,
                                              run_reader, outbox) == ACKLINE_OK;
    if (reader->answered == reader->asked)
        reader->owed_since_ns = now_ns;
    reader->asked += reader->has_thread;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->mutex);
}

static void add_stats(akl_text *text, ackline_outbox *outbox)
{
    ackline_outbox_stats stats = {.struct_size = sizeof stats};
    if (ackline_outbox_read_stats(outbox, &stats) != ACKLINE_OK)
        return;

    const akl_labelled_count attempts[] = {
        {"completed", stats.attempts_completed},
        {"retry_scheduled", stats.attempts_retry_scheduled},
        {"failed", stats.attempts_failed},
        {"compatibility_deferred", stats.attempts_compatibility_deferred},
        {"error", stats.attempts_error},
        {0},
    };
    for (const akl_labelled_count *each = attempts; each->label; each++)
        akl_text_add_count(text, AKL_FAMILY_ATTEMPTS,
                           AKL_LABELS({"outcome", ackline_text(each->label)}), each->count);
    akl_text_add_count(text, AKL_FAMILY_SCHEDULED, NULL, stats.scheduled);
    akl_text_add_count(text, AKL_FAMILY_DUPLICATES, NULL, stats.duplicates);
    akl_text_add_count(text, AKL_FAMILY_SCHEDULE_ERRORS, NULL, stats.schedule_errors);
    akl_text_add_count(text, AKL_FAMILY_HOLDS, NULL, stats.holds);
    akl_text_add_count(text, AKL_FAMILY_STORE_ERRORS, NULL, stats.store_errors);
    akl_text_add_count(text, AKL_FAMILY_RECORDS_IN_FLIGHT, NULL, stats.in_flight);
    akl_text_add_count(text, AKL_FAMILY_PARTITIONS, NULL, stats.partitions);
}

void akl_outbox_add_metrics(akl_client *client, uint64_t deadline_ns, akl_text *text)
{
    ackline_outbox *outbox = AKL_CONTAINER_OF(client, ackline_outbox, client);
    akl_backlog_reader *reader = &outbox->backlog_reader;
    const uint64_t now_ns = akl_now(outbox->environment);

    pthread_mutex_lock(&reader->mutex);
    const uint64_t wanted = reader->asked;
    while (reader->answered < wanted && !reader->must_stop && await_change(reader, deadline_ns))
        continue;
    if (reader->answered >= wanted || now_ns < reader->owed_since_ns + STALE_AFTER_NS)
        akl_text_add(text, (ackline_bytes){reader->backlog.data, reader->backlog.size});
    pthread_mutex_unlock(&reader->mutex);
    add_stats(text, outbox);
}
