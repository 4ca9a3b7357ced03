#include "ring/backoff.h"
#include "ring/cpu.h"
void akl_back_off(akl_backoff *backoff)
{
    (void)backoff;
    for (int i = 0; i < 128; i++)
        akl_pause();
}
