#include "fixture.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void fixture_run(const char *const *arguments)
{
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ);
    cr_assert_eq(error, 0, "cannot run %s", arguments[0]);
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0, "%s failed", arguments[0]);
}
