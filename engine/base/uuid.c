/* UUIDv7, as RFC 9562 lays it out: 48 bits of milliseconds, then 74 random ones. */
#include <ackline/message.h>
#include <inttypes.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/thread.h"

void ackline_uuid7(char out[37])
{
    akl_thread *thread = akl_prepared_thread();
    const uint64_t ms = akl_unix_ns() / AKL_NS_PER_MS;
    const uint64_t middle = akl_random(thread), node = akl_random(thread) >> 16;

    snprintf(out, 37, "%08" PRIx32 "-%04x-7%03x-%04x-%012" PRIx64, (uint32_t)(ms >> 16),
             (unsigned)(ms & 0xFFFF), (unsigned)(middle & 0xFFF), (unsigned)(middle >> 50) | 0x8000,
             node);
}
