/* A subcommand's options as one table, which drives both getopt_long and --help. */
#ifndef AKL_COMMAND_OPTIONS_H
#define AKL_COMMAND_OPTIONS_H

#include <ackline/base.h>

/** Exactly one of the destinations, `flag` to `call`, is set. A list ends with a NULL name. */
typedef struct akl_option {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    uint64_t *whole;
    double *real;
    ackline_status (*call)(char *value, void *user); /* for each occurrence */
    void *user;
    double least, most; /* of `whole` or `real` */
    bool is_single;     /* a repeat is refused: it would silently drop what the first named */
    char letter;        /* its short form, if any */
} akl_option;

typedef struct akl_syntax {
    const char *command;  /* "ackline send" */
    const char *operands; /* "[FILE...]", or NULL if it takes none */
    const char *about;
    const akl_option *options;
} akl_syntax;

/** What is left of the arguments. */
typedef struct akl_operands {
    char **words;
    size_t count;
} akl_operands;

/**
 * Returns true if the command should run. Otherwise help or an error has been printed, and
 * `*exit_status` is set. `operands` may be NULL if the syntax has none.
 */
bool akl_options_parse(const akl_syntax *syntax, int argc, char **argv, akl_operands *operands,
                       int *exit_status);

#endif
