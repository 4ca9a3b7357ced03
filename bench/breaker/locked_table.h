/* The breaker's peer: a hash table of open circuits behind one lock. No circuit ever closes. */
#ifndef BENCH_LOCKED_TABLE_H
#define BENCH_LOCKED_TABLE_H

#include <ackline/breaker.h>

#define LOCKED_TABLE_MAX_TOPIC_BYTES 32

typedef struct locked_table locked_table;

/** With `shared_reads` the lock is a pthread_rwlock_t, and without it a mutex. */
locked_table *locked_table_create(size_t max_topics, uint64_t cooldown_ns, bool shared_reads);
void locked_table_destroy(locked_table *table);

void locked_table_trip(locked_table *table, ackline_bytes topic);
ackline_circuit locked_table_state(locked_table *table, ackline_bytes topic);
uint64_t locked_table_trips(locked_table *table, ackline_bytes topic);

#endif
