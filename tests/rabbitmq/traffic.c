#include "traffic.h"

#include <stdlib.h>

#define MOST_MESSAGES 200000

void *keep_sending(void *argument)
{
    traffic *self = argument;
    while (!self->should_stop && self->sent < MOST_MESSAGES)
        if (send_numbered(self->producer, self->queues[self->sent % 2], self->sent, BRIEF_NS) ==
            ACKLINE_OK)
            self->sent++;
    return NULL;
}

static void count_copy(const amqp_message_t *message, size_t index, void *copies)
{
    (void)index;
    const char *id = formatted("%.*s", (int)message->body.len, (char *)message->body.bytes);
    const unsigned long token = strtoul(id + strlen("m-"), NULL, 10);
    REQUIRE(token <= MOST_MESSAGES);
    ((uint8_t *)copies)[token]++;
}

void expect_outcomes_match_queues(const traffic *stream, uint32_t sent)
{
    static uint8_t copies[MOST_MESSAGES + 1];
    drain_queue(stream->queues[0], count_copy, copies);
    drain_queue(stream->queues[1], count_copy, copies);
    for (uint32_t i = 0; i < sent; i++) {
        const recorded_confirmation *confirmation = confirmation_at(i);
        const int found = copies[confirmation->token];
        if (confirmation->outcome == ACKLINE_UNKNOWN
                ? found > 1
                : found != (confirmation->outcome == ACKLINE_ACKED))
            cr_assert_fail("%s is %s, and is queued %d times", confirmation->id,
                           ackline_outcome_text(confirmation->outcome), found);
    }
}
