// What an undone group and a staged restore put back, beside the values.

#include "support/rig.hpp"

#include <thread>

using namespace testing;
using namespace std::chrono_literals;

namespace undo {
namespace {

using ids = std::vector<std::uint32_t>;
constexpr duraq::queue_options brief{.max_age_ticks = 100 * duraq::ticks_per_millisecond};
/// Well over that limit. A slow machine only makes a value older.
constexpr auto too_long = 150ms;

void undone(rig<>& store, const std::function<void()>& changes) {
    struct second_thoughts {};
    const auto group = [&] {
        changes();
        throw second_thoughts{};
    };
    CHECK_THROWS_AS(store->atomically(group), second_thoughts);
}

} // namespace

TEST_SUITE_BEGIN("undo");

TEST_CASE("a value grows old while its pop is undone again and again") {
    rig<> store;
    auto queue = store->data_queue<int>(1, brief);
    queue.push({1});
    for (const auto end = std::chrono::steady_clock::now() + too_long; std::chrono::steady_clock::now() < end;) {
        undone(store, [&] { queue.pop(); });
        std::this_thread::sleep_for(1ms);
    }
    CHECK(notation(queue.pop()) == "nothing");
}

TEST_CASE("a restore, and a new limit that is undone, make no value younger") {
    rig<> store;
    auto queue = store->data_queue<int>(1, brief);
    queue.push({1});
    std::this_thread::sleep_for(too_long);
    SUBCASE("a committed restore") {
        queue.begin_restore();
        queue.mark_gap();
        queue.commit_restore();
    }
    SUBCASE("an open restore") {
        queue.begin_restore();
    }
    SUBCASE("an undone limit") {
        undone(store, [&] { queue.resize({.max_age_ticks = duraq::ticks_per_second}); });
    }
    CHECK(notation(queue.pop()) == "nothing");
}

TEST_CASE("a handle that was opened inside an undone group is listed with the values that came back") {
    rig<> store;
    std::optional queue{store->data_queue<int>(1)};
    queue->push({1});
    std::ignore = queue->read(1);
    undone(store, [&] {
        queue->pop();
        queue.reset();
        queue = store->data_queue<int>(1);
    });
    CHECK(store->wait_for_data(0ms) == ids{1});
    check_error(duraq::errc::invalid_argument, {"latest read()"}, [&] { queue->consume(1); });
}

TEST_CASE("a newer serializer that was recorded inside an undone group is recorded again") {
    using namespace duraq::detail;
    const scratch place;
    const auto open_with = [](const std::shared_ptr<engine>& owner, std::uint32_t revision) {
        const duraq::queue_options options;
        return queue_handle{owner, {.key = {0, 1}, .revision = revision}, &options};
    };
    const auto start = [&] {
        return std::make_shared<engine>(std::make_shared<checked_storage>(duraq::lmdb_storage{place.root()}),
                                        duraq::store_options{});
    };
    auto first = start();
    open_with(first, 1);
    CHECK_THROWS(first->atomically([&] {
        open_with(first, 2);
        throw std::runtime_error{"undo"};
    }));
    open_with(first, 2);
    first->close();
    const auto second = start();
    check_error(duraq::errc::unsupported_format, {"revision"}, [&] { open_with(second, 1); });
    second->close();
}

TEST_CASE("an erase that is undone leaves an open restore as it was") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    queue.begin_restore();
    queue.push({1});
    duraq::detail::engine& owner = duraq::detail::queue_access::handle_of(queue).owner();
    const auto erase = [&] { duraq::detail::transaction{owner}.erase_queues({0, 1}, {0, 1}); };
    undone(store, erase);
    CHECK(contents(queue) == "1");
    CHECK(store->queues().at(0).size == 0);
    erase();
    store->commit();
    check_error(duraq::errc::invalid_state, {"erased"}, [&] { queue.pop(); });
    queue.commit_restore();
    store.kill_and_reopen();
    CHECK(store->queues().empty());
}

TEST_CASE("nested groups put back exactly their own changes, whatever those do to the tail") {
    on_every_setup<rig<>>([](rig<>& store) {
        auto queue = store->event_queue<std::string>(1, {40});
        dice random{7};
        const std::function<void(int)> play = [&](int depth) {
            for (std::uint32_t left = random.below(8); left != 0; --left) {
                const std::string value(random.below(300), static_cast<char>('a' + random.below(26)));
                const std::uint32_t choice = random.below(depth < 4 ? 7 : 5);
                if (choice < 3) queue.push(value);
                if (choice == 3) queue.overwrite_newest(value);
                if (choice == 4) queue.pop(random.below(6));
                if (choice == 5) store->atomically([&] { play(depth + 1); });
                if (choice != 6) continue;
                const std::string before = contents(queue);
                undone(store, [&] { play(depth + 1); });
                REQUIRE(contents(queue) == before);
            }
        };
        for (int round = 0; round < 60; ++round) play(0);
        const std::string last = contents(queue);
        store.kill_and_reopen();
        queue = store->event_queue<std::string>(1);
        CHECK(contents(queue) == last);
    });
}

TEST_SUITE_END();

} // namespace undo
