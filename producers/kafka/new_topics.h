/*
 * How many topics may await their first outcome at once.
 *
 * A broker creates topics one by one, and librdkafka calls a topic missing a few seconds after its
 * first message. So the window follows the pace at which first messages are acked. If it stays full
 * and none is, the topics are not being created, and waiting would only hold up other messages.
 */
#ifndef AKL_KAFKA_NEW_TOPICS_H
#define AKL_KAFKA_NEW_TOPICS_H

#include <ackline/base.h>

/* All zero to begin with. */
typedef struct akl_kafka_new_topics {
    size_t count;
    size_t growth;       /* of the window, in halves */
    uint64_t give_up_ns; /* zero unless a message is waiting for room */
    bool is_unlimited;   /* the broker seems to create none */
} akl_kafka_new_topics;

/** If not, ask again at `give_up_ns`. */
bool akl_kafka_new_topics_have_room(akl_kafka_new_topics *topics, uint64_t now_ns);

/** A topic's first outcome came, this long after its first message. */
void akl_kafka_new_topics_settle(akl_kafka_new_topics *topics, bool is_acked, uint64_t took_ns);

#endif
