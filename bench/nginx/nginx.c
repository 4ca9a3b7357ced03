/* The nginx module against the same locations without it. Run it under with-nginx. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/harness/harness.h"

#define RATE "2xx/s"
#define TAIL "p99 µs"

/* In the order that post.lua prints them. */
enum {
    ANSWERS,
    FAULTS,
    DURATION_US,
    P99_US,
    TOTAL_COUNT
};

static void read_totals(FILE *output, uint64_t totals[TOTAL_COUNT])
{
    static const char mark[] = "totals ";
    char line[256];

    while (fgets(line, sizeof line, output)) {
        if (strncmp(line, mark, strlen(mark)) != 0)
            continue;
        char *next = line + strlen(mark);
        for (size_t i = 0; i < TOTAL_COUNT; i++)
            totals[i] = strtoull(next, &next, 10);
    }
}

static void run_wrk(bench_run *run, const void *location)
{
    const uint64_t whole_seconds = (bench_duration_ns(run) + 999999999) / 1000000000;
    uint64_t totals[TOTAL_COUNT] = {0};
    char command[256];

    snprintf(command, sizeof command,
             "wrk -t1 -c64 -d%jus -s \"$BENCH_NGINX_SCRIPT\" \"$BENCH_NGINX_URL/%s\"",
             (uintmax_t)whole_seconds, (const char *)location);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c): the command is fixed text */
    if (output)
        read_totals(output, totals);
    bench_require(output && pclose(output) == 0 && totals[ANSWERS], "running wrk");

    bench_expect_total(run, "errors and answers other than 2xx", totals[FAULTS], 0);
    bench_report(run, RATE, 1e6 * (double)totals[ANSWERS] / (double)totals[DURATION_US]);
    bench_report(run, TAIL, (double)totals[P99_US]);
}

/* Each row is a location in with-nginx. The first is the one that the others are compared with. */
static const struct {
    const char *job, *title, *rows[4];
} jobs[] = {
    {"post",
     "One nginx worker, 64 connections, 256-byte bodies",
     {"read-body", "accepted", "confirmed", "logged"}},
    {"proxy", "The same, with ackline_log beside proxy_pass", {"proxy", "proxy-logged"}},
    {"lua", "The same, with a handler in Lua", {"lua-nothing", "lua-confirmed"}},
};

int main(int argc, char **argv)
{
    bench_require(getenv("BENCH_NGINX_URL"), "finding nginx; use bench/run nginx");
    for (size_t i = 0; i < BENCH_COUNT(jobs); i++) {
        const char *const *rows = jobs[i].rows;
        for (size_t n = 0; n < BENCH_COUNT(jobs[i].rows) && rows[n]; n++)
            bench_add_case(&(bench_case){.job = jobs[i].job,
                                         .row = rows[n],
                                         .subject = "nginx",
                                         .run = run_wrk,
                                         .setup = rows[n],
                                         .setup_size = strlen(rows[n]) + 1,
                                         .seconds = 2,
                                         .repetitions = 7});
        bench_add_table(&(bench_table){.job = jobs[i].job,
                                       .title = jobs[i].title,
                                       .metrics = {RATE, TAIL},
                                       .compared = RATE,
                                       .base_row = rows[0]});
    }
    return bench_main(argc, argv);
}
