/* A histogram that any threads add to while one takes from it. */
#ifndef AKL_COMMAND_BENCH_RECORDER_H
#define AKL_COMMAND_BENCH_RECORDER_H

#include "command/histogram.h"

#include <pthread.h>

#define AKL_RECORDER_STRIPES 4

typedef struct akl_recorder {
    struct akl_recorder_stripe {
        pthread_mutex_t lock;
        akl_histogram values;
    } stripes[AKL_RECORDER_STRIPES];
} akl_recorder;

void akl_recorder_init(akl_recorder *recorder);
void akl_recorder_add(akl_recorder *recorder, uint64_t value);

/** Move all that was added since the last call into `into`. */
void akl_recorder_take(akl_recorder *recorder, akl_histogram *into);

void akl_recorder_release(akl_recorder *recorder);

#endif
