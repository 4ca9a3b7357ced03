#include "outboxes.h"

#include "engine/base/clock.h"
#include "engine/dispatch/engine.h"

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
static bool await_change(akl_outbox_watches *all, uint64_t deadline_ns)
{
    const struct timespec deadline = akl_timespec(deadline_ns);
    return pthread_cond_clockwait(&all->changed, &all->mutex, CLOCK_MONOTONIC, &deadline) == 0;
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

static akl_text read_backlog(akl_outbox_watch *watch)
{
    reading fresh = {.lines.allocator = &watch->engine->options.allocator,
                     .now_unix_ns = watch->now_unix_ns(watch->outbox)};
    if (ackline_outbox_read_backlog(watch->outbox, add_backlog, &fresh) != ACKLINE_OK ||
        fresh.lines.out_of_memory)
        fresh.lines.size = 0;
    return fresh.lines;
}

static void *run_reader(void *argument)
{
    akl_outbox_watch *watch = argument;
    akl_outbox_watches *all = &watch->engine->outboxes;

    pthread_mutex_lock(&all->mutex);
    while (!watch->must_stop) {
        if (watch->answered == watch->asked) {
            pthread_cond_wait(&all->changed, &all->mutex);
            continue;
        }
        const uint64_t number = watch->asked;
        pthread_mutex_unlock(&all->mutex);

        const uint64_t began_ns = akl_monotonic_ns();
        const akl_text fresh = read_backlog(watch);
        const uint64_t ended_ns = akl_monotonic_ns();
        const uint64_t engine_now_ns = akl_now(watch->engine);

        pthread_mutex_lock(&all->mutex);
        akl_text_release(&watch->backlog);
        watch->backlog = fresh;
        watch->answered = number;
        watch->owed_since_ns = engine_now_ns;
        pthread_cond_broadcast(&all->changed);

        const uint64_t rest_ns = (ended_ns - began_ns) * REST_PER_READ;
        const uint64_t rested_ns =
            ended_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
        while (!watch->must_stop && await_change(all, rested_ns))
            continue;
    }
    pthread_mutex_unlock(&all->mutex);
    return NULL;
}

void akl_outbox_watch_begin(akl_outbox_watch *watch, ackline_engine *engine, ackline_outbox *outbox,
                            uint64_t (*now_unix_ns)(const ackline_outbox *outbox))
{
    akl_outbox_watches *all = &engine->outboxes;

    pthread_mutex_lock(&all->mutex);
    *watch = (akl_outbox_watch){
        .next = all->first, .engine = engine, .outbox = outbox, .now_unix_ns = now_unix_ns};
    all->first = watch;
    pthread_mutex_unlock(&all->mutex);
}

void akl_outbox_watch_end(akl_outbox_watch *watch)
{
    akl_outbox_watches *all = &watch->engine->outboxes;

    pthread_mutex_lock(&all->mutex);
    akl_outbox_watch **link = &all->first;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    watch->must_stop = true;
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->mutex);

    if (watch->has_reader)
        pthread_join(watch->reader, NULL);
    akl_text_release(&watch->backlog);
}

static void ask(akl_outbox_watch *watch, uint64_t number, uint64_t now_ns)
{
    ackline_engine *engine = watch->engine;
    if (!watch->has_reader)
        watch->has_reader = akl_thread_start(&watch->reader, engine->thread_name, "metrics",
                                             &engine->cpus, run_reader, watch) == ACKLINE_OK;
    if (!watch->has_reader)
        return;
    if (watch->answered == watch->asked)
        watch->owed_since_ns = now_ns;
    watch->asked = number;
}

static bool is_answered(const akl_outbox_watches *all, uint64_t number)
{
    for (const akl_outbox_watch *watch = all->first; watch; watch = watch->next) {
        if (watch->asked >= number && watch->answered < number)
            return false;
    }
    return true;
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

void akl_outboxes_render(ackline_engine *engine, uint64_t store_wait_ns, akl_text *text)
{
    akl_outbox_watches *all = &engine->outboxes;
    const uint64_t deadline_ns = akl_deadline_after(store_wait_ns);
    const uint64_t now_ns = akl_now(engine);

    pthread_mutex_lock(&all->mutex);
    const uint64_t number = ++all->last_number;
    for (akl_outbox_watch *watch = all->first; watch; watch = watch->next)
        ask(watch, number, now_ns);
    pthread_cond_broadcast(&all->changed);
    while (store_wait_ns && !is_answered(all, number) && await_change(all, deadline_ns))
        continue;

    for (akl_outbox_watch *watch = all->first; watch; watch = watch->next) {
        add_stats(text, watch->outbox);
        if (watch->answered >= number || now_ns < watch->owed_since_ns + STALE_AFTER_NS)
            akl_text_add(text, (ackline_bytes){watch->backlog.data, watch->backlog.size});
    }
    pthread_mutex_unlock(&all->mutex);
}
