#include "support/child.hpp"
#include "support/rig.hpp"
#include "support/scenario.hpp"

#include <thread>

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

/// Kills a process in the middle of a scenario. Its store must hold every finished step, and at most one more.
void kill_during(std::uint64_t seed) {
    CAPTURE(seed);
    using store_type = rig<>::store_type;
    dice weather{~seed};
    rig<> store{{.tiny = weather.one_in(2), .commits = duraq::commit_mode::background}};
    store.options.commit_interval = std::chrono::milliseconds{1};
    store.close();

    const shared<std::atomic<std::uint32_t>> finished;
    child writer{[&] {
        store.reopen();
        scenario<store_type> run{seed};
        for (run.attach(*store);; ++*finished) {
            run.step();
            if (*finished % 50 == 0) store->sync();
        }
        return 0;
    }};
    for (const std::uint32_t target = weather.below(600); *finished < target && writer.running();)
        std::this_thread::yield();
    REQUIRE(writer.kill() == -SIGKILL);

    store.reopen();
    scenario<store_type> run{seed};
    for (std::uint32_t step = 0; step < *finished; ++step) run.step();
    run.attach(*store);
    if (!run.agrees()) {
        run.detach();
        run.step();
        run.attach(*store);
        REQUIRE(run.agrees());
    }
    CHECK_FALSE(store->statistics().opened_after_possible_loss);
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

TEST_CASE("a killed process leaves every step that it finished, synced or not") {
    for (std::uint64_t seed = 0; seed < 30; ++seed) kill_during(seed);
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
