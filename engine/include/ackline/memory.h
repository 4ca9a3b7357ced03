/* The memory producer, which delivers inside the process, and the bus that it can deliver to. */
#ifndef ACKLINE_MEMORY_H
#define ACKLINE_MEMORY_H

#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

/** One bounded queue for each topic. Producers of any engine write to it, and any thread reads. */
typedef struct ackline_bus ackline_bus;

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
    ackline_bus *bus; /* gets a copy first; what it has no room for fails, and skips on_message */
    void (*destroy)(void *user); /* runs when the producer is freed, but not if creation fails */
} ackline_memory_options;

#define ACKLINE_MEMORY_OPTIONS(...) ACKLINE_INIT(ackline_memory_options, __VA_ARGS__)

/** With nothing to deliver to, it acks and discards. On failure `*out` is NULL. */
ACKLINE_API ackline_status ackline_memory_producer_create(ackline_engine *engine,
                                                          const ackline_producer_options *options,
                                                          const ackline_memory_options *memory,
                                                          ackline_producer **out);

/** Towards the byte limits a message counts its contents, 32 for each header, and about 200. */
typedef struct ackline_bus_options {
    uint32_t struct_size;
    uint32_t max_topic_messages; /* waiting on one topic; default 65,536 */
    size_t max_topic_bytes;      /* waiting on one topic; default 16 MiB */
    size_t max_bytes;            /* waiting on all topics; default 256 MiB */
    ackline_allocator allocator; /* default: the C library's */
} ackline_bus_options;

#define ACKLINE_BUS_OPTIONS(...) ACKLINE_INIT(ackline_bus_options, __VA_ARGS__)

/** Starts no thread. On failure `*out` is NULL. */
ACKLINE_API ackline_status ackline_bus_create(const ackline_bus_options *options,
                                              ackline_bus **out);

/**
 * Take a topic's oldest message, waiting for one if need be. A timeout of zero never waits.
 *
 * Threads:   any. Readers of one topic compete: each message goes to exactly one of them. The wait
 *            is not a cancellation point; ackline_bus_close ends it.
 * Ownership: `*out` is the caller's until ackline_bus_release. On failure it is NULL.
 *
 * @retval ACKLINE_TIMEOUT None came in time.
 * @retval ACKLINE_CLOSED  The bus is closed, and this topic is empty.
 */
ACKLINE_API ackline_status ackline_bus_receive(ackline_bus *bus, ackline_bytes topic,
                                               uint64_t timeout_ns, const ackline_message **out);

/** Free a received message. Any thread, even after the bus is destroyed. NULL is ignored. */
ACKLINE_API void ackline_bus_release(const ackline_message *message);

/**
 * Wake every reader, and fail later deliveries with ACKLINE_CAUSE_CLOSED. What is already queued
 * can still be received. Any thread.
 */
ACKLINE_API ackline_status ackline_bus_close(ackline_bus *bus);

/**
 * Close the bus and give up the handle. It is freed, with any unread messages, once its producers
 * are destroyed too, so either may go first.
 *
 * Threads: must overlap no other call that takes this bus; sends may overlap. NULL is ignored.
 */
ACKLINE_API void ackline_bus_destroy(ackline_bus *bus);

ACKLINE_END_DECLS

#endif
