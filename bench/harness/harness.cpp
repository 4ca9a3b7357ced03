#include "bench/harness/harness.h"
#include "bench/harness/report.hpp"

#include <benchmark/benchmark.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>

struct bench_run {
    benchmark::State &state;
    const std::string &name;
    double seconds;
    bool smoke;
    bool failed;
};

namespace
{

constexpr double default_seconds = 0.5;
constexpr double smoke_seconds = 0.02;
constexpr int default_repetitions = 5;

constexpr const char *usage = R"(Options:
  --filter REGEX   run only the cases whose job/row/subject matches
  --seconds S      measure each repetition for this long
  --repetitions N  repeat each case this often
  --smoke          run each case once, briefly, to check its totals
  --tsv FILE       also write the figures here
  --list           name the cases
)";

struct Options {
    std::string filter = ".";
    std::string tsv;
    double seconds = 0;
    int repetitions = 0;
    bool smoke = false;
    bool list = false;
};

struct Case {
    bench_case given;
    std::string name;
    std::vector<char> setup;
    bench::Result result;
    bool failed;
};

std::deque<Case> cases;
std::vector<bench_table> tables;

[[noreturn]] void refuse(const std::string &problem)
{
    std::cerr << problem << '\n' << usage;
    std::exit(2);
}

double number_between(const char *option, const char *text, double low, double high)
{
    char *end = nullptr;
    const double value = std::strtod(text, &end);
    if (*end != '\0' || !(value >= low && value <= high))
        refuse(bench_text("%s takes a number from %g to %g", option, low, high));
    return value;
}

Options parse_options(int argc, char **argv)
{
    static const option known[] = {
        {"filter", required_argument, nullptr, 'f'},
        {"seconds", required_argument, nullptr, 's'},
        {"repetitions", required_argument, nullptr, 'r'},
        {"tsv", required_argument, nullptr, 't'},
        {"smoke", no_argument, nullptr, 'k'},
        {"list", no_argument, nullptr, 'l'},
        {"help", no_argument, nullptr, 'h'},
        {},
    };
    Options options;
    for (int letter = 0; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
        switch (letter) {
        case 'f':
            options.filter = optarg;
            break;
        case 's':
            options.seconds = number_between("--seconds", optarg, 0.001, 3600);
            break;
        case 'r':
            options.repetitions =
                static_cast<int>(number_between("--repetitions", optarg, 1, 1000));
            break;
        case 't':
            options.tsv = optarg;
            break;
        case 'k':
            options.smoke = true;
            options.seconds = smoke_seconds;
            options.repetitions = 1;
            break;
        case 'l':
            options.list = true;
            break;
        case 'h':
            std::cout << usage;
            std::exit(0);
        default:
            refuse("");
        }
    }
    if (optind < argc)
        refuse(std::string("unexpected argument: ") + argv[optind]);
    return options;
}

template <class Number> Number first_set(Number option, Number own, Number fallback)
{
    if (option > 0)
        return option;
    return own > 0 ? own : fallback;
}

void run_once(benchmark::State &state, Case &running, const Options &options)
{
    if (isatty(STDERR_FILENO) != 0)
        std::cerr << running.name << "\033[K\r";
    const double seconds = first_set(options.seconds, running.given.seconds, default_seconds);
    bench_run run{state, running.name, seconds, options.smoke, false};
    while (state.KeepRunning())
        running.given.run(&run, running.setup.data());
    running.failed |= run.failed;
}

double smallest(const std::vector<double> &values)
{
    return *std::min_element(values.begin(), values.end());
}

double largest(const std::vector<double> &values)
{
    return *std::max_element(values.begin(), values.end());
}

void register_case(Case &added, const Options &options)
{
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library's registry owns it.
    benchmark::RegisterBenchmark(added.name.c_str(),
                                 [&](benchmark::State &state) { run_once(state, added, options); })
        ->Iterations(1)
        ->Repetitions(first_set(options.repetitions, added.given.repetitions, default_repetitions))
        ->ComputeStatistics("min", smallest)
        ->ComputeStatistics("max", largest);
}

// Keeps each case's aggregates, or its only repetition, for the tables.
class Collector : public benchmark::BenchmarkReporter
{
    bool ReportContext(const Context & /*context*/) override
    {
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override
    {
        for (const Run &run : runs)
            for (Case &each : cases)
                if (each.name == run.run_name.function_name && !each.failed)
                    keep(run, each.result);
    }

    static void keep(const Run &run, bench::Result &result)
    {
        for (const auto &[metric, counter] : run.counters) {
            bench::Figure &figure = result.figures[metric];
            if (run.run_type == Run::RT_Iteration)
                figure = {counter.value, counter.value, counter.value};
            else if (run.aggregate_name == "median")
                figure.median = counter.value;
            else if (run.aggregate_name == "min")
                figure.min = counter.value;
            else if (run.aggregate_name == "max")
                figure.max = counter.value;
        }
    }
};

size_t run_cases(char *program, const Options &options)
{
    // The library appends "/iterations:1/..." to each name, so a final "$" has to allow for it.
    std::string filter = options.filter;
    if (!filter.empty() && filter.back() == '$')
        filter.replace(filter.size() - 1, 1, "/iterations:");

    std::string interleave = "--benchmark_enable_random_interleaving=true";
    std::vector<char *> arguments = {program, interleave.data(), nullptr};
    int count = 2;
    benchmark::Initialize(&count, arguments.data());
    for (Case &each : cases)
        register_case(each, options);
    Collector collector;
    const size_t matched = benchmark::RunSpecifiedBenchmarks(&collector, filter);
    benchmark::Shutdown();
    if (isatty(STDERR_FILENO) != 0)
        std::cerr << "\033[K";
    return matched;
}

double score(const bench::Result &result, const char *metric)
{
    const auto found = result.figures.find(metric);
    return found == result.figures.end() ? -1 : found->second.median;
}

std::vector<bench::Result> best_variants()
{
    std::vector<bench::Result> results;
    for (const Case &each : cases) {
        const bench::Result &next = each.result;
        const auto rival = std::find_if(results.begin(), results.end(), [&](const auto &kept) {
            return kept.job == next.job && kept.row == next.row && kept.subject == next.subject;
        });
        if (rival == results.end() || each.given.best_by == nullptr)
            results.push_back(next);
        else if (score(next, each.given.best_by) > score(*rival, each.given.best_by))
            *rival = next;
    }
    return results;
}

void write_results(const Options &options)
{
    const std::vector<bench::Result> results = best_variants();
    for (const bench_table &table : tables)
        bench::write_markdown(std::cout, table, results);
    std::cout.flush();
    if (options.tsv.empty())
        return;
    std::ofstream file(options.tsv);
    bench::write_tsv(file, results);
    bench_require(file.flush().good(), bench_text("write %s", options.tsv.c_str()));
}

} // namespace

void bench_add_case(const bench_case *added)
{
    const char *setup = static_cast<const char *>(added->setup);
    const std::string variant = added->variant == nullptr ? "" : added->variant;
    const std::string name = bench_text("%s/%s/%s", added->job, added->row, added->subject);
    cases.push_back({*added,
                     variant.empty() ? name : name + "/" + variant,
                     {setup, setup + added->setup_size},
                     {added->job, added->row, added->subject, variant, {}},
                     false});
}

void bench_add_table(const bench_table *added)
{
    tables.push_back(*added);
}

const char *bench_text(const char *format, ...)
{
    static std::deque<std::string> kept;
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    bench_require(length >= 0, "format a name");
    kept.emplace_back(text);
    std::free(text);
    return kept.back().c_str();
}

void *bench_allocate(size_t size)
{
    const size_t rounded = (size / BENCH_APART + 1) * BENCH_APART;
    void *memory = std::aligned_alloc(BENCH_APART, rounded);
    bench_require(memory != nullptr, "allocate memory");
    return std::memset(memory, 0, rounded);
}

int bench_main(int argc, char **argv)
{
    const Options options = parse_options(argc, argv);
    if (options.list) {
        for (const Case &each : cases)
            std::cout << each.name << '\n';
        return 0;
    }
    if (run_cases(argv[0], options) == 0)
        return 2;
    write_results(options);
    const auto failed = [](const Case &each) { return each.failed; };
    return std::any_of(cases.begin(), cases.end(), failed) ? 1 : 0;
}

uint64_t bench_duration_ns(const bench_run *run)
{
    return static_cast<uint64_t>(run->seconds * 1e9);
}

bool bench_is_smoke(const bench_run *run)
{
    return run->smoke;
}

void bench_report(bench_run *run, const char *metric, double value)
{
    run->state.counters[metric] = value;
}

void bench_expect_total(bench_run *run, const char *what, uint64_t counted, uint64_t expected)
{
    if (counted == expected)
        return;
    std::cerr << run->name << ": " << what << ": counted " << counted << ", expected " << expected
              << '\n';
    run->failed = true;
}

void bench_require(bool succeeded, const char *step)
{
    if (succeeded)
        return;
    std::cerr << "could not " << step << '\n';
    std::_Exit(1); // other threads are still using what exit would destroy
}

void bench_require_ok(ackline_status status, const char *step)
{
    if (status != ACKLINE_OK)
        std::cerr << ackline_status_text(status) << ": " << ackline_last_error() << '\n';
    bench_require(status == ACKLINE_OK, step);
}
