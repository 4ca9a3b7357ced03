/* An engine's list of clients, and the refusal to destroy what one of them uses. */
#include "engine/dispatch/producer.h"

akl_services akl_engine_services(ackline_engine *engine)
{
    return (akl_services){&engine->environment, &engine->log, &engine->tracing};
}

ackline_engine *akl_producer_engine(const ackline_producer *producer)
{
    return producer->engine;
}

bool akl_engine_is_polled(const ackline_engine *engine)
{
    return akl_is_polled(engine);
}

void akl_engine_attach(ackline_engine *engine, akl_client *client)
{
    pthread_mutex_lock(&engine->clients_mutex);
    client->next = engine->clients;
    engine->clients = client;
    pthread_mutex_unlock(&engine->clients_mutex);
}

void akl_engine_detach(ackline_engine *engine, akl_client *client)
{
    pthread_mutex_lock(&engine->clients_mutex);
    client->is_detaching = true;
    while (client->pins)
        pthread_cond_wait(&engine->client_unpinned, &engine->clients_mutex);
    akl_client **link = &engine->clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    pthread_mutex_unlock(&engine->clients_mutex);
}

akl_client *akl_pin_next_client(ackline_engine *engine, akl_client *pinned)
{
    pthread_mutex_lock(&engine->clients_mutex);
    akl_client *next = pinned ? pinned->next : engine->clients;
    while (next && next->is_detaching)
        next = next->next;
    if (next)
        next->pins++;
    if (pinned && !--pinned->pins)
        pthread_cond_broadcast(&engine->client_unpinned);
    pthread_mutex_unlock(&engine->clients_mutex);
    return next;
}

/* An on_log that destroys would otherwise be called for its own refusal, without end. */
static _Thread_local bool is_refusing;

#define STILL_USED "%s did nothing: first destroy the %s that uses it"

ackline_status akl_refuse_destroy(ackline_engine *engine, const char *call, const char *kind)
{
    if (!is_refusing) {
        is_refusing = true;
        ackline_engine_log(engine, ACKLINE_LOG_ERROR, STILL_USED, call, kind);
        is_refusing = false;
    }
    /* Last, since on_log may set an error of its own. */
    return ackline_set_error(ACKLINE_INVALID, STILL_USED, call, kind);
}

bool akl_may_destroy(ackline_engine *engine, const char *call)
{
    const ackline_status status = akl_check_may_wait(engine, call);

    if (status == ACKLINE_INVALID && !is_refusing) {
        is_refusing = true;
        ackline_engine_log(engine, ACKLINE_LOG_ERROR, "%s, and did nothing", ackline_last_error());
        is_refusing = false;
    }
    return status == ACKLINE_OK;
}

ackline_status akl_check_destroy(ackline_engine *engine, const ackline_producer *producer,
                                 const char *call)
{
    if (!akl_may_destroy(engine, call))
        return akl_check_may_wait(engine, call);

    pthread_mutex_lock(&engine->clients_mutex);
    akl_client *client = engine->clients;
    while (client && producer && !client->uses(client, producer))
        client = client->next;
    const char *kind = client ? client->kind : NULL;
    pthread_mutex_unlock(&engine->clients_mutex);

    return kind ? akl_refuse_destroy(engine, call, kind) : ACKLINE_OK;
}
