#include "bench/pipelines/library.h"
#include "bench/pipelines/pipeline.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define MAX_OTHER_BUILDS 8

library library_open(const char *path)
{
    library calls;
    /* Deep binding keeps its calls to its own exports from landing in the linked library. */
    void *handle = dlopen(path, path ? RTLD_NOW | RTLD_DEEPBIND : RTLD_NOW);

    bench_require(handle != NULL, "load a build of Ackline");
#define LIBRARY_FIND(name) calls.name = (__typeof__(calls.name))dlsym(handle, "ackline_" #name);
    LIBRARY_CALLS(LIBRARY_FIND)
    return calls;
}

const pipeline_kind *const *pipeline_other_builds(void)
{
    static pipeline_kind kinds[MAX_OTHER_BUILDS];
    static const pipeline_kind *list[MAX_OTHER_BUILDS + 1];
    static char *copy;

    const char *pairs = getenv("BENCH_AGAINST");
    if (copy || !pairs)
        return list;
    char *rest = copy = strdup(pairs);
    for (size_t i = 0; rest && *rest; i++) {
        char *pair = strsep(&rest, "\n");
        bench_require(i < MAX_OTHER_BUILDS && strchr(pair, '='), "read BENCH_AGAINST");
        kinds[i] = pipeline_ackline;
        kinds[i].name = strsep(&pair, "=");
        kinds[i].library = pair;
        kinds[i].is_older =
            !dlsym(dlopen(pair, RTLD_NOW | RTLD_DEEPBIND), "ackline_producer_health");
        list[i] = &kinds[i];
    }
    return list;
}
