#include "process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tests/support/sync.h>
#include <unistd.h>

static id_list numbers_in(const char *path, bool skip_own_descriptor)
{
    id_list list = {0};
    DIR *folder = opendir(path);
    REQUIRE(folder != NULL);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] == '.' || (skip_own_descriptor && id == dirfd(folder)))
            continue;
        REQUIRE(list.count < MAX_LISTED);
        list.ids[list.count++] = id;
    }
    closedir(folder);
    return list;
}

/* Empty if the thread has ended. */
static void read_status(pid_t thread, const char *name, char value[128])
{
    char line[128];
    snprintf(line, sizeof line, "/proc/self/task/%d/status", thread);
    value[0] = '\0';
    FILE *file = fopen(line, "re");
    if (!file)
        return;
    size_t length = strlen(name);
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, name, length) == 0 && line[length] == ':')
            snprintf(value, 128, "%s", line + length + 2);
    }
    fclose(file);
}

id_list threads_named(const char *prefix)
{
    const id_list all = numbers_in("/proc/self/task", false);
    id_list named = {0};
    for (uint32_t i = 0; i < all.count; i++) {
        char name[128];
        read_status(all.ids[i], "Name", name);
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            named.ids[named.count++] = all.ids[i];
    }
    return named;
}

id_list open_descriptors(void)
{
    return numbers_in("/proc/self/fd", true);
}

bool list_holds(const id_list *list, int id)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->ids[i] == id)
            return true;
    }
    return false;
}

uint64_t thread_figure(pid_t thread, const char *name, int base)
{
    char value[128];
    read_status(thread, name, value);
    REQUIRE(value[0]);
    return strtoull(value, NULL, base);
}

bool thread_sleeps(pid_t thread)
{
    char state[128];
    read_status(thread, "State", state);
    return state[0] == 'S';
}

static bool all_parked(const char *prefix, uint32_t count)
{
    const id_list threads = threads_named(prefix);
    for (uint32_t i = 0; i < threads.count; i++) {
        if (!thread_sleeps(threads.ids[i]))
            return false;
    }
    return threads.count == count;
}

id_list await_parked(const char *prefix, uint32_t count)
{
    AWAIT(all_parked(prefix, count));
    return threads_named(prefix);
}

typedef struct blocked_call {
    void (*call)(void);
    _Atomic pid_t thread;
} blocked_call;

static void *run_call(void *argument)
{
    blocked_call *blocked = argument;
    void (*call)(void) = blocked->call;
    blocked->thread = gettid();
    call();
    return NULL;
}

static bool thread_runs(pid_t thread)
{
    char state[128];
    read_status(thread, "State", state);
    return state[0] && state[0] != 'S';
}

pthread_t start_blocked(void (*call)(void))
{
    blocked_call blocked = {.call = call};
    pthread_t thread = thread_start(run_call, &blocked);
    AWAIT(blocked.thread && !thread_runs(blocked.thread));
    return thread;
}
