/*
 * Criterion runs each test by executing its own program again, which a kernel can do for a foreign
 * program only if the whole machine is set up for it. Linked in, this goes through the emulator.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_ARGUMENTS 64

int execve(const char *path, char *const argv[], char *const envp[])
{
    const char *emulated[MAX_ARGUMENTS] = {getenv("AKL_EMULATOR"), "-0", argv[0], path};

    for (int i = 1; argv[i]; i++) {
        if (i + 4 == MAX_ARGUMENTS)
            abort();
        emulated[i + 3] = argv[i];
    }
    return (int)syscall(SYS_execve, emulated[0], emulated, envp);
}
