#include "command/bench/recorder.h"

#include <stdatomic.h>
#include <string.h>

void akl_recorder_init(akl_recorder *recorder)
{
    memset(recorder, 0, sizeof *recorder);
    for (size_t i = 0; i < AKL_RECORDER_STRIPES; i++)
        pthread_mutex_init(&recorder->stripes[i].lock, NULL);
}

void akl_recorder_add(akl_recorder *recorder, uint64_t value)
{
    static atomic_uint threads; /* relaxed: it only spreads them over the stripes */
    static _Thread_local unsigned thread_number;
    if (!thread_number)
        thread_number = atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed) + 1;

    struct akl_recorder_stripe *stripe = &recorder->stripes[thread_number % AKL_RECORDER_STRIPES];
    pthread_mutex_lock(&stripe->lock);
    akl_histogram_add(&stripe->values, value);
    pthread_mutex_unlock(&stripe->lock);
}

void akl_recorder_take(akl_recorder *recorder, akl_histogram *into)
{
    for (size_t i = 0; i < AKL_RECORDER_STRIPES; i++) {
        struct akl_recorder_stripe *stripe = &recorder->stripes[i];
        pthread_mutex_lock(&stripe->lock);
        if (stripe->values.count) {
            akl_histogram_merge(into, &stripe->values);
            memset(&stripe->values, 0, sizeof stripe->values);
        }
        pthread_mutex_unlock(&stripe->lock);
    }
}

void akl_recorder_release(akl_recorder *recorder)
{
    for (size_t i = 0; i < AKL_RECORDER_STRIPES; i++)
        pthread_mutex_destroy(&recorder->stripes[i].lock);
}
