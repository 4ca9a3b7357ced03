#include "engine/base/cpus.h"

#include <ackline/extension.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/deadline.h"

ackline_status akl_read_cpus(ackline_cpus cpus, cpu_set_t *set)
{
    if (!cpus.count)
        return ACKLINE_OK;
    if (!cpus.numbers)
        return ackline_set_error(ACKLINE_INVALID, "cpus has a count but no numbers");
    CPU_ZERO(set);
    for (size_t i = 0; i < cpus.count; i++) {
        if (cpus.numbers[i] >= CPU_SETSIZE)
            return ackline_set_error(ACKLINE_INVALID, "cpus names CPU %u; the highest is %d",
                                     cpus.numbers[i], CPU_SETSIZE - 1);
        CPU_SET(cpus.numbers[i], set);
    }
    return ACKLINE_OK;
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first two numbers in the file. One that is missing, or is "max", reads as zero. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char line[64] = "", *rest;
    FILE *file = open_in(folder, name);

    if (file) {
        if (!fgets(line, sizeof line, file))
            *line = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static uint64_t quota_of_group(const char *folder, bool is_version_1)
{
    long long limit[3]; /* the quota, then its period */

    read_numbers(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", limit);
    if (is_version_1)
        read_numbers(folder, "cpu.cfs_period_us", limit + 1);
    return limit[0] > 0 && limit[1] > 0 ? (uint64_t)(limit[0] / limit[1]) : UINT64_MAX;
}

/* Every ancestor's quota applies too, and a container may see its own group as the topmost. */
static uint64_t quota_of_ancestry(const char *root, char *group, bool is_version_1)
{
    uint64_t quota = UINT64_MAX;
    char folder[PATH_MAX];

    for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root,
                     is_version_1 ? "/cpu" : "", group) < PATH_MAX)
            quota = akl_least(quota, quota_of_group(folder, is_version_1));
    }
    return quota;
}

uint64_t akl_cpu_quota(const char *root)
{
    FILE *groups = open_in(root, "proc/self/cgroup");
    uint64_t quota = UINT64_MAX;
    char line[PATH_MAX];

    if (!groups)
        return quota;
    /* Each line is number:controllers:group, and version 2 lists no controllers. */
    while (fgets(line, sizeof line, groups)) {
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                quota = akl_least(quota, quota_of_ancestry(root, group, *name != '\0'));
    }
    fclose(groups);
    return quota;
}
