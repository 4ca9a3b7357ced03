/* The memory producer, which delivers inside the process. */
#ifndef ACKLINE_MEMORY_H
#define ACKLINE_MEMORY_H

#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_MEMORY_INLINE 1u /* deliver and confirm inside the send; invalid in poll mode */

/**
 * The callbacks run on the pump, in the order in which sends were accepted; when inline, on the
 * senders' threads. The message is valid during the call. Its topic is the wire topic and its
 * parent is the publish context.
 */
typedef struct ackline_memory_options {
    uint32_t struct_size;
    uint32_t flags;
    bool (*should_fail)(const ackline_message *message, void *user); /* true: rejected, retriable */
    void (*on_message)(const ackline_message *message, void *user);
    void *user;
} ackline_memory_options;

#define ACKLINE_MEMORY_OPTIONS(...)                                                                \
    {                                                                                              \
        .struct_size = sizeof(ackline_memory_options), __VA_ARGS__                                 \
    }

/** With nothing to deliver to, it acks and discards. On failure `*out` is NULL. */
ACKLINE_API ackline_status ackline_memory_producer_create(ackline_engine *engine,
                                                          const ackline_producer_options *options,
                                                          const ackline_memory_options *memory,
                                                          ackline_producer **out);

ACKLINE_END_DECLS

#endif
