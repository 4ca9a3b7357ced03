#include "command/options.h"

#include "command/command.h"
#include "command/console.h"
#include "engine/url/number.h"

#include <ackline/extension.h>
#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define MAX_OPTIONS 32
#define FIRST_LONG_CODE 256

static void print_option(const akl_option *option)
{
    char forms[64];
    char letter[] = {'-', option->letter, ',', '\0'};
    snprintf(forms, sizeof forms, "%3s --%s %s", option->letter ? letter : "", option->name,
             option->value_name ? option->value_name : "");
    printf("  %-33s %s\n", forms, option->help);
}

static void print_help(const akl_syntax *syntax)
{
    printf("Usage: %s [OPTION...]%s%s\n\n%s\n\nOptions:\n", syntax->command,
           syntax->operands ? " " : "", syntax->operands ? syntax->operands : "", syntax->about);
    for (const akl_option *option = syntax->options; option->name; option++)
        print_option(option);
    print_option(&(akl_option){"help", .letter = 'h', .help = "print this help"});
}

static int code_of(const akl_option *list, const akl_option *option)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - list);
}

static const akl_option *find(const akl_option *list, int code)
{
    for (const akl_option *option = list; option->name; option++)
        if (code_of(list, option) == code)
            return option;
    return NULL;
}

static ackline_status store(const akl_option *option, char *value, bool *was_given)
{
    char what[64];
    snprintf(what, sizeof what, "--%s", option->name);
    if (option->is_single && *was_given)
        return ackline_set_error(ACKLINE_INVALID, "%s may be given only once", what);
    *was_given = true;
    if (option->whole)
        return akl_parse_whole(what, value, (uint64_t)option->least, (uint64_t)option->most,
                               option->whole);
    if (option->real)
        return akl_parse_real(what, value, option->least, option->most, option->real);
    if (option->call)
        return option->call(value, option->user);
    if (option->text)
        *option->text = value;
    else
        *option->flag = true;
    return ACKLINE_OK;
}

/* getopt_long takes any unique prefix, so `--to` could mean `--topics`. */
static bool is_abbreviated(const char *word, const char *name)
{
    return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") != strlen(name);
}

static void say_unknown(const akl_syntax *syntax, const char *word)
{
    akl_say("unknown option %.*s; see '%s --help'", akl_name_length(word), word, syntax->command);
}

/* getopt's own message would repeat the value, which may be a password. */
static void explain_refusal(const akl_syntax *syntax, const char *word)
{
    const akl_option *option = find(syntax->options, optopt);
    if (option && !is_abbreviated(word, option->name))
        akl_say("--%s %s", option->name, option->value_name ? "needs a value" : "takes no value");
    else if (optopt && !option)
        say_unknown(syntax, (const char[]){'-', (char)optopt, '\0'});
    else
        say_unknown(syntax, word);
}

static void describe_to_getopt(const akl_option *list, struct option *names, char *letters)
{
    *names++ = (struct option){"help", no_argument, NULL, 'h'};
    *letters++ = 'h';
    for (const akl_option *option = list; option->name; option++) {
        assert(option - list < MAX_OPTIONS);
        *names++ =
            (struct option){option->name, option->value_name != NULL, NULL, code_of(list, option)};
        if (option->letter)
            *letters++ = option->letter;
        if (option->letter && option->value_name)
            *letters++ = ':';
    }
}

bool akl_options_parse(const akl_syntax *syntax, int argc, char **argv, akl_operands *operands,
                       int *exit_status)
{
    struct option names[MAX_OPTIONS + 2] = {0};
    char letters[2 * MAX_OPTIONS + 2] = {0};
    describe_to_getopt(syntax->options, names, letters);

    *exit_status = AKL_EXIT_USAGE;
    opterr = 0;
    bool was_given[MAX_OPTIONS] = {0};
    for (int code, named = -1; (code = getopt_long(argc, argv, letters, names, &named)) != -1;
         named = -1) {
        if (named >= 0) {
            const char *word = argv[optarg == argv[optind - 1] ? optind - 2 : optind - 1];
            if (is_abbreviated(word, names[named].name)) {
                say_unknown(syntax, word);
                return false;
            }
        }
        if (code == 'h') {
            print_help(syntax);
            *exit_status = AKL_EXIT_OK;
            return false;
        }
        const akl_option *option = find(syntax->options, code);
        if (!option) {
            explain_refusal(syntax, argv[optind - 1]);
            return false;
        }
        if (!akl_succeeded(store(option, optarg, &was_given[option - syntax->options])))
            return false;
    }
    if (syntax->operands) {
        *operands = (akl_operands){argv + optind, (size_t)(argc - optind)};
    } else if (optind < argc) {
        akl_say("unexpected argument \"%.*s\"; see '%s --help'", akl_name_length(argv[optind]),
                argv[optind], syntax->command);
        return false;
    }
    return true;
}
