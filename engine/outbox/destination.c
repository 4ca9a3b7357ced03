#include "engine/outbox/destination.h"

#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/thread.h"
#include "engine/outbox/codec.h"

#define MAX_WINDOW 65536

static bool is_name(const char *text)
{
    return text && *text && strnlen(text, 256) < 256;
}

bool akl_is_printable_name(const char *text, size_t max_bytes)
{
    if (!is_name(text) || strlen(text) > max_bytes)
        return false;
    for (; *text; text++) {
        if (*text < ' ' || *text > '~')
            return false;
    }
    return true;
}

static const char *lists_fault(const ackline_destination *destination)
{
    if ((destination->topic_count && !destination->topics) ||
        (destination->decoder_count && !destination->decoders))
        return "it has a count without its array";
    for (size_t i = 0; i < destination->topic_count; i++) {
        if (!is_name(destination->topics[i]))
            return "each topic must have 1 to 255 bytes";
    }
    for (size_t i = 0; i < destination->decoder_count; i++) {
        if (!is_name(destination->decoders[i].type) || !destination->decoders[i].decode)
            return "each decoder needs decode, and a type of 1 to 255 bytes";
    }
    return NULL;
}

static const char *fault_of(const ackline_destination *destination)
{
    if (destination->producer && destination->handler)
        return "it has both a producer and a handler";
    if (destination->fallback && destination->dead_letter_producer)
        return "it has both a fallback and a dead-letter producer";
    if ((destination->fallback || destination->dead_letter_producer) &&
        !akl_destination_is_served(destination))
        return "a fallback needs a producer or a handler to fall back from";
    if (destination->dead_letter_producer ? !is_name(destination->dead_letter_topic)
                                          : destination->dead_letter_topic != NULL)
        return "a dead-letter queue needs a producer, and a topic of 1 to 255 bytes";
    if (destination->decoder_count && !destination->handler)
        return "decoders need a handler";
    if ((unsigned)destination->backoff > ACKLINE_BACKOFF_FIXED)
        return "its backoff is unknown";
    if (destination->jitter_percent > 100)
        return "jitter_percent is above 100";
    if (destination->threads > AKL_MAX_WORKERS)
        return "threads is above 256";
    if (destination->window > MAX_WINDOW)
        return "window is above 65,536";
    return lists_fault(destination);
}

static void fill_defaults(ackline_destination *destination)
{
    if (!destination->max_attempts)
        destination->max_attempts = destination->producer ? ACKLINE_UNLIMITED_ATTEMPTS : 4;
    if (!destination->retry_delay_ns)
        destination->retry_delay_ns =
            destination->producer ? AKL_NS_PER_SECOND / 10 : 2 * AKL_NS_PER_SECOND;
    if (!destination->max_retry_delay_ns)
        destination->max_retry_delay_ns = destination->retry_delay_ns > 30 * AKL_NS_PER_SECOND
                                              ? destination->retry_delay_ns
                                              : 30 * AKL_NS_PER_SECOND;
    if (!destination->max_crashes)
        destination->max_crashes = 3;
    if (!destination->threads)
        destination->threads = 4;
    if (!destination->handler && !destination->fallback)
        destination->threads = 0;
    if (!destination->window)
        destination->window = 2048;
}

static size_t block_size(const ackline_destination *destination)
{
    size_t size = sizeof *destination + strlen(destination->id) + 1 +
                  ackline_text(destination->dead_letter_topic).size + 1;
    for (size_t i = 0; i < destination->topic_count; i++)
        size += sizeof(char *) + strlen(destination->topics[i]) + 1;
    for (size_t i = 0; i < destination->decoder_count; i++)
        size += sizeof(ackline_decoder) + strlen(destination->decoders[i].type) + 1;
    return size;
}

static const char *append_string(char **cursor, const char *text)
{
    return text ? akl_bytes_append(cursor, (ackline_bytes){text, strlen(text) + 1}).data : NULL;
}

static void fill_block(ackline_destination *block, const ackline_destination *destination)
{
    ackline_decoder *decoders = (ackline_decoder *)(block + 1);
    const char **topics = (const char **)(decoders + destination->decoder_count);
    char *cursor = (char *)(topics + destination->topic_count);

    *block = *destination;
    block->id = append_string(&cursor, destination->id);
    block->dead_letter_topic = append_string(&cursor, destination->dead_letter_topic);
    block->topics = topics;
    block->decoders = decoders;
    for (size_t i = 0; i < destination->topic_count; i++)
        topics[i] = append_string(&cursor, destination->topics[i]);
    for (size_t i = 0; i < destination->decoder_count; i++) {
        decoders[i] = destination->decoders[i];
        decoders[i].type = append_string(&cursor, decoders[i].type);
    }
}

ackline_status akl_destination_copy(ackline_engine *engine, const ackline_destination *given,
                                    ackline_destination **out)
{
    ackline_destination destination;
    ackline_status status =
        akl_read_struct(&destination, sizeof destination, given, "ackline_destination");
    if (status == ACKLINE_OK)
        status =
            akl_check_flags(destination.flags, ACKLINE_DESTINATION_LET_PASS, "ackline_destination");
    if (status != ACKLINE_OK)
        return status;
    if (!akl_is_printable_name(destination.id, 255))
        return ackline_set_error(ACKLINE_INVALID,
                                 "a destination's id must be 1 to 255 printable ASCII characters");
    const char *problem = fault_of(&destination);
    if (problem)
        return ackline_set_error(ACKLINE_INVALID, "destination \"%s\": %s", destination.id,
                                 problem);

    fill_defaults(&destination);
    *out = ackline_engine_allocate(engine, block_size(&destination));
    if (!*out)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a destination");
    fill_block(*out, &destination);
    return ACKLINE_OK;
}

bool akl_destination_subscribes(const ackline_destination *destination, ackline_bytes topic)
{
    for (size_t i = 0; i < destination->topic_count; i++) {
        if (akl_bytes_equal(ackline_text(destination->topics[i]), topic))
            return true;
    }
    return destination->topic_count == 0;
}

const ackline_decoder *akl_destination_decoder(const ackline_destination *destination,
                                               ackline_bytes type)
{
    for (size_t i = 0; i < destination->decoder_count; i++) {
        if (akl_bytes_equal(ackline_text(destination->decoders[i].type), type))
            return &destination->decoders[i];
    }
    return NULL;
}

uint64_t akl_destination_retry_delay_ns(const ackline_destination *destination, uint32_t attempts)
{
    uint64_t factor = 1, delay_ns;

    if (destination->backoff == ACKLINE_BACKOFF_LINEAR)
        factor = attempts;
    else if (destination->backoff == ACKLINE_BACKOFF_EXPONENTIAL)
        factor = attempts - 1 < 64 ? UINT64_C(1) << (attempts - 1) : UINT64_MAX;
    if (__builtin_mul_overflow(destination->retry_delay_ns, factor, &delay_ns) ||
        delay_ns > destination->max_retry_delay_ns)
        delay_ns = destination->max_retry_delay_ns;

    const uint64_t spread_ns = delay_ns / 100 * destination->jitter_percent;
    return spread_ns ? delay_ns - akl_random(akl_prepared_thread()) % spread_ns : delay_ns;
}
