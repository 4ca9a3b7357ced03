#include "fixture.h"

#include <ackline/store.h>

ackline_status fixture_try_open(ackline_engine *engine, ackline_store **out)
{
    return ackline_memory_store_create(engine, out);
}

void fixture_clean_up(void)
{
}
