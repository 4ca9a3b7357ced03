// What the cases measured, as Markdown for people and as TSV for gnuplot.
#ifndef BENCH_REPORT_HPP
#define BENCH_REPORT_HPP

#include "bench/harness/harness.h"

#include <map>
#include <ostream>
#include <string>
#include <vector>

namespace bench
{

struct Figure {
    double median, min, max;
};

struct Result {
    std::string job, row, subject, variant;
    std::map<std::string, Figure> figures; // by metric
};

// Prints nothing if none of the table's cases ran.
void write_markdown(std::ostream &out, const bench_table &table,
                    const std::vector<Result> &results);

// A line for each figure: job, row, subject, metric, median, min, max.
void write_tsv(std::ostream &out, const std::vector<Result> &results);

} // namespace bench

#endif
