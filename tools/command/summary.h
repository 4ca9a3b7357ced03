/* Counts of outcomes and their latencies, and the report made from them. Not thread-safe. */
#ifndef AKL_COMMAND_SUMMARY_H
#define AKL_COMMAND_SUMMARY_H

#include "command/histogram.h"

#include <ackline/producer.h>
#include <jansson.h>
#include <stdio.h>

/** Zero is empty. */
typedef struct akl_summary {
    uint64_t acked, failed, unknown;
    akl_histogram latency_ns;
} akl_summary;

void akl_summary_count(akl_summary *summary, ackline_outcome outcome);
uint64_t akl_summary_total(const akl_summary *summary);

/** Redraw the progress line. */
void akl_summary_show_progress(const akl_summary *summary);

/** Print the counts, the rate and any latencies. */
void akl_summary_print(const akl_summary *summary, uint64_t elapsed_ns, FILE *to);

/** One line, if there are any. */
void akl_print_percentiles(const char *label, const akl_histogram *ns, FILE *to);

typedef struct akl_duration_text {
    char text[24];
} akl_duration_text;

/** In a fitting unit. */
akl_duration_text akl_duration(uint64_t ns);

/** An object, or null if there are none. */
json_t *akl_percentiles_json(const akl_histogram *ns);

/** The summary's figures as an object. */
json_t *akl_summary_json(const akl_summary *summary, uint64_t elapsed_ns);

/** Print the producer's topics that tripped, if any did. */
void akl_summary_print_trips(ackline_producer *producer, FILE *to);

#endif
