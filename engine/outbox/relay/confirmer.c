/*
 * The thread that runs the confirmations of a relay's sends. Each send holds one of its producer's
 * slots until then, so this thread never calls the store: one that stalls would otherwise hold up
 * direct sends, flush and close.
 */
#include "engine/base/heap.h"
#include "engine/outbox/relay/relay.h"

void akl_relay_settled(akl_completion *completion)
{
    akl_relay *relay = completion->user;

    /* The lock also keeps the relay alive for the signal. */
    pthread_mutex_lock(&relay->lock);
    if (!relay->settled.first)
        pthread_cond_signal(&relay->has_settled);
    akl_tasks_push(&relay->settled, AKL_CONTAINER_OF(completion, akl_task, completion));
    pthread_mutex_unlock(&relay->lock);
}

void akl_confirmer_run(void *argument)
{
    akl_relay *relay = argument;

    pthread_mutex_lock(&relay->lock);
    while (!relay->is_finished) {
        akl_tasks settled = akl_tasks_take(&relay->settled);
        if (!settled.first) {
            pthread_cond_wait(&relay->has_settled, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        for (akl_task *task = settled.first; task; task = task->next)
            akl_completion_confirm(&task->completion);

        /* All at once, so that they share a write. */
        pthread_mutex_lock(&relay->lock);
        for (akl_task *task; (task = akl_tasks_pop(&settled));)
            akl_tasks_push(&relay->confirmed, task);
        akl_unpark(&relay->parker);
    }
    pthread_mutex_unlock(&relay->lock);
}
