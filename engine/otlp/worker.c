/* The exporting thread: when to send, when to try again, and when to give up. */
#include <ackline/extension.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "exporter.h"

#define FIRST_BACKOFF_NS (200 * AKL_NS_PER_MS)
#define LONGEST_BACKOFF_NS (5000 * AKL_NS_PER_MS)
#define WARNING_INTERVAL_NS (10000 * AKL_NS_PER_MS)

/* So that a program whose collector is down does not spend the whole timeout exiting. */
#define TRIES_AT_CLOSE 3

typedef struct worker {
    ackline_otlp *exporter;
    uint64_t next_ticket;
    uint64_t flush_ticket, close_deadline_ns; /* as last read from the exporter */
    bool gave_up;                             /* at close: the rest is dropped untried */
    uint64_t refusals_reported;
    uint64_t next_failure_warning_ns, next_full_warning_ns;
} worker;

static void read_orders(worker *self)
{
    pthread_mutex_lock(&self->exporter->lock);
    self->flush_ticket = MAX(self->flush_ticket, self->exporter->flush_ticket);
    self->close_deadline_ns = self->exporter->close_deadline_ns;
    pthread_mutex_unlock(&self->exporter->lock);
}

static void count(worker *self, uint64_t exported, uint64_t failed, uint64_t retries)
{
    ackline_otlp *exporter = self->exporter;
    pthread_mutex_lock(&exporter->lock);
    exporter->exported += exported;
    exporter->failed += failed;
    exporter->retries += retries;
    pthread_cond_broadcast(&exporter->progressed);
    pthread_mutex_unlock(&exporter->lock);
}

static uint64_t left_ns(uint64_t deadline_ns)
{
    uint64_t now_ns = akl_monotonic_ns();
    return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}

static void sleep_until_woken(worker *self, uint64_t deadline_ns)
{
    struct pollfd wake = {.fd = self->exporter->wake_fd, .events = POLLIN};
    struct timespec timeout = akl_timespec(left_ns(deadline_ns));
    eventfd_t wakes;
    if (ppoll(&wake, 1, &timeout, NULL) > 0)
        eventfd_read(wake.fd, &wakes);
    read_orders(self);
}

static bool may_warn(uint64_t *next_warning_ns)
{
    if (left_ns(*next_warning_ns))
        return false;
    *next_warning_ns = akl_deadline_after(WARNING_INTERVAL_NS);
    return true;
}

static void warn_of_full_queue(worker *self)
{
    uint64_t refused = akl_otlp_queue_refused(&self->exporter->queue);
    if (refused == self->refusals_reported || !may_warn(&self->next_full_warning_ns))
        return;
    ackline_engine_log(self->exporter->engine, ACKLINE_LOG_WARNING,
                       "OTLP export dropped %" PRIu64 " spans: its queue of %" PRIu64 " was full",
                       refused - self->refusals_reported, self->exporter->queue.capacity);
    self->refusals_reported = refused;
}

static uint64_t with_close(const worker *self, uint64_t deadline_ns)
{
    return self->close_deadline_ns ? MIN(deadline_ns, self->close_deadline_ns) : deadline_ns;
}

/* False if the time would run out first. Close ends our own back-off, but not the collector's. */
static bool wait_to_retry(worker *self, const akl_otlp_answer *answer, uint64_t *backoff_ns,
                          uint64_t deadline_ns)
{
    bool was_closing = self->close_deadline_ns != 0;
    uint64_t asked_ns = answer->retry_after_ns;
    uint64_t due_ns = akl_deadline_after(asked_ns ? asked_ns : akl_jittered(*backoff_ns));
    *backoff_ns = MIN(*backoff_ns * 2, LONGEST_BACKOFF_NS);

    while (due_ns < with_close(self, deadline_ns)) {
        if (!left_ns(due_ns))
            return true;
        sleep_until_woken(self, due_ns);
        if (self->close_deadline_ns && !was_closing && !asked_ns) {
            *backoff_ns = FIRST_BACKOFF_NS;
            return true;
        }
    }
    return false;
}

static akl_otlp_answer post_with_retries(worker *self, ackline_bytes body)
{
    ackline_otlp *exporter = self->exporter;
    uint64_t deadline_ns = akl_deadline_after(exporter->batch_timeout_ns);
    uint64_t backoff_ns = FIRST_BACKOFF_NS;

    for (int tries_at_close = 0;;) {
        uint64_t allowed_ns = left_ns(with_close(self, deadline_ns));
        akl_otlp_answer answer = akl_otlp_collector_post(&exporter->collector, body,
                                                         MIN(allowed_ns, exporter->timeout_ns));
        if (!answer.retriable)
            return answer;

        read_orders(self);
        if (self->close_deadline_ns && tries_at_close++ == 0)
            backoff_ns = FIRST_BACKOFF_NS;
        if (tries_at_close == TRIES_AT_CLOSE ||
            !wait_to_retry(self, &answer, &backoff_ns, deadline_ns))
            return answer;
        count(self, 0, 0, 1);
    }
}

/* Copy the next batch and free its slots, so that the queue refills during the request. */
static uint64_t take_batch(worker *self)
{
    ackline_otlp *exporter = self->exporter;
    uint64_t spans = 0;

    akl_otlp_request_begin(exporter->request);
    for (; spans < exporter->batch_spans; spans++) {
        const ackline_bytes span = akl_otlp_queue_peek(&exporter->queue, self->next_ticket + spans);
        if (!span.size || !akl_otlp_request_add(exporter->request, span))
            break;
    }
    self->next_ticket += spans;
    akl_otlp_queue_release(&exporter->queue, self->next_ticket);
    return spans;
}

static void export_batch(worker *self, uint64_t spans)
{
    ackline_otlp *exporter = self->exporter;
    akl_otlp_answer answer = post_with_retries(self, akl_otlp_request_finish(exporter->request));
    uint64_t lost = answer.accepted ? MIN(answer.rejected_spans, spans) : spans;

    if (answer.problem[0] && may_warn(&self->next_failure_warning_ns))
        ackline_engine_log(exporter->engine, ACKLINE_LOG_WARNING,
                           "OTLP export dropped %" PRIu64 " of %" PRIu64 " spans: %s", lost, spans,
                           answer.problem);
    count(self, spans - lost, lost, 0);

    if (!answer.retriable)
        return;
    /* A Retry-After that outlasted this batch still binds the next. */
    uint64_t resume_ns = akl_deadline_after(answer.retry_after_ns);
    while (!self->close_deadline_ns && left_ns(resume_ns))
        sleep_until_woken(self, resume_ns);
    self->gave_up = self->close_deadline_ns != 0;
}

static bool is_finished(const worker *self)
{
    return self->close_deadline_ns && (self->next_ticket >= self->flush_ticket || self->gave_up ||
                                       !left_ns(self->close_deadline_ns));
}

void *akl_otlp_work(void *argument)
{
    ackline_otlp *exporter = argument;
    worker self = {.exporter = exporter};
    uint64_t tick_ns = akl_deadline_after(exporter->batch_delay_ns);

    pthread_setname_np(pthread_self(), "ackline-otlp");
    for (read_orders(&self); !is_finished(&self); read_orders(&self)) {
        warn_of_full_queue(&self);
        uint64_t taken = akl_otlp_queue_taken(&exporter->queue);
        if (!left_ns(tick_ns)) {
            self.flush_ticket = MAX(self.flush_ticket, taken);
            tick_ns = akl_deadline_after(exporter->batch_delay_ns);
        }

        if (self.next_ticket >= self.flush_ticket &&
            taken < self.next_ticket + exporter->spans_per_wake) {
            sleep_until_woken(&self, tick_ns);
            continue;
        }
        uint64_t spans = take_batch(&self);
        if (spans)
            export_batch(&self, spans);
        else /* The next span's writer is paused, and will not say when it has finished. */
            sleep_until_woken(&self, akl_deadline_after(AKL_NS_PER_MS));
    }

    self.next_full_warning_ns = 0;
    warn_of_full_queue(&self);
    if (self.next_ticket < self.flush_ticket)
        ackline_engine_log(exporter->engine, ACKLINE_LOG_WARNING,
                           "OTLP export dropped %" PRIu64 " spans that were queued at close",
                           self.flush_ticket - self.next_ticket);
    akl_otlp_collector_close(&exporter->collector);
    return NULL;
}
