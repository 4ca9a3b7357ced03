/*
 * Reading and writing the public structs that grow, whichever version the caller was built with.
 * It is all inline, so every library shares it and none has to export it.
 */
#ifndef ACKLINE_ENGINE_BASE_STRUCTS_H
#define ACKLINE_ENGINE_BASE_STRUCTS_H

#include <ackline/extension.h>
#include <string.h>

/* Far beyond any real struct, so that an uninitialised size is refused, not followed. */
#define AKL_MAX_STRUCT_SIZE 4096

static inline ackline_status akl_check_flags(uint32_t flags, uint32_t known, const char *type_name)
{
    if (flags & ~known)
        return ackline_set_error(ACKLINE_INVALID, "%s has unknown flags 0x%x", type_name,
                                 flags & ~known);
    return ACKLINE_OK;
}

static inline ackline_status akl_read_struct_size(const void *theirs, const char *type_name,
                                                  size_t *size)
{
    uint32_t stated;
    memcpy(&stated, theirs, sizeof stated);
    *size = stated;
    if (stated < sizeof stated || stated > AKL_MAX_STRUCT_SIZE)
        return ackline_set_error(ACKLINE_INVALID, "%s has a struct_size of %u; set it to its size",
                                 type_name, stated);
    return ACKLINE_OK;
}

/* Copies a caller's struct into this version's. NULL, and fields that an older caller lacks, read
 * as zero. A field that only a newer caller knows is refused, if it is set. */
static inline ackline_status akl_read_struct(void *ours, size_t our_size, const void *theirs,
                                             const char *type_name)
{
    size_t their_size;

    memset(ours, 0, our_size);
    if (!theirs)
        return ACKLINE_OK;
    if (akl_read_struct_size(theirs, type_name, &their_size) != ACKLINE_OK)
        return ACKLINE_INVALID;
    for (size_t i = our_size; i < their_size; i++)
        if (((const unsigned char *)theirs)[i])
            return ackline_set_error(ACKLINE_INVALID, "%s sets a field that Ackline %s lacks",
                                     type_name, ackline_version());
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return ACKLINE_OK;
}

/* The reverse. Fields that only a newer caller has are zeroed. */
static inline ackline_status akl_write_struct(void *theirs, const void *ours, size_t our_size,
                                              const char *type_name)
{
    const size_t skipped = sizeof(uint32_t);
    size_t their_size;

    if (!theirs)
        return ackline_set_error(ACKLINE_INVALID, "%s is NULL", type_name);
    if (akl_read_struct_size(theirs, type_name, &their_size) != ACKLINE_OK)
        return ACKLINE_INVALID;
    memset((char *)theirs + skipped, 0, their_size - skipped);
    memcpy((char *)theirs + skipped, (const char *)ours + skipped,
           (their_size < our_size ? their_size : our_size) - skipped);
    return ACKLINE_OK;
}

#endif
