/* A message copied into one allocation, which can be freed without the bus that carried it. */
#ifndef AKL_OWNED_MESSAGE_H
#define AKL_OWNED_MESSAGE_H

#include <ackline/engine.h>

typedef struct akl_owned_message {
    ackline_message message; /* first: readers hold a pointer to it */
    struct akl_owned_message *next;
    size_t size;
    ackline_allocator allocator;
    ackline_header headers[]; /* then all the bytes */
} akl_owned_message;

size_t akl_owned_message_size(const ackline_message *message);

/* NULL if there is no memory. ackline_bus_release frees it. */
akl_owned_message *akl_owned_message_create(const ackline_message *message,
                                            const ackline_allocator *allocator);

#endif
