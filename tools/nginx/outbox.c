/* Opening a store waits for the database, which may be down, so a thread does it. */
#include "nginx/outbox.h"

#include "nginx/send.h"
#include "nginx/watch.h"

#include <ackline/extension.h>
#include <semaphore.h>
#include <stdatomic.h>

#define FIRST_ATTEMPT_SECONDS 2
#define RETRY_SECONDS 1
#define OPENER_WAIT_NS (500 * AKL_NS_PER_MS)
#define DESTROY_STEP_NS (50 * AKL_NS_PER_MS)
#define LARGEST_MESSAGE_BYTES (1 << 30) /* each producer's own limit is the one that counts */

static struct {
    ackline_engine *engine; /* NULL if there is no outbox */
    const akl_main_conf *conf;
    pthread_t opener;
    sem_t has_tried, must_stop;
    ackline_store *store;
    _Atomic(ackline_outbox *) outbox;
    ngx_connection_t *watch;
} self;

/* False if the time ran out. */
static bool await(sem_t *signal, uint64_t seconds)
{
    const struct timespec deadline = akl_timespec(akl_deadline_after(seconds * AKL_NS_PER_SECOND));

    while (sem_clockwait(signal, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static ackline_status add_destinations(ackline_outbox *outbox)
{
    const akl_producer_conf *producers = self.conf->producers.elts;
    ackline_status status = ACKLINE_OK;

    for (ngx_uint_t i = 0; i < self.conf->producers.nelts && status == ACKLINE_OK; i++) {
        const ackline_destination destination =
            ACKLINE_DESTINATION(.id = producers[i].name, .producer = producers[i].producer);
        status = ackline_outbox_add(outbox, &destination);
    }
    return status;
}

static bool try_to_open(void)
{
    ackline_outbox_options options = self.conf->outbox;
    ackline_outbox *outbox = NULL;

    options.struct_size = sizeof options;
    options.flags = ACKLINE_OUTBOX_POLL;
    options.on_stored = akl_send_on_stored;
    options.max_message_bytes = LARGEST_MESSAGE_BYTES;
    ackline_status status =
        ackline_store_open(self.engine, self.conf->outbox_url, self.conf->store_properties,
                           self.conf->store_property_count, &self.store);
    if (status == ACKLINE_OK)
        status = ackline_outbox_create(self.engine, self.store, &options, &outbox);
    if (status == ACKLINE_OK)
        status = add_destinations(outbox);
    if (status == ACKLINE_OK)
        status = ackline_outbox_start(outbox);
    if (status == ACKLINE_OK) {
        /* [outbox-open] release: the loop must not use an outbox that is half made. */
        atomic_store_explicit(&self.outbox, outbox, memory_order_release);
        return true;
    }
    ackline_engine_log(self.engine, ACKLINE_LOG_ERROR, "cannot open the outbox: %s",
                       ackline_last_error());
    ackline_outbox_destroy(outbox);
    ackline_store_destroy(self.store);
    self.store = NULL;
    return false;
}

static void *keep_trying(void *unused)
{
    bool is_open = try_to_open();

    sem_post(&self.has_tried);
    while (!is_open && !await(&self.must_stop, RETRY_SECONDS))
        is_open = try_to_open();
    return unused;
}

static ackline_outbox *opened_outbox(void)
{
    /* [outbox-open] acquire. */
    return atomic_load_explicit(&self.outbox, memory_order_acquire);
}

bool akl_outbox_open(ackline_engine *engine, const akl_main_conf *conf)
{
    sigset_t all, previous;

    self.engine = engine;
    self.conf = conf;
    sem_init(&self.has_tried, 0, 0);
    sem_init(&self.must_stop, 0, 0);

    /* The master's signals must interrupt the loop's wait, so only the loop may take them. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int error = pthread_create(&self.opener, NULL, keep_trying, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        ngx_log_error(NGX_LOG_EMERG, ngx_cycle->log, error, "ackline: pthread_create() failed");
        return false;
    }
    /* Without this wait, a reload would refuse its first durable requests. */
    await(&self.has_tried, FIRST_ATTEMPT_SECONDS);
    return true;
}

static void on_receipts(ngx_event_t *event)
{
    (void)event;
    ackline_outbox_poll(opened_outbox(), 0, NULL);
}

ackline_status akl_outbox_store(akl_producer_conf *target, const ackline_message *messages,
                                size_t count, size_t *at_fault)
{
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.destination = target->name);
    ackline_outbox *outbox = opened_outbox();

    if (!outbox) {
        target->refused.closed += count;
        return ACKLINE_STORE;
    }
    if (!self.watch)
        self.watch = akl_watch_begin(ackline_outbox_fd(outbox), on_receipts);
    return self.watch ? ackline_outbox_submit_batch(outbox, messages, count, &options, at_fault)
                      : ACKLINE_NO_MEMORY;
}

void akl_outbox_finish(uint64_t timeout_ns)
{
    if (!self.engine)
        return;
    sem_post(&self.must_stop);
    akl_watch_end(self.watch);
    if (opened_outbox())
        ackline_outbox_close(opened_outbox(), timeout_ns);
}

bool akl_outbox_release(void)
{
    if (!self.engine)
        return true;
    /* Nothing can interrupt an open, and an outbox that never opened has nothing to save. */
    const struct timespec deadline = akl_timespec(akl_deadline_after(OPENER_WAIT_NS));
    if (opened_outbox())
        pthread_join(self.opener, NULL);
    else if (pthread_clockjoin_np(self.opener, NULL, CLOCK_MONOTONIC, &deadline) != 0)
        return false;
    /* The time for closing is over, and this gives up on a silent store. */
    while (ackline_outbox_try_destroy(opened_outbox(), DESTROY_STEP_NS) == ACKLINE_TIMEOUT)
        continue;
    ackline_store_destroy(self.store);
    return true;
}
