#include "output.h"

#include <ackline/extension.h>
#include <assert.h>
#include <string.h>

#include "engine/base/deadline.h"

#define FRAME_HEAD_BYTES 7
#define METHOD_ID_BYTES 4
#define SPARE_BYTES (256 * 1024)
#define MOST_KEPT_BYTES (8 * 1024 * 1024)

static size_t kept_size(const akl_amqp_output *output)
{
    return akl_least(akl_least(output->written - output->forgotten, output->first),
                     MOST_KEPT_BYTES);
}

bool akl_amqp_output_reserve(akl_amqp_output *output, size_t size)
{
    if (output->capacity - output->end >= size)
        return true;

    /* The room grows with what is kept, so that moving it costs little for each byte. */
    const size_t kept = kept_size(output), held = kept + akl_amqp_output_size(output);
    unsigned char *bytes = output->bytes;
    if (output->capacity - held < size + kept / 2) {
        const size_t capacity = held + size + kept + SPARE_BYTES;
        bytes = ackline_engine_allocate(output->engine, capacity);
        if (!bytes)
            return false;
        output->capacity = capacity;
    }
    if (held)
        memmove(bytes, output->bytes + output->first - kept, held);
    if (bytes != output->bytes)
        ackline_engine_release(output->engine, output->bytes);
    output->bytes = bytes;
    output->first = kept;
    output->end = held;
    return true;
}

amqp_bytes_t akl_amqp_output_payload(const akl_amqp_output *output)
{
    return (amqp_bytes_t){.len = output->capacity - output->end - AKL_AMQP_FRAME_OVERHEAD,
                          .bytes = output->bytes + output->end + FRAME_HEAD_BYTES};
}

void akl_amqp_output_frame(akl_amqp_output *output, uint8_t type, amqp_channel_t channel,
                           size_t size)
{
    unsigned char *at = output->bytes + output->end;
    at = akl_amqp_put(at, type, 1);
    at = akl_amqp_put(at, channel, 2);
    at = akl_amqp_put(at, size, 4);
    at[size] = AMQP_FRAME_END;
    output->end += size + AKL_AMQP_FRAME_OVERHEAD;
}

void akl_amqp_output_method(akl_amqp_output *output, amqp_channel_t channel,
                            amqp_method_number_t id, void *fields)
{
    amqp_bytes_t room = akl_amqp_output_payload(output);
    room.bytes = akl_amqp_put(room.bytes, id, METHOD_ID_BYTES);
    room.len -= METHOD_ID_BYTES;
    const int size = amqp_encode_method(id, fields, room);
    assert(size >= 0);
    akl_amqp_output_frame(output, AMQP_FRAME_METHOD, channel, METHOD_ID_BYTES + (size_t)size);
}

void akl_amqp_output_advance(akl_amqp_output *output, size_t size)
{
    output->written += size;
    output->first += size;
}

void akl_amqp_output_forget(akl_amqp_output *output, uint64_t offset)
{
    output->forgotten = akl_greatest(output->forgotten, akl_least(offset, output->written));
    if (output->first == output->end && !kept_size(output))
        output->first = output->end = 0;
}

const void *akl_amqp_output_find(const akl_amqp_output *output, uint64_t offset)
{
    const uint64_t start = output->written - output->first;
    return offset < start ? NULL : output->bytes + (offset - start);
}

void akl_amqp_output_clear(akl_amqp_output *output)
{
    ackline_engine_release(output->engine, output->bytes);
    *output = (akl_amqp_output){.engine = output->engine};
}
