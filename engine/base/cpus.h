/* Which processors a thread may run on, and how much of them the process may use. */
#ifndef ACKLINE_ENGINE_BASE_CPUS_H
#define ACKLINE_ENGINE_BASE_CPUS_H

#include <ackline/engine.h>
#include <sched.h>

/* Leaves `set` as it is when `cpus` is empty. */
ackline_status akl_read_cpus(ackline_cpus cpus, cpu_set_t *set);

/*
 * The whole CPUs that the tightest quota on the process's control groups, version 1 or 2, allows.
 * UINT64_MAX if there is none. `root` goes before /proc and /sys, and is empty outside tests.
 */
uint64_t akl_cpu_quota(const char *root);

#endif
