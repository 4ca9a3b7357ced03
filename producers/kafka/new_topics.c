#include "new_topics.h"

#include "engine/base/clock.h"

#define LEAST_WINDOW 16
#define MOST_GROWTH 256
/* librdkafka looks for a new topic once a second, and by default gives up after five. */
#define CREATED_NS (500 * AKL_NS_PER_MS)
#define TIMELY_NS (2200 * AKL_NS_PER_MS)
#define PATIENCE_NS (3 * AKL_NS_PER_SECOND)

bool akl_kafka_new_topics_have_room(akl_kafka_new_topics *topics, uint64_t now_ns)
{
    topics->is_unlimited |= topics->give_up_ns && now_ns >= topics->give_up_ns;
    const bool has_room = topics->is_unlimited || topics->count < LEAST_WINDOW + topics->growth / 2;
    if (has_room)
        topics->give_up_ns = 0;
    else if (!topics->give_up_ns)
        topics->give_up_ns = now_ns + PATIENCE_NS;
    return has_room;
}

void akl_kafka_new_topics_settle(akl_kafka_new_topics *topics, bool is_acked, uint64_t took_ns)
{
    topics->count--;
    if (!is_acked)
        return;
    topics->give_up_ns = 0;
    topics->is_unlimited &= took_ns < CREATED_NS;
    if (took_ns < TIMELY_NS)
        topics->growth += topics->growth < MOST_GROWTH;
    else
        topics->growth -= topics->growth > 0;
}
