#include "resends.h"

#include <ackline/extension.h>
#include <string.h>

void akl_amqp_resends_push(akl_amqp_resends *resends, akl_amqp_pending *entry,
                           const akl_amqp_output *output, size_t frame_max)
{
    const void *frames = akl_amqp_output_find(output, entry->end_offset - entry->frames_size);
    akl_amqp_resend *resend =
        frames ? ackline_engine_allocate(resends->engine, sizeof *resend + entry->frames_size)
               : NULL;
    if (!resend)
        return;
    *resend = (akl_amqp_resend){.next = resends->first, .entry = *entry, .frame_max = frame_max};
    memcpy(resend->frames, frames, entry->frames_size);
    resends->first = resend;
    entry->delivery = 0;
}

bool akl_amqp_resends_encode(const akl_amqp_resends *resends, akl_amqp_output *output,
                             size_t frame_max, akl_amqp_error *error)
{
    const akl_amqp_resend *resend = resends->first;
    const size_t size = resend->entry.frames_size;
    if (frame_max < resend->frame_max && frame_max < size)
        return akl_amqp_error_set(error, ACKLINE_CAUSE_DISCONNECTED,
                                  "not sent: the next broker has a smaller frame_max");
    if (!akl_amqp_output_reserve(output, size))
        return akl_amqp_error_set(error, ACKLINE_CAUSE_REJECTED, "no memory to encode it");
    memcpy(output->bytes + output->end, resend->frames, size);
    output->end += size;
    return true;
}

void akl_amqp_resends_pop(akl_amqp_resends *resends)
{
    akl_amqp_resend *resend = resends->first;
    resends->first = resend->next;
    ackline_engine_release(resends->engine, resend);
}
