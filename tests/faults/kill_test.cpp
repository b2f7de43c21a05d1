#include "../support/child.hpp"
#include "../support/counting_client.hpp"
#include "../support/scenario.hpp"
#include "../support/soak.hpp"

#include <thread>

using namespace testing;

namespace {

/// Kills `body` a seeded while after it starts. A third of the whiles are short enough to hit its opening.
void kill_soon(dice& luck, const std::function<void()>& body) {
    child victim{[&] { return body(), 98; }};
    std::this_thread::sleep_for(std::chrono::microseconds{luck.below(luck.one_in(3) ? 4000 : 25'000)});
    REQUIRE(victim.kill() == -SIGKILL);
}

void idle() {
    for (;;) pause();
}

/// Two kills a round: one at work, and one while recovering from that. Returns how many it made.
std::uint32_t kill_queues(std::uint64_t seed, std::uint32_t rounds) {
    CAPTURE(seed);
    using store_type = rig<>::store_type;
    dice luck{~seed};
    rig<> store{{.tiny = seed % 2 == 0, .commits = duraq::commit_mode::background}};
    store.options.commit_interval = std::chrono::milliseconds{1};
    store.close();
    fs::remove_all(store.path());

    models state;
    for (std::uint32_t round = 1; round <= rounds; ++round) {
        scenario<store_type> run{luck.word()};
        run.rewind(state);
        const shared<std::atomic<std::uint32_t>> finished;
        kill_soon(luck, [&] {
            store.reopen();
            for (run.attach(*store);; ++*finished) {
                run.step();
                if (*finished % 20 == 0) store->sync();
                if (*finished % 30 == 7) store->commit();
            }
        });
        kill_soon(luck, [&] { store.reopen(), idle(); });

        // Every finished step is there, and at most the one that was under way.
        store.reopen();
        for (std::uint32_t step = 0; step < *finished; ++step) run.step();
        run.attach(*store);
        const bool before_step = run.agrees();
        state = run.state();
        run.detach();
        run.step();
        run.attach(*store);
        const bool after_step = run.agrees();
        REQUIRE((before_step || after_step));
        CHECK((store->queues().empty() || !store->statistics().opened_after_possible_loss));
        // A step such as mark_gap() shows only later, so the next round would not know where it starts.
        if (before_step && after_step) return 2 * round;
        if (after_step) state = run.state();
        run.detach();
        store.close();
    }
    return 2 * rounds;
}

} // namespace

TEST_SUITE_BEGIN("kill");

TEST_CASE("a process killed at work, in creation or in recovery leaves every accepted change, synced or not") {
    for (std::uint32_t seed = 0, kills = 0; kills < cases(80, 8000); ++seed) kills += kill_queues(seed, 4);
}

TEST_CASE("a server killed at work or in its restore gives its client every accepted value once") {
    for (std::uint64_t seed = 0; seed < cases(40, 2000) / 20; ++seed) {
        CAPTURE(seed);
        server at;
        at.start();
        const auto session = at->open_session(alice);
        const auto id = at.subscribe(session, true, {.max_notifications = 7});
        const auto item = at.monitor(session, id, {.queue_size = 100'000});
        at.kill();

        dice luck{seed};
        const shared<tally> done;
        for (int kill = 0; kill < 20; ++kill) kill_soon(luck, [&] { serve(at, id, item, *done, UINT32_MAX); });
        serve(at, id, item, *done, 1);
        CHECK(done->faults == 0);
        CHECK(done->received == done->accepted);
    }
}

TEST_SUITE_END();
