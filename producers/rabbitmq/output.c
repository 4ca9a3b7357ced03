#include "output.h"

#include <ackline/extension.h>
#include <assert.h>
#include <string.h>

#define FRAME_HEAD_BYTES 7
#define METHOD_ID_BYTES 4
#define SPARE_BYTES (256 * 1024)

bool akl_amqp_output_reserve(akl_amqp_output *output, size_t size)
{
    if (output->capacity - output->end >= size)
        return true;

    const size_t held = akl_amqp_output_size(output);
    unsigned char *bytes = output->bytes;
    if (output->capacity - held < size) {
        bytes = ackline_engine_allocate(output->engine, held + size + SPARE_BYTES);
        if (!bytes)
            return false;
        output->capacity = held + size + SPARE_BYTES;
    }
    if (held)
        memmove(bytes, output->bytes + output->first, held);
    if (bytes != output->bytes)
        ackline_engine_release(output->engine, output->bytes);
    output->bytes = bytes;
    output->first = 0;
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
    if (output->first == output->end)
        output->first = output->end = 0;
}

void akl_amqp_output_clear(akl_amqp_output *output)
{
    ackline_engine_release(output->engine, output->bytes);
    *output = (akl_amqp_output){.engine = output->engine};
}
