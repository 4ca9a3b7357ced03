#include "command/place_index.h"
#include "engine/base/bytes.h"

#include "command/console.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct indexed {
    ackline_bytes id; /* first, so that an id alone can be looked up; its bytes follow the struct */
    akl_place place;
} indexed;

static int compare(const void *left, const void *right)
{
    return akl_bytes_compare(*(const ackline_bytes *)left, *(const ackline_bytes *)right);
}

bool akl_place_index_add(akl_place_index *index, ackline_bytes id, akl_place place)
{
    indexed *added = akl_must(malloc(sizeof *added + id.size));
    *added = (indexed){{memcpy(added + 1, id.data, id.size), id.size}, place};
    pthread_mutex_lock(&index->lock);
    bool is_new = *(indexed **)akl_must(tsearch(added, &index->tree, compare)) == added;
    pthread_mutex_unlock(&index->lock);
    if (!is_new)
        free(added);
    return is_new; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

bool akl_place_index_find(akl_place_index *index, ackline_bytes id, akl_place *out)
{
    pthread_mutex_lock(&index->lock);
    indexed **found = tfind(&id, &index->tree, compare);
    if (found)
        *out = (*found)->place;
    pthread_mutex_unlock(&index->lock);
    return found != NULL;
}

void akl_place_index_remove(akl_place_index *index, ackline_bytes id)
{
    pthread_mutex_lock(&index->lock);
    indexed **found = tfind(&id, &index->tree, compare);
    indexed *removed = found ? *found : NULL;
    tdelete(&id, &index->tree, compare);
    pthread_mutex_unlock(&index->lock);
    free(removed);
}

void akl_place_index_release(akl_place_index *index)
{
    tdestroy(index->tree, free);
    index->tree = NULL;
}
