/* A message copied into one allocation, which can be freed without the bus that carried it. */
#ifndef AKL_PARCEL_H
#define AKL_PARCEL_H

#include <ackline/engine.h>

typedef struct akl_parcel {
    ackline_message message; /* first: readers hold a pointer to it */
    struct akl_parcel *next;
    size_t size;
    ackline_allocator allocator;
    ackline_header headers[]; /* then all the bytes */
} akl_parcel;

size_t akl_parcel_size(const ackline_message *message);

/* NULL if there is no memory. ackline_bus_release frees it. */
akl_parcel *akl_parcel_pack(const ackline_message *message, const ackline_allocator *allocator);

#endif
