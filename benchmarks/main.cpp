// Measures duraq beside its peers. docs/benchmarks.md describes the workloads and the method.

#include "contenders/contender.hpp"
#include "harness/flags.hpp"
#include "harness/synthetic_readings.hpp"
#include "harness/values_file.hpp"
#include "harness/workloads.hpp"
#include "report/chart.hpp"
#include "report/json.hpp"

#include <duraq/benchmark/detail/runner.hpp>
#include <duraq/benchmark/detail/table.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include <fmt/format.h>

namespace bench {
namespace {

namespace fs = std::filesystem;

void make_directory(const std::string& path) {
    std::error_code failure;
    fs::create_directories(path, failure);
    if (failure) throw std::system_error{failure, fmt::format("cannot create the directory '{}'", path)};
}

template <class Named>
std::string names_of(const std::vector<Named>& all) {
    std::string names;
    for (const Named& one : all) names.append(names.empty() ? "" : ", ").append(one.name);
    return names;
}

template <class Named, std::predicate<const Named&, const std::string&> Answers>
std::vector<Named> select(const std::vector<Named>& all, const std::vector<std::string>& names, std::string_view kind,
                          const Answers& answers) {
    std::vector<Named> chosen;
    for (const std::string& name : names) {
        if (std::ranges::none_of(all, [&](const Named& one) { return answers(one, name); }))
            throw usage_error{fmt::format("there is no {} '{}'; this build has {}", kind, name, names_of(all))};
    }
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const Named& one) {
        return std::ranges::any_of(names, [&](const std::string& name) { return answers(one, name); });
    });
    return chosen;
}

class session {
public:
    explicit session(options chosen)
        : options_{std::move(chosen)},
          samples_{options_.values_file.empty() ? synthetic_readings()
                                                : load_values(options_.values_file, options_.column)},
          workloads_{standard_workloads(samples_.reading_count())}, entrants_{products()} {
        std::ranges::copy(peers(), std::back_inserter(entrants_));
    }

    [[nodiscard]] std::string names() const {
        return fmt::format("workloads: {}\ncontenders: {}", names_of(workloads_), names_of(entrants_));
    }

    void run_all(std::string command) {
        choose();
        make_directory(options_.output);
        make_directory(options_.directory);
        if (os::is_in_memory(options_.directory)) {
            fmt::print(stderr, "warning: '{}' is on tmpfs, where a sync costs nothing; name a disk with --directory\n",
                       options_.directory);
        }
        results all{os::describe_machine(), std::move(command), {}};
        fmt::print("{}\n\n", all.machine);
        for (const workload& work : workloads_) {
            all.workloads.push_back(measure(work, all.workloads.size() + 1));
            fmt::print("{}", table_of(all.workloads.back()));
        }
        fmt::print("Every drained value was right.\n");
        save("benchmarks.json", json_of(all));
        save("benchmarks.svg", chart{all}.svg());
    }

private:
    void choose() {
        if (options_.contenders.empty()) {
            std::erase_if(entrants_, [&](const entrant& one) { return !one.by_default && !options_.quick; });
        } else {
            entrants_ = select(entrants_, options_.contenders, "contender",
                               [](const entrant& one, const std::string& name) { return one.name == name; });
        }
        if (options_.workloads.empty()) {
            std::erase_if(workloads_, [](const workload& one) { return one.only_when_named; });
        } else {
            workloads_ =
                select(workloads_, options_.workloads, "workload", [](const workload& one, const std::string& name) {
                    return one.name == name || (one.family() == name && !one.only_when_named);
                });
        }
        std::erase_if(workloads_, [&](const workload& work) {
            return std::ranges::none_of(entrants_, [&](const entrant& one) { return work.admits(one.role); });
        });
        if (workloads_.empty()) throw usage_error{"none of those contenders takes part in those workloads"};
        for (workload& work : workloads_) apply_flags(options_, work);
    }

    [[nodiscard]] workload_result measure(const workload& work, std::size_t number) const {
        const auto on_start = [&](const entrant& who, std::uint64_t repeat) {
            show_progress(fmt::format("[{}/{}] {}: {}, run {} of {}", number, workloads_.size(), work.name, who.name,
                                      repeat, work.repeats));
        };
        const runner harness{samples_, options_.directory, options_.peer_seconds, !options_.repeats, on_start};
        try {
            workload_result result = harness.measure(work, entrants_);
            show_progress({});
            return result;
        } catch (...) {
            show_progress({});
            throw;
        }
    }

    void show_progress(const std::string& line) const {
        std::ignore = std::fflush(stdout);
        if (::isatty(STDERR_FILENO) != 0) {
            fmt::print(stderr, "\r\033[K{}", line);
        } else if (!line.empty() && !options_.quick) {
            fmt::print(stderr, "{}\n", line);
        }
    }

    void save(const char* name, const std::string& text) const {
        const std::string path = fs::path{options_.output} / name;
        if (!(std::ofstream{path} << text << std::flush))
            throw std::system_error{errno, std::generic_category(), fmt::format("cannot write '{}'", path)};
        fmt::print("Wrote {}\n", path);
    }

    options options_;
    sample_source samples_;
    std::vector<workload> workloads_;
    std::vector<entrant> entrants_;
};

} // namespace
} // namespace bench

int main(int count, char** words) {
    return examples::run_main("duraq_bench", [&] {
        const auto chosen = bench::read_flags(count, words, bench::session{{}}.names());
        if (!chosen) return 0;
        std::string command = "duraq_bench";
        for (const char* word : std::span{words + 1, words + count}) command.append(" ").append(word);
        bench::session{*chosen}.run_all(std::move(command));
        return 0;
    });
}
