#ifndef ACKLINE_RING_BACKOFF_H
#define ACKLINE_RING_BACKOFF_H
#include <stdint.h>
typedef struct akl_backoff {
    uint64_t ended_ns;
    unsigned spins;
} akl_backoff;
void akl_back_off(akl_backoff *backoff);
#endif
