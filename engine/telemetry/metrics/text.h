/* Writing Prometheus's text format. No number goes through a float, or through the locale. */
#ifndef ACKLINE_ENGINE_TELEMETRY_METRICS_TEXT_H
#define ACKLINE_ENGINE_TELEMETRY_METRICS_TEXT_H

#include <ackline/engine.h>

#include "families.h"

/* Grows as needed. Once it cannot, later writes do nothing, so only the last need be checked. */
typedef struct akl_text {
    const ackline_allocator *allocator;
    char *data;
    size_t size, capacity;
    bool out_of_memory;
} akl_text;

typedef struct akl_figure {
    uint64_t whole;
    uint32_t billionths;
} akl_figure;

/* Lists of them end at the first without a name. */
typedef struct akl_label {
    const char *name;
    ackline_bytes value;
} akl_label;

#define AKL_LABELS(...) ((const akl_label[]){__VA_ARGS__, {0}})

typedef struct akl_labelled_count {
    const char *label;
    uint64_t count;
} akl_labelled_count;

#define AKL_FIGURE_SIZE 32

static inline akl_figure akl_seconds(uint64_t ns)
{
    return (akl_figure){ns / 1000000000, (uint32_t)(ns % 1000000000)};
}

/* Returns the text in `out`. */
ackline_bytes akl_figure_format(akl_figure figure, char out[AKL_FIGURE_SIZE]);

void akl_text_add(akl_text *text, ackline_bytes bytes);
void akl_text_add_string(akl_text *text, const char *string);

/* One line. `suffix` is for a histogram's parts; `labels` may be NULL. */
void akl_text_add_sample(akl_text *text, akl_family family, const char *suffix,
                         const akl_label *labels, akl_figure figure);

static inline void akl_text_add_count(akl_text *text, akl_family family, const akl_label *labels,
                                      uint64_t count)
{
    akl_text_add_sample(text, family, "", labels, (akl_figure){count, 0});
}

void akl_text_release(akl_text *text);

#endif
