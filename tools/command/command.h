/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#ifndef AKL_COMMAND_COMMAND_H
#define AKL_COMMAND_COMMAND_H

#include <ackline/base.h>

enum {
    AKL_EXIT_OK = 0,
    AKL_EXIT_FAILED = 1, /* the work was tried, and not all of it succeeded */
    AKL_EXIT_USAGE = 2,  /* bad usage or input */
};

/** The exit status for a call's result. USAGE is only for what a restart cannot mend. */
int akl_exit_status_of(ackline_status status);

/** The same, and a failure's cause is said. */
int akl_exit_status(ackline_status status);

/** For a system call on a path or address that the user gave: NO_MEMORY, or else INVALID. */
ackline_status akl_status_of_errno(int error);

/** A list is an array that ends with a NULL name. */
typedef struct akl_command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} akl_command;

/** Run the one that argv[1] names, or answer --help. `prefix` is what the user typed before it. */
int akl_command_dispatch(const char *prefix, const char *about, const akl_command *list, int argc,
                         char **argv);

int akl_command_send(int argc, char **argv);
int akl_command_relay(int argc, char **argv);
int akl_command_outbox(int argc, char **argv);
int akl_command_stress(int argc, char **argv);
int akl_command_bench(int argc, char **argv);

#endif
