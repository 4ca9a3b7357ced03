#include "command/command.h"

#include "command/console.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int akl_exit_status_of(ackline_status status)
{
    if (status == ACKLINE_OK)
        return AKL_EXIT_OK;
    return status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE ? AKL_EXIT_USAGE
                                                                    : AKL_EXIT_FAILED;
}

int akl_exit_status(ackline_status status)
{
    akl_succeeded(status);
    return akl_exit_status_of(status);
}

ackline_status akl_status_of_errno(int error)
{
    return error == ENOMEM || error == ENOBUFS || error == EMFILE || error == ENFILE
               ? ACKLINE_NO_MEMORY
               : ACKLINE_INVALID;
}

static void print_help(FILE *to, const char *prefix, const char *about, const akl_command *list)
{
    fprintf(to, "Usage: %s COMMAND [OPTION...]\n\n%s\n\nCommands:\n", prefix, about);
    for (; list->name; list++)
        fprintf(to, "  %-9s %s\n", list->name, list->help);
    fprintf(to, "\n'%s COMMAND --help' lists a command's options.\n", prefix);
}

int akl_command_dispatch(const char *prefix, const char *about, const akl_command *list, int argc,
                         char **argv)
{
    if (argc < 2) {
        print_help(stderr, prefix, about, list);
        return AKL_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout, prefix, about, list);
        return AKL_EXIT_OK;
    }
    for (; list->name; list++)
        if (strcmp(argv[1], list->name) == 0)
            return list->run(argc - 1, argv + 1);
    akl_say("unknown command \"%.*s\"; see '%s --help'", akl_name_length(argv[1]), argv[1], prefix);
    return AKL_EXIT_USAGE;
}
