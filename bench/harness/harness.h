/*
 * Google Benchmark for cases written in C.
 *
 * A program adds its cases and tables, then calls bench_main, which repeats each case, interleaved
 * at random with the others, and prints the medians as Markdown. A case does its own timing.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

#define BENCH_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Two cache lines, since processors fetch them in pairs. */
#define BENCH_APART 128

/** One repetition of one case. */
typedef struct bench_run bench_run;

/** Named "job/row/subject". Its strings must outlive bench_main. */
typedef struct bench_case {
    const char *job;     /* "single" */
    const char *row;     /* "senders:4" */
    const char *subject; /* "ackline" or a peer; a row's first is compared with each other */
    void (*run)(bench_run *run, const void *setup);
    const void *setup; /* `setup_size` bytes are copied */
    size_t setup_size;
    double seconds;  /* what bench_duration_ns answers by default; 0 is 0.5 */
    int repetitions; /* 0 is 5 */
    /* Optional, and added to the name. Of cases that differ only in this, the results keep the one
     * with the highest median of the metric `best_by`. */
    const char *variant;
    const char *best_by;
} bench_case;

/** One view of a job's results: a line for each case, a column for each metric. */
typedef struct bench_table {
    const char *job;
    const char *title;
    const char *metrics[8];
    const char *compared; /* adds this metric's ratio of the row's first subject to each other */
    const char *base_row; /* adds its ratio of each line to the same subject in this row */
} bench_table;

void bench_add_case(const bench_case *added);
void bench_add_table(const bench_table *added);

/** Formatted text that lasts as long as the program. The main thread only. */
const char *bench_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Zeroed, resident memory that shares no cache line; for free(). Never NULL. */
void *bench_allocate(size_t size) __attribute__((returns_nonnull));

/** Run the cases that the options (see --help) select, and return the exit status. */
int bench_main(int argc, char **argv);

/** How long this repetition should measure. */
uint64_t bench_duration_ns(const bench_run *run);

/** True when only the totals matter, so a case of fixed size should shrink. */
bool bench_is_smoke(const bench_run *run);

/** Record a figure, from the case's own thread. Put the unit in the metric's name. */
void bench_report(bench_run *run, const char *metric, double value);

/** If the two differ, the case shows no figures and the program fails. The case's thread only. */
void bench_expect_total(bench_run *run, const char *what, uint64_t counted, uint64_t expected);

/** End the program unless a step that the case cannot do without succeeded. Any thread. */
void bench_require(bool succeeded, const char *step);
void bench_require_ok(ackline_status status, const char *step);

ACKLINE_END_DECLS

#endif
