#include "support/rig.hpp"
#include "support/scenario.hpp"

using namespace testing;

namespace {

template <class Rig>
void compare_with_model(setup chosen, std::uint64_t seed, int steps) {
    CAPTURE(seed);
    Rig store{chosen};
    scenario<typename Rig::store_type> run{seed};
    dice weather{seed + 1};
    run.attach(*store);
    for (int step = 0; step < steps; ++step) {
        CAPTURE(step);
        run.step();
        if (weather.one_in(20)) store->sync();
        if (weather.one_in(20)) store->commit();
        if (!weather.one_in(100)) continue;
        REQUIRE(run.agrees());
        run.detach();
        if (chosen.commits != duraq::commit_mode::background && weather.one_in(2)) store.kill();
        store.reopen();
        run.attach(*store);
        REQUIRE(run.agrees());
    }
    CHECK(run.agrees());
    CHECK(store.log.text() == "");
}

} // namespace

TEST_SUITE_BEGIN("model");

TEST_CASE("random steps agree with the model through reopenings, resizes and restores") {
    std::uint64_t seed = 100;
    for (setup chosen : all_setups) {
        for (const auto commits : {duraq::commit_mode::manual, duraq::commit_mode::background}) {
            chosen.commits = commits;
            compare_with_model<rig<>>(chosen, seed += 2, 2000);
        }
        chosen.commits = duraq::commit_mode::every_change;
        compare_with_model<rig<duraq::native_serializer, duraq::write_through>>(chosen, seed += 2, 600);
    }
}

TEST_CASE("batches that fail, before or after they are applied, are made up for") {
    for (const setup& chosen : all_setups) {
        rig<> store{chosen};
        store.options.memory_budget_bytes = std::size_t{1} << 30U;
        store.reopen();
        scenario<rig<>::store_type> run{7};
        dice weather{8};
        for (int round = 0; round < 10; ++round) {
            run.attach(*store);
            for (int step = 0; step < 150; ++step) {
                store.spy.fail_writes = weather.one_in(3);
                store.spy.fail_after_writing = weather.one_in(3);
                run.step();
                if (weather.one_in(10)) store->commit();
            }
            run.detach();
            store.spy.fail_writes = store.spy.fail_after_writing = false;
            store.kill_and_reopen();
            run.attach(*store);
            REQUIRE(run.agrees());
        }
    }
}

TEST_SUITE_END();
