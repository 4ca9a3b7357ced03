#include "bench/harness/report.hpp"

#include <algorithm>
#include <cmath>

namespace bench
{
namespace
{

using Cells = std::vector<std::string>;

// Three significant digits, but no exponent and no digit lost before the point.
std::string number(double value)
{
    if (value == std::floor(value))
        return bench_text("%.0f", value);
    const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::fabs(value))));
    return bench_text("%.*f", std::max(decimals, 0), value);
}

const Figure *figure_of(const Result *result, const char *metric)
{
    if (result == nullptr)
        return nullptr;
    const auto found = result->figures.find(metric);
    return found == result->figures.end() ? nullptr : &found->second;
}

std::string spread(const Figure *figure)
{
    if (figure == nullptr)
        return "";
    if (figure->min == figure->max)
        return number(figure->median);
    return number(figure->median) + " (" + number(figure->min) + "–" + number(figure->max) + ")";
}

std::string ratio(const Result *above, const Result *below, const char *metric)
{
    const Figure *dividend = figure_of(above, metric);
    const Figure *divisor = figure_of(below, metric);
    if (above == below || dividend == nullptr || divisor == nullptr || divisor->median == 0)
        return "";
    return number(dividend->median / divisor->median) + "×";
}

// An empty subject finds the row's first.
const Result *find(const std::vector<Result> &results, const std::string &job,
                   const std::string &row, const std::string &subject)
{
    const auto found = std::find_if(results.begin(), results.end(), [&](const Result &result) {
        return result.job == job && result.row == row &&
               (subject.empty() || result.subject == subject);
    });
    return found == results.end() ? nullptr : &*found;
}

// The heading and then each line's cell; a column with nothing in it is left out.
template <class Cell>
void add_column(std::vector<Cells> &grid, const std::vector<const Result *> &lines,
                const std::string &heading, Cell cell_of)
{
    Cells cells(lines.size());
    std::transform(lines.begin(), lines.end(), cells.begin(), cell_of);
    if (cells == Cells(lines.size()))
        return;
    cells.insert(cells.begin(), {heading, "---"});
    for (size_t i = 0; i < cells.size(); i++)
        grid[i].push_back(cells[i]);
}

void add_ratios(std::vector<Cells> &grid, const std::vector<const Result *> &lines,
                const bench_table &table, const std::vector<Result> &results)
{
    const std::string metric = table.compared;
    const std::string &first = find(results, table.job, lines[0]->row, "")->subject;
    add_column(grid, lines, metric + ": " + first + " ÷ this", [&](const Result *line) {
        return ratio(find(results, table.job, line->row, ""), line, table.compared);
    });
    if (table.base_row == nullptr)
        return;
    add_column(grid, lines, metric + ": this ÷ " + table.base_row, [&](const Result *line) {
        return ratio(line, find(results, table.job, table.base_row, line->subject), table.compared);
    });
}

} // namespace

void write_markdown(std::ostream &out, const bench_table &table, const std::vector<Result> &results)
{
    std::vector<const Result *> lines;
    for (const Result &result : results)
        if (result.job == table.job && !result.figures.empty())
            lines.push_back(&result);
    if (lines.empty())
        return;

    std::vector<Cells> grid(lines.size() + 2);
    add_column(grid, lines, "Case", [](const Result *line) { return line->row; });
    add_column(grid, lines, "Subject", [](const Result *line) { return line->subject; });
    add_column(grid, lines, "Best variant", [](const Result *line) { return line->variant; });
    for (const char *metric : table.metrics)
        if (metric != nullptr)
            add_column(grid, lines, metric,
                       [&](const Result *line) { return spread(figure_of(line, metric)); });
    if (table.compared != nullptr)
        add_ratios(grid, lines, table, results);

    out << "### " << table.title << "\n\n";
    for (const Cells &cells : grid) {
        for (const std::string &cell : cells)
            out << "| " << cell << ' ';
        out << "|\n";
    }
    out << '\n';
}

void write_tsv(std::ostream &out, const std::vector<Result> &results)
{
    for (const Result &result : results)
        for (const auto &[metric, figure] : result.figures)
            out << result.job << '\t' << result.row << '\t' << result.subject << '\t' << metric
                << '\t' << figure.median << '\t' << figure.min << '\t' << figure.max << '\n';
}

} // namespace bench
