/* The outbox against bare loops on the same database. The files go under TMPDIR: use a
 * real disk. */
#include "bench/outbox/outbox.h"

int main(int argc, char **argv)
{
    const database *const databases[] = {&sqlite_database, &postgres_database, NULL};
    add_throughput_cases(databases);
    add_latency_cases(databases);
    add_key_cases(databases);
    add_backlog_cases(databases);
    return bench_main(argc, argv);
}
