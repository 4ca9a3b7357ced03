#include "engine/dispatch/health.h"

#include "engine/dispatch/producer.h"

void akl_health_init(akl_health *health, ackline_health_state state)
{
    pthread_mutex_init(&health->mutex, NULL);
    health->latest = (ackline_health)ACKLINE_HEALTH(.state = state, .since_unix_ns = akl_unix_ns());
}

void akl_health_destroy(akl_health *health)
{
    pthread_mutex_destroy(&health->mutex);
}

void akl_health_close(akl_health *health)
{
    const ackline_health closed =
        ACKLINE_HEALTH(.state = ACKLINE_HEALTH_DOWN, .since_unix_ns = akl_unix_ns(),
                       .reason = "closed");

    pthread_mutex_lock(&health->mutex);
    health->latest = closed;
    pthread_mutex_unlock(&health->mutex);
}

ackline_status ackline_producer_health(ackline_producer *producer, ackline_health *health)
{
    const ackline_status status = akl_check_producer(producer);
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&producer->health.mutex);
    const ackline_health latest = producer->health.latest;
    pthread_mutex_unlock(&producer->health.mutex);
    return akl_write_struct(health, &latest, sizeof latest, "ackline_health");
}

static void call_on_health(ackline_producer *producer, const ackline_health *health)
{
    const ackline_engine *engine = producer->engine;
    akl_frame frame;

    if (!engine->options.on_health)
        return;
    akl_frame_enter(&frame, &engine->environment, NULL);
    engine->options.on_health(producer, health, engine->options.user);
    akl_frame_leave(&frame);
}

ackline_status ackline_transport_set_health(ackline_producer *producer, ackline_health_state state,
                                            const char *reason)
{
    const ackline_status status = akl_check_producer(producer);
    if (status != ACKLINE_OK)
        return status;
    if (state < ACKLINE_HEALTH_CONNECTING || state > ACKLINE_HEALTH_DOWN)
        return ackline_set_error(ACKLINE_INVALID, "the health %d is unknown", (int)state);

    ackline_health next = ACKLINE_HEALTH(.state = state, .since_unix_ns = akl_unix_ns());
    if (reason)
        memcpy(next.reason, reason, akl_cut_text(reason, sizeof next.reason - 1));

    akl_health *health = &producer->health;
    pthread_mutex_lock(&health->mutex);
    const bool is_change = state != health->latest.state;
    if (!is_change)
        next.since_unix_ns = health->latest.since_unix_ns;
    health->latest = next;
    /* Relaxed: a send that overlaps the change may count as before it or after. */
    if (is_change)
        atomic_store_explicit(&producer->refuses_all,
                              producer->is_fail_fast && state == ACKLINE_HEALTH_DOWN,
                              memory_order_relaxed);
    pthread_mutex_unlock(&health->mutex);

    if (is_change) {
        /* A sender that waits for room may now be refused. */
        akl_event_notify(akl_room_event(producer));
        call_on_health(producer, &next);
    }
    return ACKLINE_OK;
}
