// Benchmarks a type and policies that duraq does not know, as docs/policies.md shows.

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <duraq/benchmark.hpp>
#include <duraq/storage/memory.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

using doctest::Contains;

struct recipe_step {
    char phase = 0;
    std::string note;

    bool operator==(const recipe_step&) const = default;
};

struct step_serializer {
    static inline bool loses_last_step = false;

    static std::string name() { return "step"; }
    static void save(const recipe_step& step, std::string& bytes) { bytes = step.phase + step.note; }
    static void load(std::string_view bytes, recipe_step& step) {
        step = {bytes.at(0), std::string{bytes.substr(1)}};
        if (loses_last_step && step.phase == 'z') step.note.clear();
    }
};

using on_disk = duraq::policies<duraq::lmdb_storage, step_serializer>;

/// Only the last has the phase 'z'.
std::vector<recipe_step> steps() {
    std::vector<recipe_step> all(999, {'a', "heat"});
    all.push_back({'z', "cool"});
    return all;
}

duraq::benchmark_options small() {
    std::filesystem::create_directory("measured");
    return {.directory = "measured", .queues = 7, .values = 1000, .sync_every = 500, .repeats = 2};
}

int rows_called(const std::string& name, std::string_view report) {
    int count = 0;
    for (std::size_t at = 0; (at = report.find("\n  " + name + "  ", at)) != std::string::npos; ++at) ++count;
    return count;
}

} // namespace

TEST_CASE("each policy has a row in each table, beside the default and the plain file") {
    duraq::policy_benchmark bench{steps(), small()};
    bench.add<on_disk>("mine");
    bench.add<duraq::policies<duraq::memory_storage, step_serializer, duraq::write_through>>("in memory");
    bench.add<on_disk>("made", [](const std::string& place) { return duraq::lmdb_storage{place + "/inner"}; });
    const std::string report = bench.run();
    MESSAGE(report);
    for (const char* name : {"mine", "in memory", "made", "default, as bytes"}) CHECK(rows_called(name, report) == 3);
    CHECK(rows_called("file", report) == 1);
    CHECK(std::filesystem::is_empty("measured"));
}

TEST_CASE("the default policies get the type itself if they can store it") {
    duraq::policy_benchmark<std::string> bench{{"open", "shut"}, small()};
    bench.add<duraq::policies<>>("mine");
    CHECK(rows_called("default", bench.run()) == 3);
}

TEST_CASE("a policy that changes one value of the list, or that fails, is named") {
    duraq::policy_benchmark lossy{steps(), small()};
    lossy.add<on_disk>("lossy");
    step_serializer::loses_last_step = true;
    CHECK_THROWS_WITH((void)lossy.run(), "lossy failed in fill: value 141 of queue 6 came back wrong");
    step_serializer::loses_last_step = false;

    duraq::policy_benchmark failing{steps(), small()};
    failing.add<on_disk>("failing", [](const std::string&) -> duraq::lmdb_storage { throw std::runtime_error{"no"}; });
    CHECK_THROWS_WITH((void)failing.run(), "failing failed in fill: no");
    CHECK(std::filesystem::is_empty("measured"));
}

TEST_CASE("what cannot be measured is refused") {
    using of_doubles = duraq::policy_benchmark<double>;
    CHECK_THROWS_WITH(of_doubles({}), Contains{"number of values"});
    CHECK_THROWS_WITH(of_doubles({1, std::numeric_limits<double>::quiet_NaN()}), Contains{"index 1"});
    CHECK_THROWS_WITH(of_doubles({1, 2}, {.queues = 0}), Contains{"queues is 0"});
    duraq::policy_benchmark nowhere{steps(), {.directory = "missing"}};
    CHECK_THROWS_WITH((void)nowhere.run(), Contains{"call add()"});
    nowhere.add<on_disk>("mine");
    CHECK_THROWS_WITH((void)nowhere.run(), Contains{"'missing'"});
}
