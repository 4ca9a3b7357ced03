/*
 * Combining sample lines. This library spells each series one way only, so the text before a line's
 * last space identifies it, and labels need no parsing. Within a family, series keep the order in
 * which they first came, which keeps a histogram's buckets rising.
 */
#include "merge.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define BILLION 1000000000u

typedef struct sample {
    akl_family family;
    size_t arrival;
    const char *series;
    size_t series_size;
    akl_figure figure;
} sample;

typedef struct sample_list {
    sample *items;
    size_t count;
} sample_list;

typedef struct source {
    const ackline_bytes *texts;
    size_t count;
    bool ended;
} source;

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

/* AKL_FAMILY_COUNT if it is unknown. */
static akl_family family_of(const char *series, size_t series_size)
{
    const char *brace = memchr(series, '{', series_size);
    size_t size = brace ? (size_t)(brace - series) : series_size;

    akl_family family = 0;
    for (; family < AKL_FAMILY_COUNT; family++) {
        size_t stem = strlen(akl_families[family].name);
        if (stem > size || memcmp(series, akl_families[family].name, stem) != 0)
            continue;
        const char *suffix = series + stem;
        if (akl_families[family].kind != AKL_METRIC_HISTOGRAM
                ? stem == size
                : is_word(suffix, size - stem, "_bucket") || is_word(suffix, size - stem, "_sum") ||
                      is_word(suffix, size - stem, "_count"))
            break;
    }
    return family;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Digits, then up to nine more after a point, then the newline that the caller has found. */
static bool parse_figure(const char *at, akl_figure *figure)
{
    *figure = (akl_figure){0};
    if (!is_digit(*at))
        return false;
    for (; is_digit(*at); at++) {
        if (__builtin_mul_overflow(figure->whole, 10, &figure->whole) ||
            __builtin_add_overflow(figure->whole, *at - '0', &figure->whole))
            return false;
    }
    if (*at == '.') {
        at++;
        for (uint32_t place = BILLION / 10; place && is_digit(*at); place /= 10)
            figure->billionths += place * (uint32_t)(*at++ - '0');
    }
    return *at == '\n';
}

static bool is_gauge(akl_family family)
{
    akl_metric_kind kind = akl_families[family].kind;
    return kind != AKL_METRIC_COUNTER && kind != AKL_METRIC_HISTOGRAM;
}

static bool read_line(sample_list *list, const char *line, size_t size, bool ended)
{
    if (!size || *line == '#')
        return true;
    const char *space = memrchr(line, ' ', size);
    if (!space)
        return false;

    sample found = {.arrival = list->count, .series = line, .series_size = (size_t)(space - line)};
    found.family = family_of(line, found.series_size);
    if (found.family == AKL_FAMILY_COUNT)
        return true;
    if (!parse_figure(space + 1, &found.figure))
        return false;
    if (!ended || !is_gauge(found.family))
        list->items[list->count++] = found;
    return true;
}

static ackline_status read_text(sample_list *list, ackline_bytes text, bool ended)
{
    for (size_t at = 0, number = 1; at < text.size; number++) {
        const char *line = (const char *)text.data + at;
        const char *end = memchr(line, '\n', text.size - at);
        if (!end || !read_line(list, line, (size_t)(end - line), ended))
            return ackline_set_error(ACKLINE_INVALID, "line %zu of a metrics text is %s", number,
                                     end ? "not a sample" : "cut short");
        at += (size_t)(end - line) + 1;
    }
    return ACKLINE_OK;
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int compare_series(const sample *a, const sample *b)
{
    int order = compare_sizes(a->series_size, b->series_size);
    return order ? order : memcmp(a->series, b->series, a->series_size);
}

static int by_family_then_arrival(const void *left, const void *right)
{
    const sample *a = left, *b = right;
    int order = compare_sizes(a->family, b->family);
    return order ? order : compare_sizes(a->arrival, b->arrival);
}

static int by_series_then_arrival(const void *left, const void *right)
{
    int order = compare_series(left, right);
    return order ? order : by_family_then_arrival(left, right);
}

static akl_figure combined(akl_family family, akl_figure a, akl_figure b)
{
    const bool is_greater =
        a.whole > b.whole || (a.whole == b.whole && a.billionths > b.billionths);

    if (akl_families[family].kind == AKL_METRIC_GAUGE_MAX)
        return is_greater ? a : b;
    if (akl_families[family].kind == AKL_METRIC_GAUGE_MIN)
        return is_greater ? b : a;
    uint32_t billionths = a.billionths + b.billionths;
    return (akl_figure){a.whole + b.whole + billionths / BILLION, billionths % BILLION};
}

static void combine_repeats(sample_list *list)
{
    qsort(list->items, list->count, sizeof(sample), by_series_then_arrival);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const sample *next = &list->items[i];
        sample *last = kept ? &list->items[kept - 1] : NULL;
        if (last && compare_series(last, next) == 0)
            last->figure = combined(last->family, last->figure, next->figure);
        else
            list->items[kept++] = *next;
    }
    list->count = kept;
    qsort(list->items, list->count, sizeof(sample), by_family_then_arrival);
}

static void write_heading(akl_text *text, akl_family family)
{
    const akl_family_facts *facts = &akl_families[family];
    const char *type = is_gauge(family)                      ? "gauge"
                       : facts->kind == AKL_METRIC_HISTOGRAM ? "histogram"
                                                             : "counter";
    const char *parts[] = {"# HELP ",   facts->name, " ",  facts->help, "\n# TYPE ",
                           facts->name, " ",         type, "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        akl_text_add_string(text, parts[i]);
}

static ackline_status out_of_memory(void)
{
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the metrics");
}

static ackline_status deliver(const ackline_allocator *allocator, const sample_list *list,
                              ackline_metrics_sink *sink, void *user)
{
    akl_text text = {.allocator = allocator};
    for (size_t i = 0; i < list->count; i++) {
        const sample *next = &list->items[i];
        char digits[AKL_FIGURE_SIZE];
        if (i == 0 || next->family != next[-1].family)
            write_heading(&text, next->family);
        akl_text_add(&text, (ackline_bytes){next->series, next->series_size});
        akl_text_add_string(&text, " ");
        akl_text_add(&text, akl_figure_format(next->figure, digits));
        akl_text_add_string(&text, "\n");
    }

    ackline_bytes whole = {text.data ? text.data : "", text.size};
    ackline_status status = text.out_of_memory ? out_of_memory() : sink(whole, user);
    akl_text_release(&text);
    return status;
}

static ackline_status count_lines(const source *from, size_t *lines)
{
    for (size_t i = 0; i < from->count; i++) {
        if (!from->texts || (from->texts[i].size && !from->texts[i].data))
            return ackline_set_error(ACKLINE_INVALID, "a metrics text is NULL");
        for (size_t at = 0; at < from->texts[i].size; at++)
            *lines += ((const char *)from->texts[i].data)[at] == '\n';
    }
    return ACKLINE_OK;
}

static ackline_status merge(const ackline_allocator *allocator, const source *sources,
                            size_t source_count, ackline_metrics_sink *sink, void *user)
{
    ackline_status status = ACKLINE_OK;
    size_t lines = 1; /* so that the allocation is never empty */
    for (size_t i = 0; i < source_count && status == ACKLINE_OK; i++)
        status = count_lines(&sources[i], &lines);
    if (status != ACKLINE_OK)
        return status;

    sample_list list = {
        .items = allocator->allocate(lines * sizeof(sample), _Alignof(sample), allocator->user)};
    if (!list.items)
        return out_of_memory();
    for (const source *from = sources; from < sources + source_count; from++) {
        for (size_t i = 0; i < from->count && status == ACKLINE_OK; i++)
            status = read_text(&list, from->texts[i], from->ended);
    }
    if (status == ACKLINE_OK) {
        combine_repeats(&list);
        status = deliver(allocator, &list, sink, user);
    }
    allocator->release(list.items, allocator->user);
    return status;
}

ackline_status akl_metrics_expose(const akl_text *lines, ackline_metrics_sink *sink, void *user)
{
    if (lines->out_of_memory)
        return out_of_memory();
    const ackline_bytes text = {lines->data, lines->size};
    return merge(lines->allocator, &(source){&text, 1, false}, 1, sink, user);
}

static void *allocate_plainly(size_t size, size_t alignment, void *user)
{
    (void)alignment;
    (void)user;
    return malloc(size);
}

static void release_plainly(void *memory, void *user)
{
    (void)user;
    free(memory);
}

ackline_status ackline_metrics_merge(const ackline_bytes *running, size_t running_count,
                                     const ackline_bytes *ended, size_t ended_count,
                                     ackline_metrics_sink *sink, void *user)
{
    static const ackline_allocator plain = {allocate_plainly, release_plainly, NULL};
    if (!sink)
        return ackline_set_error(ACKLINE_INVALID, "the metrics need a sink");
    const source sources[] = {{running, running_count, false}, {ended, ended_count, true}};
    return merge(&plain, sources, 2, sink, user);
}
