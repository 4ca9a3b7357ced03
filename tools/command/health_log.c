#include "command/health_log.h"

#include "command/console.h"

#include <ackline/producer.h>
#include <pthread.h>

#define MAX_PRODUCERS 1024 /* of one engine */

/* The producers that were last said to be down or blocked. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const ackline_producer *unready[MAX_PRODUCERS];
static size_t unready_count;

/* Returns whether it was unready before. */
static bool set_unready(const ackline_producer *producer, bool is_unready)
{
    pthread_mutex_lock(&lock);
    size_t index = 0;
    while (index < unready_count && unready[index] != producer)
        index++;
    const bool was_unready = index < unready_count;
    if (was_unready)
        unready[index] = unready[--unready_count];
    if (is_unready && unready_count < MAX_PRODUCERS)
        unready[unready_count++] = producer;
    pthread_mutex_unlock(&lock);
    return was_unready;
}

/* Not through the engine's log, whose rate limit an outage's warnings use up. */
void akl_log_health(ackline_producer *producer, const ackline_health *health, void *user)
{
    (void)user;
    if (health->state == ACKLINE_HEALTH_CONNECTING)
        return;
    const char *name = ackline_producer_name(producer);
    const bool is_unready = health->state != ACKLINE_HEALTH_READY;
    const bool was_unready = set_unready(producer, is_unready);
    if (is_unready)
        akl_say("warning: %s: the producer is %s%s%s", name, ackline_health_text(health->state),
                *health->reason ? ": " : "", health->reason);
    else if (was_unready)
        akl_say("%s: the producer is ready again", name);
}
