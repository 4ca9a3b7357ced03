/*
 * One store, driven through its interface as an outbox would. Rows are known by their ids, and what
 * a call found comes back as text, such as "a b c", which lasts until the next call.
 */
#ifndef ACKLINE_TESTS_STORES_STAGE_H
#define ACKLINE_TESTS_STORES_STAGE_H

#include "fixture.h"

#include <ackline/store.h>
#include <tests/support/support.h>

#define DESTINATION "main"
#define NOW (1000 * SECOND_NS)
#define LATER (2000 * SECOND_NS)
#define LEASE_NS (10 * SECOND_NS)

typedef struct instance {
    const char *name;
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS];
    uint32_t share;
    ackline_fence fence;
} instance;

extern ackline_engine *engine;
extern allocation_counts allocations;
extern ackline_store *store;
extern instance owner; /* holds every partition of DESTINATION, as of NOW */

void stage_engine(void);
void stage_open(void); /* the engine, the store and the owner */
void stage_close(void);

#define CALL(method, ...) store->method(__VA_ARGS__, store->state)
#define ASSERT_TEXT(call, expected) assert_text(call, expected, #call, __FILE__, __LINE__)

void assert_text(const char *actual, const char *expected, const char *call, const char *file,
                 int line);

/** Forget the last text, add a word to the next, and read it. */
void words_clear(void);
void words_add(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *words(void);

/** Returns how many partitions it now holds. */
uint32_t heartbeat(instance *self, uint64_t clock_unix_ns, uint64_t duration_ns,
                   const bool *release);

/** A READY row for DESTINATION and the topic "topic", whose body is its id. */
ackline_row row_with(const char *id, const char *key);
ackline_status try_add(ackline_row row);
void add_row(ackline_row row);
void add(const char *id, const char *key);

/** The oldest row with this id. Its bytes last until the next call. */
ackline_row find(const char *id);

/** An update that changes only the state and the due time. Its key lasts as long as find's. */
ackline_row_update update_of(const char *id, ackline_row_state state, uint64_t due_unix_ns);
ackline_row_update update_behind(const char *id, const char *blocker_id);
bool write_one(const ackline_fence *fence, ackline_row_update update);
void set_state(const char *id, ackline_row_state state, uint64_t due_unix_ns);
void complete(const char *id);

/** Fills in a limit, a byte limit and a time that are zero. */
const char *fetch_with(const ackline_fence *fence, ackline_fetch *request);
const char *fetched(void);

/** Such as "a:ready b:behind". */
const char *listed(ackline_row_filter filter);
const char *all_rows(void);

uint64_t amend(ackline_amendment amendment, ackline_row_state state, const char *id);

#endif
