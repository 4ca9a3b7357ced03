/* What the outbox's benchmarks share. Every commit, the peers' too, is synced to disk. */
#ifndef BENCH_OUTBOX_H
#define BENCH_OUTBOX_H

#include "bench/harness/harness.h"
#include "bench/harness/threads.h"

#include <ackline/store.h>

#define BODY_BYTES 64
#define KEYS 10000
#define BATCH 1000
#define DESTINATION "default"
#define TOPIC "orders"

/* The columns that a row is given, with no index but the primary key. */
#define PLAIN_TABLE "plain_outbox"

typedef struct sample {
    char id[37], key[16];
    uint8_t body[BODY_BYTES];
    uint32_t partition;
} sample;

void sample_make(sample *made, uint64_t number, char key_prefix);
ackline_message sample_message(const sample *from);

/** One database at a time, and a bare connection to it that Ackline has no part in. */
typedef struct database {
    const char *name;
    void (*create)(void); /* with PLAIN_TABLE only */
    void (*drop)(void);
    ackline_store *(*open_store)(ackline_engine *engine); /* makes the tables */
    void (*execute)(const char *script);
    /* Prepare the next two for ackline_outbox or PLAIN_TABLE. */
    void (*use_table)(const char *table);
    void (*insert)(const sample *rows, size_t count); /* one commit */
    /* Select the oldest rows, then delete them in one commit. Returns how many there were. */
    size_t (*take)(size_t limit);
    /* As another program would: with no partition, and with whatever the commit hint needs. */
    void (*insert_plainly)(const sample *row);
    /* Bring the files to rest after a bulk load. */
    const char *settle;
    const char *vacuum; /* what the server does by itself in time, or NULL */
} database;

extern const database sqlite_database, postgres_database;

/** An outbox with one destination: a memory producer, or with no `on_message`, none to serve it. */
typedef struct relay {
    ackline_engine *engine;
    ackline_store *store;
    ackline_outbox *outbox;
} relay;

relay relay_open(const database *where, void (*on_message)(const ackline_message *, void *),
                 void *user, ackline_allocator allocator);
void relay_submit(const relay *self, uint64_t number);
void relay_drain(const relay *self);
void relay_close(const relay *self);

/** Create the database, with the outbox's tables too. */
void database_create(const database *where);

/** An `on_message` whose user is an _Atomic uint64_t. */
void count_message(const ackline_message *message, void *user);

/** Start a relay, and return the rate of its first `goal` deliveries. */
double time_drain(const database *where, uint64_t goal, ackline_allocator allocator);

double per_second(uint64_t count, uint64_t elapsed_ns);

/* Each takes a list that ends in NULL. */
void add_throughput_cases(const database *const *databases);
void add_latency_cases(const database *const *databases);
void add_key_cases(const database *const *databases);
void add_backlog_cases(const database *const *databases);

#endif
