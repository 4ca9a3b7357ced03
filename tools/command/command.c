#include "command/command.h"

#include "command/console.h"

#include <stdio.h>
#include <string.h>

int akl_exit_status(ackline_status status)
{
    if (akl_succeeded(status))
        return AKL_EXIT_OK;
    return status == ACKLINE_STORE || status == ACKLINE_NO_MEMORY ? AKL_EXIT_FAILED
                                                                  : AKL_EXIT_USAGE;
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
