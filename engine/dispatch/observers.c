/* Setting up tracing, which is allowed until the engine starts. */
#include "engine/dispatch/engine.h"

static ackline_status add_observer(ackline_engine *engine, const ackline_observer *observer)
{
    akl_tracing *tracing = &engine->tracing;

    if (engine->has_threads)
        return ackline_set_error(ACKLINE_INVALID, "add observers before the engine has started");
    if (tracing->count == AKL_MAX_OBSERVERS)
        return ackline_set_error(ACKLINE_INVALID, "an engine takes up to %d observers",
                                 AKL_MAX_OBSERVERS);
    tracing->observers[tracing->count++] = *observer;
    if (!(observer->flags & ACKLINE_OBSERVER_SAMPLED_ONLY))
        tracing->wants_unsampled = true;
    return ACKLINE_OK;
}

ackline_status ackline_engine_observe(ackline_engine *engine, const ackline_observer *observer)
{
    ackline_observer ours;
    ackline_status status = ackline_engine_check(engine);

    if (status == ACKLINE_OK && !observer)
        return ackline_set_error(ACKLINE_INVALID, "observer is NULL");
    if (status == ACKLINE_OK)
        status = akl_read_struct(&ours, sizeof ours, observer, "ackline_observer");
    if (status == ACKLINE_OK)
        status = akl_check_flags(ours.flags, ACKLINE_OBSERVER_SAMPLED_ONLY, "ackline_observer");
    if (status != ACKLINE_OK)
        return status;

    pthread_mutex_lock(&engine->control);
    status = add_observer(engine, &ours);
    pthread_mutex_unlock(&engine->control);
    return status;
}

ackline_status ackline_engine_sample(ackline_engine *engine, double ratio, uint32_t flags)
{
    ackline_status status = ackline_engine_check(engine);

    if (status == ACKLINE_OK)
        status = akl_check_flags(flags, ACKLINE_SAMPLE_IGNORE_PARENT, "ackline_engine_sample");
    if (status != ACKLINE_OK)
        return status;
    if (!(ratio >= 0 && ratio <= 1))
        return ackline_set_error(ACKLINE_INVALID, "the sampling ratio %g is not from 0 to 1",
                                 ratio);

    pthread_mutex_lock(&engine->control);
    if (engine->has_threads) {
        status = ackline_set_error(ACKLINE_INVALID, "set sampling before the engine has started");
    } else {
        engine->tracing.sample_below = (uint64_t)(ratio * (double)AKL_SAMPLE_ALL);
        engine->tracing.ignores_parent = flags & ACKLINE_SAMPLE_IGNORE_PARENT;
    }
    pthread_mutex_unlock(&engine->control);
    return status;
}
