#include "support/reader_scenario.hpp"
#include "support/rig.hpp"
#include "support/soak.hpp"

using namespace testing;

namespace readers_model {
namespace {

template <class Rig, duraq::queue_kind Kind>
void compare(setup chosen, std::uint64_t seed, int steps) {
    CAPTURE(seed);
    CAPTURE(Kind);
    Rig store{chosen};
    reader_scenario<typename Rig::store_type, Kind> run{seed};
    dice weather{seed + 1};
    run.attach(*store);
    for (int step = 0; step < steps; ++step) {
        CAPTURE(step);
        REQUIRE_NOTHROW(run.step());
        if (weather.one_in(30)) store->commit();
        if (weather.one_in(4)) REQUIRE(run.difference() == "");
        if (!weather.one_in(80)) continue;
        run.detach();
        if (chosen.commits != duraq::commit_mode::background && weather.one_in(2)) store.kill();
        store.reopen();
        run.attach(*store);
        REQUIRE(run.difference() == "");
    }
    CHECK(store.log.text() == "");
}

template <class Rig>
void compare_both_kinds(setup chosen, std::uint64_t seed, int steps) {
    compare<Rig, duraq::queue_kind::data>(chosen, seed, steps);
    compare<Rig, duraq::queue_kind::event>(chosen, seed, steps);
}

} // namespace

TEST_SUITE_BEGIN("readers_model");

TEST_CASE("each reader sees what it would in a queue of its own, through reopenings, groups and restores") {
    std::uint64_t seed = 0;
    for (std::uint32_t round = 0; round < cases(1, 30); ++round) {
        for (setup chosen : all_setups) {
            compare_both_kinds<rig<>>(chosen, seed += 2, 1500);
            chosen.commits = duraq::commit_mode::background;
            compare_both_kinds<rig<duraq::native_serializer, duraq::write_through>>(chosen, seed += 2, 500);
        }
    }
}

TEST_SUITE_END();

} // namespace readers_model
