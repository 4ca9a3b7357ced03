/* What the kernel says about this process's threads and descriptors. */
#ifndef ACKLINE_TESTS_CORE_PROCESS_H
#define ACKLINE_TESTS_CORE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_LISTED = 512
};

typedef struct id_list {
    uint32_t count;
    int ids[MAX_LISTED];
} id_list;

id_list threads_named(const char *prefix);
id_list open_descriptors(void);
bool list_holds(const id_list *list, int id);

/* A number from the thread's status file, such as "SigBlk". */
uint64_t thread_figure(pid_t thread, const char *name, int base);
bool thread_sleeps(pid_t thread);
/* Wait until there are `count` threads with this prefix, and all are asleep. */
id_list await_parked(const char *prefix, uint32_t count);

/* Start a thread, and return once `call` has gone to sleep or returned. */
pthread_t start_blocked(void (*call)(void));

#endif
