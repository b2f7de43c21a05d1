// What runs under the store's lock, and what must not. A thread that takes the lock twice fails an assertion, so a
// callback shows that it is outside the lock by using the store.

#include "support/rig.hpp"

#include <duraq/core/detail/platform/process.hpp>

#include <thread>

using namespace testing;

namespace {

/// A user's serializer that runs the test's code.
struct hooked_serializer : duraq::native_serializer {
    static inline std::function<void()> hook;

    static void save(int value, std::string& bytes) { native_serializer::save(value, bytes); }
    static void load(std::string_view bytes, int& value) {
        if (hook) hook();
        native_serializer::load(bytes, value);
    }
};

struct hooked_saver : hooked_serializer {
    static void save(int value, std::string& bytes) { hook(), native_serializer::save(value, bytes); }
};

/// Sets the hook for one test.
struct hook_scope {
    explicit hook_scope(std::function<void()> hook) { hooked_serializer::hook = std::move(hook); }
    hook_scope(const hook_scope&) = delete;
    ~hook_scope() { hooked_serializer::hook = nullptr; }
};

struct watched_storage : duraq::lmdb_storage {
    duraq::storage_space reserve(std::uint64_t bytes) { return (*watch)("reserve"), lmdb_storage::reserve(bytes); }

    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) const {
        (*watch)("scan");
        lmdb_storage::scan(from, to, each);
    }

    std::function<void(const char*)>* watch;
};

} // namespace

TEST_SUITE_BEGIN("lock");

TEST_CASE("a user's serializer runs outside the lock") {
    rig<> store;
    auto values = store->data_queue<int, hooked_serializer>(1);
    auto saved = store->data_queue<int, hooked_saver>(2);
    push_range(values, 1, 9);
    int calls = 0;
    const hook_scope scope{[&] { calls += values.empty() ? 0 : 1; }};
    CHECK(notation(values.pop()) == "1");
    CHECK(notation(values.pop(2)) == "2 3");
    CHECK(notation(values.read(2)) == "4 5");
    CHECK(notation(values.peek_oldest()) == "4");
    CHECK(notation(values.peek_newest()) == "9");
    CHECK(notation(values.last_pushed()) == "9");
    saved.push({});
    saved.push_all({{}, {}});
    CHECK(calls == 11);
}

TEST_CASE("a pop gives what the queue holds when the pop ends, whatever happens while it decodes") {
    rig<> store;
    auto queue = store->data_queue<int, hooked_serializer>(1, {3});
    push_range(queue, 1, 3);
    const auto pop_during = [&](const std::function<void()>& change) {
        const hook_scope scope{[&, first = true]() mutable { std::exchange(first, false) ? change() : void(); }};
        return notation(queue.pop(3));
    };
    SUBCASE("an overflow") {
        CHECK(pop_during([&] { queue.push({.value = 4}); }) == "2* 3 4");
        CHECK(queue.counters().dropped == 1);
    }
    SUBCASE("an overwrite") {
        CHECK(pop_during([&] { queue.overwrite_newest({.value = 4}); }) == "1 2 4");
    }
    SUBCASE("a clear") {
        CHECK(pop_during([&] { queue.clear(); }).empty());
    }
    SUBCASE("the end of a restore") {
        queue.begin_restore();
        CHECK(pop_during([&] { queue.commit_restore(); }) == "1 2 3");
    }
    SUBCASE("an aborted restore") {
        queue.begin_restore();
        CHECK(pop_during([&] { queue.abort_restore(); }).empty());
    }
    CHECK(queue.empty());
}

TEST_CASE("a value that is overwritten while a read decodes it is not consumed") {
    rig<> store;
    auto queue = store->data_queue<int, hooked_serializer>(1);
    push_range(queue, 1, 2);
    {
        const hook_scope scope{[&] { queue.overwrite_newest({.value = 3}); }};
        CHECK(contents(queue) == "1 2");
    }
    queue.consume(2);
    CHECK(contents(queue) == "3");
}

TEST_CASE(
    "a slow consumer gets its turn on a queue that overflows all the time, and every loss is marked and counted") {
    for (const bool in_groups : {false, true}) {
        rig<> store{{.on = medium::memory}};
        auto queue = store->data_queue<int, hooked_serializer>(1, {4});
        const hook_scope scope{[] { std::this_thread::sleep_for(std::chrono::microseconds{200}); }};
        std::jthread producer{[&](const std::stop_token& stop) {
            for (int next = 1; !stop.stop_requested(); ++next) {
                const auto push = [&] { queue.push({.value = next}); };
                in_groups ? store->atomically(push) : push();
            }
        }};
        int last = 0;
        std::uint64_t received = 0;
        const auto take = [&] {
            for (const auto& sample : queue.pop(2)) {
                REQUIRE(sample.overflow() == (sample.value != std::exchange(last, sample.value) + 1));
                ++received;
            }
        };
        while (received < 100) take();
        producer = {};
        while (!queue.empty()) take();
        CHECK(received + queue.counters().dropped == store->statistics().values_pushed);
    }
}

TEST_CASE("the storage is measured and read, and its level logged, outside the lock") {
    const scratch directory;
    std::function<void(const char*)> watch = [](const char*) {};
    duraq::basic_store<duraq::policies<watched_storage>> store{
        watched_storage{duraq::lmdb_storage{directory.root()}, &watch},
        {.commits = duraq::commit_mode::manual, .quota_bytes = 4 << 20, .log = [&](auto, auto) { watch("log"); }}};
    std::map<std::string, int> calls;
    watch = [&](const char* what) { std::ignore = store.last_change(), ++calls[what]; };
    auto queue = store.event_queue<std::string>(1, {.discard = duraq::discard::newest});
    const std::string large(30'000, 'x');
    const auto scans_in = [&](const std::function<void()>& action) {
        store.commit();
        calls["scan"] = 0;
        action();
        return calls["scan"];
    };
    queue.push_all({large, large});
    while (calls["log"] == 0) queue.push(large);
    CHECK(calls["reserve"] > 10);
    CHECK(scans_in([&] { std::ignore = queue.peek_oldest(); }) == 1);
    CHECK(scans_in([&] { queue.overwrite_newest(large); }) == 1);
    CHECK(scans_in([&] { queue.resize(10); }) == 2);
    watch = [](const char*) {};
}

TEST_CASE("a side file grows before a change needs it to") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    for (int round = 0; round < 300; ++round) {
        push_range(queue, 1, 100);
        queue.pop(50);
        REQUIRE(store->statistics().uncommitted_bytes < fs::file_size(store.path() + "/side.1") / 4 * 3);
    }
    CHECK(store->statistics().uncommitted_bytes > 100'000);
}

#ifndef _WIN32 // It forks.
TEST_CASE("a broken lock order or precondition ends the program") {
    using namespace duraq::detail;
    const auto aborts = [](const std::function<void()>& misuse) {
        const auto in_child = [&](const os::message_sink&) {
            std::ignore = std::freopen("/dev/null", "w", stderr), misuse();
        };
        return !os::run_in_child(in_child, {});
    };
    store_mutex inner;
    ordered_mutex<std::mutex> outer{&inner};
    CHECK_FALSE(aborts([&]() DURAQ_UNCHECKED_LOCKING { outer.lock(), inner.lock(), inner.assert_held(); }));
    CHECK(aborts([&]() DURAQ_UNCHECKED_LOCKING { inner.lock(), outer.lock(); }));
    CHECK(aborts([&] { inner.assert_held(); }));
    CHECK(aborts([] { queue_state{}.retract({}); }));
}
#endif

TEST_SUITE_END();
