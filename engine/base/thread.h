/* What the library keeps for each thread, and how it starts threads of its own. */
#ifndef ACKLINE_ENGINE_BASE_THREAD_H
#define ACKLINE_ENGINE_BASE_THREAD_H

#include <pthread.h>

#include "engine/base/environment.h"

/* The flags of a frame's `unsampled` context until it is made. */
#define AKL_CONTEXT_UNMADE 0xFF

/* Stands on the stack around every call into user code. */
typedef struct akl_frame {
    struct akl_frame *outer;
    const akl_environment *environment;  /* names the engine */
    const ackline_span_context *context; /* for ackline_span_current; may be NULL */
    ackline_span_context *unsampled;     /* stands in for NULL, and is made only if asked for */
    void *delivery;                      /* what an inline transport may settle during this call */
} akl_frame;

typedef struct akl_thread {
    akl_frame *frame;
    uint32_t prepared_in; /* the fork generation in which akl_thread_prepare last ran */
    uint64_t random[4];
} akl_thread;

extern _Thread_local akl_thread akl_this_thread;

/* False if the hooks could not be registered. Each set is registered once in a process. */
bool akl_register_fork_hooks(bool including_rcu);

void akl_thread_prepare(akl_thread *thread);

/* A thread's first call takes the locks and makes the system calls that later ones then skip. */
AKL_INLINE akl_thread *akl_prepared_thread(void)
{
    akl_thread *thread = &akl_this_thread;
    if (AKL_UNLIKELY(thread->prepared_in != akl_fork_generation))
        akl_thread_prepare(thread);
    return thread;
}

/* xoshiro256++, seeded from the kernel: fit for ids and jitter, not for secrets. */
AKL_INLINE uint64_t akl_random(akl_thread *prepared)
{
    uint64_t *state = prepared->random;
    const uint64_t sum = state[0] + state[3];
    const uint64_t result = (sum << 23 | sum >> 41) + state[0];
    const uint64_t shifted = state[1] << 17;

    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = state[3] << 45 | state[3] >> 19;
    return result;
}

static inline void akl_frame_enter(akl_frame *frame, const akl_environment *environment,
                                   const ackline_span_context *context)
{
    *frame =
        (akl_frame){.outer = akl_this_thread.frame, .environment = environment, .context = context};
    akl_this_thread.frame = frame;
}

static inline void akl_frame_leave(const akl_frame *frame)
{
    akl_this_thread.frame = frame->outer;
}

/* How many of this engine's callbacks the calling thread is inside. */
unsigned akl_callback_depth(const akl_environment *environment);

/* The thread is named "prefix-role", runs on `cpus` or else the environment's, and has every signal
 * blocked. */
ackline_status akl_thread_start(pthread_t *thread, const akl_environment *environment,
                                const char *role, const cpu_set_t *cpus, void *(*run)(void *),
                                void *argument);

#endif
