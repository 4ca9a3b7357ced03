/* Looking for work for a short while before going to sleep. */
#ifndef ACKLINE_ENGINE_BASE_SPIN_H
#define ACKLINE_ENGINE_BASE_SPIN_H

#include <stdbool.h>
#include <stdint.h>

/* One thread's own; starts as zero but for the budget. */
typedef struct akl_spin {
    uint64_t budget_ns; /* zero for only a few pauses; AKL_NEVER for a thread that never sleeps */
    uint32_t rounds;
    uint64_t began_ns;
    bool is_yielding; /* each round now costs a system call */
} akl_spin;

/* After finding work, or sleeping. */
static inline void akl_spin_reset(akl_spin *spin)
{
    *spin = (akl_spin){.budget_ns = spin->budget_ns};
}

/* Lets a moment pass. False when it is time to sleep. */
bool akl_spin_again(akl_spin *spin);

#endif
