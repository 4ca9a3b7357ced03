/* Three stages: senders, a pump that delivers each message, and threads that confirm it. */
#ifndef BENCH_PIPELINE_H
#define BENCH_PIPELINE_H

#include "bench/harness/harness.h"

#include <ackline/message.h>

ACKLINE_BEGIN_DECLS

/** What a thread does when it finds a queue full or empty. */
typedef enum pipeline_waiting {
    PIPELINE_YIELD,
    PIPELINE_NAP,   /* sleep for a moment and look again */
    PIPELINE_BLOCK, /* the pipeline's own way to sleep until woken */
} pipeline_waiting;

typedef struct pipeline_kind pipeline_kind;

/** Where Ackline sends. */
typedef enum pipeline_transport {
    PIPELINE_BROKER,       /* behaves as a broker's does: timed, checked, and settled from poll */
    PIPELINE_WITH_OFFSETS, /* the same, with a partition and an offset in each ack */
    PIPELINE_MEMORY,
} pipeline_transport;

/** A message's sizes, and its transport. The peers take only job_gateway. */
typedef struct job_shape {
    size_t id_bytes, topic_bytes, key_bytes, headers, body_bytes;
    pipeline_transport transport;
} job_shape;

typedef struct pipeline_setup {
    const pipeline_kind *kind;
    pipeline_waiting waiting;
    size_t senders;
    job_shape shape;
    /* The rest is for Ackline alone, and zero leaves the defaults. */
    bool spins;
    size_t producers;      /* a power of two; each sender takes them in turn */
    size_t tripped_topics; /* other than the job's, on a fail-fast producer */
    bool has_no_parent;    /* each message starts a trace, so the engine samples it */
    bool has_deadline;
    bool alternates_topics; /* no message has the topic of the one before; for single sends */
    void (*before_start)(ackline_engine *engine);
    void (*before_destroy)(bench_run *run, uint64_t sent);
    uint64_t token_excess; /* set by a drain: what tokens of its own add to the delivered sum */
} pipeline_setup;

/** Accept a prefix of `messages`, perhaps empty, and return its length. */
typedef size_t pipeline_offer(void *target, size_t sender, const ackline_message *messages,
                              size_t count);

/** The first member of each kind's own state. */
typedef struct pipeline {
    pipeline_setup setup;
    pipeline_offer *offer;
    void *target;
    /* Once the senders have stopped, wait until all that they sent is confirmed. */
    void (*drain)(struct pipeline *self, uint64_t sent);
    /* After `drain`. No thread outlives it. */
    void (*destroy)(struct pipeline *self);
} pipeline;

struct pipeline_kind {
    const char *name;
    bool can_block;
    pipeline *(*open)(const pipeline_setup *setup);
    const char *library; /* the path of another build of Ackline */
    bool is_older;       /* its ackline_message ends before confirm_timeout_ns */
};

extern const pipeline_kind pipeline_ackline, pipeline_mutex, pipeline_ck_ring,
    pipeline_atomic_queue, pipeline_moodycamel;

/** The builds of Ackline that BENCH_AGAINST names, a NAME=PATH on each line; then NULL. */
const pipeline_kind *const *pipeline_other_builds(void);

void pipeline_wait(pipeline_waiting waiting);

/** Offer `messages` until all are accepted. */
static inline void pipeline_send(const pipeline *to, size_t sender, const ackline_message *messages,
                                 size_t count)
{
    for (;;) {
        size_t accepted = to->offer(to->target, sender, messages, count);
        if (accepted == count)
            return;
        messages += accepted;
        count -= accepted;
        if (accepted == 0)
            pipeline_wait(to->setup.waiting);
    }
}

ACKLINE_END_DECLS

#endif
