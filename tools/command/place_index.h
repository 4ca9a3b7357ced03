/* Which line each undelivered id came from. An outbox's confirmation has no token. Any thread. */
#ifndef AKL_COMMAND_PLACE_INDEX_H
#define AKL_COMMAND_PLACE_INDEX_H

#include "command/input.h"

#include <pthread.h>

/** Starts as {PTHREAD_MUTEX_INITIALIZER}. */
typedef struct akl_place_index {
    pthread_mutex_t lock;
    void *tree;
} akl_place_index;

/** False if the id is there already; its first place stays. */
bool akl_place_index_add(akl_place_index *index, ackline_bytes id, akl_place place);

bool akl_place_index_find(akl_place_index *index, ackline_bytes id, akl_place *out);
void akl_place_index_remove(akl_place_index *index, ackline_bytes id);
void akl_place_index_release(akl_place_index *index);

#endif
