/* What a producer's transport last said of its connection. */
#ifndef ACKLINE_ENGINE_DISPATCH_HEALTH_H
#define ACKLINE_ENGINE_DISPATCH_HEALTH_H

#include <ackline/producer.h>
#include <pthread.h>

typedef struct akl_health {
    pthread_mutex_t mutex;
    ackline_health latest;
} akl_health;

void akl_health_init(akl_health *health, ackline_health_state state);
void akl_health_destroy(akl_health *health);

/* Once the transport has stopped. The host asked for it, so on_health is not called. */
void akl_health_close(akl_health *health);

#endif
