/* What the public calls (exporter.c) and the exporting thread (worker.c) share. */
#ifndef ACKLINE_ENGINE_OTLP_EXPORTER_H
#define ACKLINE_ENGINE_OTLP_EXPORTER_H

#include <pthread.h>

#include "collector.h"
#include "engine/base/deadline.h"
#include "queue.h"
#include "request.h"

struct ackline_otlp {
    ackline_engine *engine;
    uint64_t batch_spans, batch_delay_ns, timeout_ns, batch_timeout_ns;
    uint64_t spans_per_wake;
    int wake_fd; /* an eventfd: it keeps a wake that comes before the sleep */
    bool has_thread;
    pthread_t thread;

    akl_otlp_queue queue;

    /* The thread's own. */
    akl_otlp_request *request;
    akl_otlp_collector collector;

    /* The lock guards the rest. A thread that ends a span never takes it. */
    pthread_mutex_t lock;
    pthread_cond_t progressed;
    uint64_t flush_ticket;      /* spans below it go now, in a batch however small */
    uint64_t close_deadline_ns; /* zero until the engine is destroyed */
    uint64_t exported, failed, retries;
};

/** The thread's body. It returns once close has emptied the queue or run out of time. */
void *akl_otlp_work(void *argument);

#endif
