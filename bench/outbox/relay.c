#include "bench/outbox/outbox.h"

#include <ackline/memory.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

void sample_make(sample *made, uint64_t number, char key_prefix)
{
    ackline_uuid7(made->id);
    snprintf(made->key, sizeof made->key, "%c-%u", key_prefix, (unsigned)(number % KEYS));
    memset(made->body, 'x', sizeof made->body);
    made->partition = ackline_store_partition(ackline_text(made->key), ackline_text(made->id));
}

ackline_message sample_message(const sample *from)
{
    return (ackline_message)ACKLINE_MESSAGE(.id = ackline_text(from->id),
                                            .topic = ackline_text(TOPIC),
                                            .key = ackline_text(from->key),
                                            .body = {from->body, sizeof from->body});
}

relay relay_open(const database *where, void (*on_message)(const ackline_message *, void *),
                 void *user, ackline_allocator allocator)
{
    relay self;
    ackline_engine_options options = ACKLINE_ENGINE_OPTIONS(.allocator = allocator);
    bench_require_ok(ackline_engine_create(&options, &self.engine), "creating the engine");
    ackline_destination destination = ACKLINE_DESTINATION(.id = DESTINATION);
    ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.on_message = on_message, .user = user);
    if (on_message)
        bench_require_ok(
            ackline_memory_producer_create(self.engine, NULL, &memory, &destination.producer),
            "creating the producer");
    self.store = where->open_store(self.engine);
    bench_require_ok(ackline_outbox_create(self.engine, self.store, NULL, &self.outbox),
                     "creating the outbox");
    bench_require_ok(ackline_outbox_add(self.outbox, &destination), "adding the destination");
    return self;
}

void relay_submit(const relay *self, uint64_t number)
{
    sample row;
    sample_make(&row, number, 'k');
    ackline_message message = sample_message(&row);
    ackline_status status;
    while ((status = ackline_outbox_submit(self->outbox, &message, NULL)) == ACKLINE_FULL)
        bench_require_ok(ackline_outbox_flush(self->outbox, ACKLINE_FOREVER), "flushing");
    bench_require_ok(status, "submitting");
}

void relay_drain(const relay *self)
{
    bench_require_ok(ackline_outbox_flush(self->outbox, ACKLINE_FOREVER), "flushing");
    bench_require_ok(ackline_outbox_drain(self->outbox, ACKLINE_FOREVER), "draining");
}

void relay_close(const relay *self)
{
    ackline_outbox_destroy(self->outbox);
    ackline_store_destroy(self->store);
    ackline_engine_destroy(self->engine);
}

void database_create(const database *where)
{
    where->create();
    relay for_its_tables = relay_open(where, NULL, NULL, (ackline_allocator){0});
    relay_close(&for_its_tables);
}

void count_message(const ackline_message *message, void *user)
{
    (void)message;
    /* relaxed: it is read once the engine's threads have been joined. */
    atomic_fetch_add_explicit((_Atomic uint64_t *)user, 1, memory_order_relaxed);
}

double per_second(uint64_t count, uint64_t elapsed_ns)
{
    return bench_millions_per_second(count, elapsed_ns) * 1e6;
}

typedef struct finish_line {
    uint64_t delivered, goal, crossed_ns;
    sem_t crossed;
} finish_line;

static void count_to_goal(const ackline_message *message, void *user)
{
    (void)message;
    finish_line *line = user;
    if (++line->delivered == line->goal) {
        line->crossed_ns = bench_now_ns();
        sem_post(&line->crossed);
    }
}

double time_drain(const database *where, uint64_t goal, ackline_allocator allocator)
{
    finish_line line = {.goal = goal};
    sem_init(&line.crossed, 0, 0);
    relay drainer = relay_open(where, count_to_goal, &line, allocator);
    uint64_t began_ns = bench_now_ns();
    bench_require_ok(ackline_outbox_start(drainer.outbox), "starting");
    sem_wait(&line.crossed);
    relay_close(&drainer);
    sem_destroy(&line.crossed);
    return per_second(goal, line.crossed_ns - began_ns);
}
