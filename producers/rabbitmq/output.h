/* Frames that wait to be written, and the latest written ones, which may have to go again. */
#ifndef AKL_RABBITMQ_OUTPUT_H
#define AKL_RABBITMQ_OUTPUT_H

#include "codec.h"

#include <ackline/base.h>

typedef struct akl_amqp_output {
    ackline_engine *engine;
    unsigned char *bytes;
    size_t first, end, capacity;
    uint64_t written;   /* bytes that the socket has taken */
    uint64_t forgotten; /* how many of those need not be kept */
} akl_amqp_output;

static inline size_t akl_amqp_output_size(const akl_amqp_output *output)
{
    return output->end - output->first;
}

/** The offset in the stream of the next frame. */
static inline uint64_t akl_amqp_output_offset(const akl_amqp_output *output)
{
    return output->written + akl_amqp_output_size(output);
}

/** Make room for this much more, which the three calls below need. False without memory. */
bool akl_amqp_output_reserve(akl_amqp_output *output, size_t size);

/** Where the next frame's payload goes, and how much fits. */
amqp_bytes_t akl_amqp_output_payload(const akl_amqp_output *output);

/** Frame the `size` bytes that were put there. */
void akl_amqp_output_frame(akl_amqp_output *output, uint8_t type, amqp_channel_t channel,
                           size_t size);

void akl_amqp_output_method(akl_amqp_output *output, amqp_channel_t channel,
                            amqp_method_number_t id, void *fields);

/** The socket took `size` bytes. */
void akl_amqp_output_advance(akl_amqp_output *output, size_t size);

/** The bytes before this offset in the stream will not be asked for. */
void akl_amqp_output_forget(akl_amqp_output *output, uint64_t offset);

/** The stream from this offset on, or NULL if that was too long ago. */
const void *akl_amqp_output_find(const akl_amqp_output *output, uint64_t offset);

/** Forget everything, and free the memory. */
void akl_amqp_output_clear(akl_amqp_output *output);

/** Write the low `size` bytes of `value` in network order, and return what follows them. */
static inline unsigned char *akl_amqp_put(unsigned char *at, uint64_t value, size_t size)
{
    while (size--)
        *at++ = (unsigned char)(value >> (8 * size));
    return at;
}

#endif
