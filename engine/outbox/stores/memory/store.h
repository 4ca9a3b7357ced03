/* The memory store: one lock around a table of rows and a list of destinations. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_STORE_H
#define ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_STORE_H

#include "engine/outbox/stores/memory/table.h"

#include <pthread.h>

typedef struct akl_memory_instance {
    struct akl_memory_instance *next;
    uint64_t expires_unix_ns;
    char name[];
} akl_memory_instance;

/** Kept for the life of the store, since epochs never fall. */
typedef struct akl_memory_destination {
    struct akl_memory_destination *next; /* in order of name */
    akl_memory_instance *instances;
    akl_memory_instance *holders[ACKLINE_OUTBOX_PARTITIONS];
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS];
    char name[];
} akl_memory_destination;

typedef struct akl_memory_store {
    ackline_store interface;
    ackline_engine *engine;
    pthread_mutex_t lock;
    akl_table table;
    akl_memory_destination *destinations;
    uint64_t last_sequence;
} akl_memory_store;

/* These need the lock. */

/** NULL if it is unknown, or, with `create`, if memory ran out. */
akl_memory_destination *akl_memory_destination_find(akl_memory_store *store, const char *name,
                                                    bool create);
/** The fence's destination as rows spell it. If it is unknown, NULL, which no row has. */
const char *akl_memory_fence(akl_memory_store *store, const ackline_fence *fence,
                             bool inside[ACKLINE_OUTBOX_PARTITIONS]);
uint32_t akl_memory_live_instances(const akl_memory_destination *destination,
                                   uint64_t clock_unix_ns);
akl_entry *akl_memory_first(akl_memory_store *store, const char *destination,
                            ackline_row_state state);
/** One block, for ackline_engine_release, that is in no index; or NULL. */
akl_entry *akl_memory_copy(akl_memory_store *store, const ackline_row *given);
void akl_memory_advance(akl_memory_store *store, const ackline_row *row);
void akl_memory_delete(akl_memory_store *store, akl_entry *entry);
void akl_memory_free_destinations(akl_memory_store *store);

ackline_status akl_memory_exhausted(void);

/* Each sets its file's methods. */
void akl_memory_install_leases(ackline_store *interface);
void akl_memory_install_sweeping(ackline_store *interface);
void akl_memory_install_admin(ackline_store *interface);

#endif
