/* Usage: loader LIBRARY. Twice over: load it, run any plugin_main, unload it, and fork. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool load_and_run(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return false;
    }
    int (*plugin_main)(void) = (int (*)(void))dlsym(library, "plugin_main");
    const bool succeeded = !plugin_main || plugin_main() == 0;
    return dlclose(library) == 0 && succeeded;
}

/* It would crash if a fork handler had been left in unloaded code. */
static bool fork_works(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (int round = 0; round < 2; round++)
        if (!load_and_run(argv[1]) || !fork_works())
            return 1;
    return 0;
}
