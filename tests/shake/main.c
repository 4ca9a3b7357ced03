/* Runs the scenarios, or those named, once for each of a range of seeds. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/shake/scenarios.h"
#include "tests/shake/scheduler.h"

static void report_crash(int signal_number)
{
    shake_fail("crashed with signal %d", signal_number);
}

static int refuse_usage(void)
{
    fputs("Usage: shake [--seed FIRST] [--seeds COUNT] [--trace] [--no-fences] [SCENARIO]\n"
          "Scenarios:",
          stderr);
    for (const shake_scenario *scenario = shake_scenarios; scenario->name; scenario++)
        fprintf(stderr, " %s", scenario->name);
    fputc('\n', stderr);
    return 2;
}

static bool read_count(const char *text, uint64_t *out)
{
    char *end;
    *out = strtoull(text, &end, 10);
    return *out && !*end && *text != '-';
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"seeds", required_argument, NULL, 'n'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"no-fences", no_argument, NULL, 'f'},
                                            {0}};
    uint64_t first = 1, count = 1;

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 't')
            shake_settings.traces = true;
        else if (option == 'f')
            shake_settings.ignores_fences = true;
        else if (option == '?' || !read_count(optarg, option == 's' ? &first : &count))
            return refuse_usage();
    }
    if (argc - optind > 1)
        return refuse_usage();

    const struct sigaction on_crash = {.sa_handler = report_crash};
    sigaction(SIGSEGV, &on_crash, NULL);
    sigaction(SIGBUS, &on_crash, NULL);
    sigaction(SIGABRT, &on_crash, NULL);

    uint64_t runs = 0, steps = 0;
    for (uint64_t i = 0; i < count; i++)
        for (const shake_scenario *scenario = shake_scenarios; scenario->name; scenario++)
            if (optind == argc || strcmp(argv[optind], scenario->name) == 0) {
                steps += shake_run(scenario->name, scenario->run, first + i);
                runs++;
            }
    if (!runs)
        return refuse_usage();
    printf("%" PRIu64 " runs, %" PRIu64 " steps, and no failure\n", runs, steps);
    return 0;
}
