#include "support/child.hpp"
#include "support/reader_scenario.hpp"
#include "support/soak.hpp"

#include <atomic>
#include <thread>

using namespace testing;

namespace readers_kill {
namespace {

const duraq::store_options hurried{
    .commit_interval = std::chrono::milliseconds{1}, .memory_budget_bytes = 64 << 10, .log = nullptr};

/// Kills a process after about `steps`, and says how its store differs from the model.
template <duraq::queue_kind Kind>
std::string difference_after_kill(std::uint64_t seed, int steps) {
    const scratch place;
    const shared<std::atomic<int>> finished;
    child writer{[&]() -> int {
        duraq::store store{place.root(), hurried};
        reader_scenario<duraq::store, Kind> run{seed};
        for (run.attach(store);; ++*finished) run.step();
    }};
    while (*finished < steps && writer.running()) std::this_thread::yield();
    REQUIRE(writer.kill() == -SIGKILL);

    duraq::store store{place.root(), hurried};
    reader_scenario<duraq::store, Kind> run{seed};
    for (int step = 0; step < *finished; ++step) run.step();
    run.attach(store);
    if (run.difference().empty()) return "";
    // The step that was under way may be there too.
    run.detach();
    run.step();
    run.attach(store);
    return run.difference();
}

} // namespace

TEST_SUITE_BEGIN("readers_kill");

TEST_CASE("a killed process leaves every reader where its last call did") {
    dice luck{1};
    for (std::uint64_t seed = 0; seed < cases(10, 400); ++seed) {
        CAPTURE(seed);
        CHECK(difference_after_kill<duraq::queue_kind::data>(seed, 1 + static_cast<int>(luck.below(600))) == "");
        CHECK(difference_after_kill<duraq::queue_kind::event>(seed, 1 + static_cast<int>(luck.below(600))) == "");
    }
}

TEST_SUITE_END();

} // namespace readers_kill
