// When changes reach the disk, and how a host learns of that.

#include "support/rig.hpp"

#include <future>
#include <thread>

using namespace testing;
using namespace std::chrono_literals;
using duraq::commit_mode;
using duraq::errc;

TEST_SUITE_BEGIN("commits");

TEST_CASE("the background thread commits by itself, and says so") {
    rig<> store{{.commits = commit_mode::background}};
    std::atomic<int> notices = 0;
    store.options.on_synced = [&] { ++notices; };
    SUBCASE("at its interval") {
        store.options.commit_interval = 1ms;
    }
    SUBCASE("on request") {
        store.options.commit_interval = 24h;
    }
    store.reopen();
    store->data_queue<int>(1).push({.value = 1});
    const auto change = store->last_change();
    if (store.options.commit_interval == 24h) {
        CHECK_FALSE(store->is_synced(change));
        store->request_commit();
    }
    REQUIRE(eventually([&] { return store->is_synced(change) && notices > 0; }));
    CHECK(store->statistics().commits > 0);
    store.close();
}

TEST_CASE("a host commits every change, or when it chooses") {
    for (const auto mode : {commit_mode::every_change, commit_mode::manual}) {
        rig<> store{{.commits = mode}};
        store.spy.before_write = [host = std::this_thread::get_id()] { CHECK(std::this_thread::get_id() == host); };
        auto queue = store->data_queue<int>(1);
        push_range(queue, 1, 3);
        queue.pop();
        CHECK(store->statistics().commits == (mode == commit_mode::manual ? 0 : 5));
        CHECK(store->is_synced(store->last_change()) == (mode != commit_mode::manual));
        CHECK(store->commit());
        CHECK(store->is_synced(store->last_change()));
    }
}

TEST_CASE("with a commit at every change, a failed commit says that the change was made") {
    // Without a directory, so that no log can stand in for the storage.
    rig<> store{{.on = medium::memory, .commits = commit_mode::every_change}};
    auto queue = store->data_queue<int>(1);
    store.spy.fail_writes = true;
    check_error(errc::not_synced, {"injected write fault"}, [&] { queue.push_all({{1}, {2}}); });
    CHECK(notation(queue.pop()) == "1");
    store.spy.fail_writes = false;
}

TEST_CASE("a group that was undone, or that changed nothing, is announced as durable too") {
    rig<> store;
    int notices = 0;
    store.options.on_synced = [&] { ++notices; };
    store.reopen();
    auto queue = store->event_queue<int>(1);
    for (const bool is_undone : {false, true}) {
        store->commit();
        notices = 0;
        duraq::change_id change{};
        const auto group = [&] {
            change = store->last_change();
            if (is_undone) queue.push(1), throw std::runtime_error{"undone"};
        };
        CHECK(duraq::detail::attempt([&] { store->atomically(group); }) != is_undone);
        store->commit();
        CHECK((notices == 1 && store->is_synced(change) && queue.empty()));
    }
    store.close();
}

TEST_CASE("an idle store writes nothing") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    push_range(queue, 1, 5000);
    store->commit();
    const std::uint64_t batches = store.spy.batches;
    CHECK(queue.read(10).size() == 10);
    queue.resize(queue.capacity());
    store->commit();
    CHECK(store.spy.batches == batches);

    store.close();
    const auto files = files_in(store.path());
    store.reopen();
    store.close();
    CHECK((files_in(store.path()) == files));
}

TEST_CASE("a failed commit reaches the log, the statistics and the next sync, and loses nothing") {
    rig<> store;
    store->data_queue<int>(1).push({.value = 1});
    store.spy.fail_writes = true;
    CHECK_FALSE(store->commit());
    CHECK_FALSE(store->is_synced(store->last_change()));
    CHECK(store.log.has("injected write fault"));
    CHECK(store->statistics().commit_failures == 1);
    CHECK(store->statistics().last_error.find("injected write fault") != std::string::npos);

    store.spy.fail_writes = false;
    CHECK(store->commit());
    check_error(errc::storage_failure, {"injected write fault", "on disk now"}, [&] { store->sync(); });
    store->sync();

    store->data_queue<int>(1).push({.value = 2});
    store.spy.fail_writes = true;
    check_error(errc::storage_failure, {"injected write fault"}, [&] { store->close(); });
    store.spy.fail_writes = false;
    store.reopen();
    CHECK(notation(store->data_queue<int>(1).pop(5)) == "1 2");
}

TEST_CASE("push does not wait for the disk while the budget has room, and then waits or is refused") {
    rig<> store{{.commits = commit_mode::background}};
    store.options.memory_budget_bytes = 64 << 10;
    store.options.commit_interval = std::chrono::hours{24};
    SUBCASE("wait") {}
    SUBCASE("refuse") {
        store.options.when_busy = duraq::when_busy::refuse;
    }
    store.reopen();
    std::promise<void> disk;
    auto queue = store->data_queue<int>(1);
    store.spy.before_write = [ready = disk.get_future().share()] { ready.wait(); };

    int pushed = 0;
    while (store->statistics().uncommitted_bytes < 4096) queue.push({.value = pushed++});
    CHECK(store->statistics().commits == 0);
    auto more = std::async(std::launch::async, [&] {
        while (pushed < 20'000) {
            queue.push({.value = pushed});
            ++pushed;
        }
    });
    if (store.options.when_busy == duraq::when_busy::refuse)
        check_error(errc::busy, {"memory_budget_bytes"}, [&] { more.get(); });
    CHECK(store->statistics().uncommitted_bytes < 4200);
    disk.set_value();
    if (more.valid()) more.get();
    CHECK(queue.pop(30'000).size() == pushed);
}

TEST_SUITE_END();
