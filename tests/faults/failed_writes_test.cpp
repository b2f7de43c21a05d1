// A device that refuses writes for a moment, after which the kernel drops their pages.

#include "../support/soak.hpp"
#include "outages.hpp"

#include <duraq/maintenance.hpp>

#include <sys/resource.h>

using namespace testing;

TEST_SUITE_BEGIN("failed_writes");

TEST_CASE("a sync that fails is logged, and its changes are written anew from memory") {
    for (const int number : {EIO, ENOSPC}) {
        CAPTURE(number);
        rig<> store{{.commits = duraq::commit_mode::background}};
        store.options.commit_interval = std::chrono::hours{24};
        store.reopen();
        const auto push = [&](int first, int last) {
            for (std::uint32_t id = 0; id < 100; ++id) {
                auto queue = store->data_queue<int>(id);
                push_range(queue, first, last);
            }
        };
        push(1, 10);
        store->commit();
        disk_recorder disk{store.path()};
        push(11, 100);
        for (const char* name : {"side.0", "side.1"}) disk.fail_writeback(name, number);
        store->sync();
        CHECK(store.log.has("written anew"));
        CHECK(store->statistics().storage_commits.at(static_cast<std::size_t>(duraq::commit_reason::log_in_doubt)) ==
              1);
        push(101, 110);
        store->sync();
        const std::uint64_t batches = store.spy.batches;
        push(111, 120);
        store->sync();
        CHECK_MESSAGE(store.spy.batches == batches, "the log serves again");
        disk_recorder::stop();
        store.kill_and_reopen();
        CHECK_FALSE(store->statistics().opened_after_possible_loss);
        for (std::uint32_t id = 0; id < 100; ++id) REQUIRE(store->data_queue<int>(id).size() == 120);
        store.close();
        CHECK(duraq::verify_store(store.path()).empty());
    }
}

TEST_CASE("a kill before the changes are written anew leaves a mark, even if the header went back with them") {
    rig<> store;
    store->event_queue<int>(1).push(1);
    store->sync();
    disk_recorder disk{store.path()};
    store->event_queue<int>(1).push(2);
    disk.refusal = EIO;
    CHECK_THROWS(store->sync());
    disk_recorder::stop();
    store.kill_and_reopen();
    CHECK(store->statistics().opened_after_possible_loss);
}

TEST_CASE("a restore that found no room in the log is not called synced before its commit") {
    rig<> store;
    store.close();
    child host{[&] {
        store.reopen();
        auto queue = store->event_queue<std::string>(1);
        queue.begin_restore();
        for (int count = 0; count < 500; ++count) queue.push(std::string(1000, 'x'));
        // The other side file, which takes over here, cannot grow.
        store->commit();
        std::ignore = std::signal(SIGXFSZ, SIG_IGN);
        rlimit limit{100'000, RLIM_INFINITY};
        setrlimit(RLIMIT_FSIZE, &limit);
        store.spy.fail_writes = true;
        queue.commit_restore();
        if (duraq::detail::attempt([&] { store->sync(); }) || store->is_synced(store->last_change())) return 50;
        store.spy.fail_writes = false;
        limit.rlim_cur = RLIM_INFINITY;
        setrlimit(RLIMIT_FSIZE, &limit);
        store->sync();
        return store->statistics().storage_commits.at(static_cast<std::size_t>(duraq::commit_reason::restore)) != 0
                   ? 0
                   : 51;
    }};
    CHECK(host.wait() == 0);
    store.reopen();
    CHECK(store->event_queue<std::string>(1).size() == 500);
}

TEST_CASE("failed writes lose nothing, and a power cut after them loses nothing that was synced") {
    constexpr std::uint32_t lives = 3;
    constexpr std::uint32_t images = 10;
    for (std::uint64_t seed = 0; seed < cases(180, 5000) / (lives * images); ++seed) {
        CAPTURE(seed);
        outages site{seed, outages::device::failing};
        for (std::uint32_t life = 0; life < lives; ++life) REQUIRE(site.live_once(images, true) == 0);
    }
}

TEST_SUITE_END();
