/* The engine on a machine so busy that a thread that yields its core gets it back late. */
#include <sched.h>
#include <time.h>

#include "fixture.h"

CORE_SUITE(late_yields);

/* Stands in front of the C library's, for the whole of this program. */
int sched_yield(void)
{
    return nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
}

Test(late_yields, a_long_idle_spin_holds_no_message_back)
{
    enum {
        MESSAGES = 200
    };

    engine_options.idle_spin_ns = 10 * GUARD_NS;
    open_memory();
    for (uint32_t token = 0; token < MESSAGES; token++) {
        ASSERT_OK(send_token(token));
        flush();
    }
    require_each_confirmed_once(MESSAGES);
}
