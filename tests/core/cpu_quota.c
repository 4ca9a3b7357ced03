/* Reading a container's CPU quota, from copies of what the kernel shows. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/base/cpus.h"

static char root[] = "/tmp/ackline-cgroup-XXXXXX";

static void make_root(void)
{
    cr_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cpu_quota, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *text)
{
    char path[256];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    if (!file)
        abort();
    fputs(text, file);
    fclose(file);
}

Test(cpu_quota, there_is_none_without_control_groups_or_with_max)
{
    cr_assert_eq(akl_cpu_quota(root), UINT64_MAX);
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/cpu.max", "max 100000\n");
    cr_assert_eq(akl_cpu_quota(root), UINT64_MAX);
}

Test(cpu_quota, the_tightest_ancestor_counts_in_whole_cpus)
{
    put("proc/self/cgroup", "0::/pods/pod:1/gateway\n");
    put("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
    put("sys/fs/cgroup/pods/pod:1/cpu.max", "250000 100000\n");
    put("sys/fs/cgroup/pods/pod:1/gateway/cpu.max", "max 100000\n");
    cr_assert_eq(akl_cpu_quota(root), 2);
}

Test(cpu_quota, version_1_is_read_where_a_container_sees_its_group_as_the_top)
{
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/1f3a\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    cr_assert_eq(akl_cpu_quota(root), UINT64_MAX);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    cr_assert_eq(akl_cpu_quota(root), 0);
}
