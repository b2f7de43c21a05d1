// Quotas and address limits, on a disk with room.

#include "../support/server.hpp"
#include "small_disk.hpp"

using namespace testing;
using duraq::errc;

namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;

/// Pushes until the store holds `bytes`.
void fill_to(duraq::store& store, duraq::event_queue<std::string>& queue, std::uint64_t bytes) {
    while (store.statistics().stored_bytes < bytes) {
        for (int count = 0; count < 50; ++count) queue.push(std::string(4000, 'x'));
        REQUIRE(store.commit());
    }
}

/// A publish engine on a store with a quota of 8 MiB.
struct small_server {
    using store_type = duraq::subscription_store<std::string, std::string>;

    small_server() { REQUIRE(engine.restore().status == 0); }

    std::pair<duraq::session_id, std::uint32_t> subscribe(const char* user) {
        const auto session = engine.open_session({duraq::token_type::user_name, user});
        const auto id = engine.create_subscription(session, {}).value.id;
        REQUIRE(engine.set_subscription_durable(session, id, 0).status == 0);
        return {session, id};
    }

    /// A user who comes last must still get items, and room for their values.
    void check_room_for_another() {
        store.store().sync();
        const auto [session, id] = subscribe("bob");
        const auto item = engine.create_item(session, id, {.settings = {.queue_size = 1000}});
        REQUIRE(item.status == 0);
        const std::uint64_t dropped = store.store().statistics().values_dropped;
        for (int count = 0; count < 200; ++count)
            REQUIRE(engine.sample(id, item.value.id, {std::to_string(count)}) == 0);
        store.store().sync();
        CHECK(store.store().statistics().values_dropped == dropped);
    }

    scratch place;
    log_capture log;
    duraq::ticks time = 0;
    store_type store{
        {true}, place.root(), {.commits = duraq::commit_mode::manual, .quota_bytes = 8 * mebibyte, .log = log.sink()}};
    duraq::detail::guest_engine<store_type> engine{store, {.steady_clock = [this] { return time; }}};
};

} // namespace

TEST_SUITE_BEGIN("space");

TEST_CASE("a large value is taken if it fits, and leaves the directory within its quota either way") {
    const scratch place;
    constexpr std::uint64_t quota = 32 * mebibyte;
    duraq::store store{place.root(), {.quota_bytes = quota, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    check_error(errc::no_space, {"three times"}, [&] { queue.push(std::string(12 * mebibyte, 'x')); });
    CHECK(allocated_in(place.root()) < 2 * mebibyte);
    CHECK(store.statistics().values_refused == 1);
    CHECK(notation(queue.pop()) == "OVF");

    fill_to(store, queue, quota * 48 / 100);
    for (int round = 0; round < 6; ++round) {
        queue.push(std::string(4'000'000, 'y'));
        store.sync();
        CHECK(allocated_in(place.root()) <= with_allowance(quota));
        CHECK(fs::file_size(place / "side.0") + fs::file_size(place / "side.1") < quota / 8);
        queue.skip(1100);
        store.commit();
    }
}

TEST_CASE("large values are not refused for the sake of a commit that is under way") {
    const scratch place;
    duraq::store store{place.root(), {.quota_bytes = 16 * mebibyte, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    for (int count = 0; count < 10; ++count) {
        queue.push(std::string(3 * mebibyte, 'x'));
        CHECK(queue.pop(1).size() == 1);
    }
}

TEST_CASE("a queue whose values get larger does not outgrow its share") {
    const scratch place;
    duraq::store store{place.root(),
                       {.commits = duraq::commit_mode::manual, .quota_bytes = 8 * mebibyte, .log = nullptr}};
    auto greedy = store.event_queue<std::string>(1);
    while (greedy.counters().dropped == 0) greedy.push(std::string(100, 'x'));
    for (int count = 0; count < 3000; ++count) greedy.push(std::string(2000, 'x'));
    auto modest = store.event_queue<std::string>(2);
    for (int count = 0; count < 100; ++count) modest.push(std::string(1000, 'x'));
    CHECK(modest.size() == 100);
    CHECK(store.statistics().stored_bytes > 4 * mebibyte);
}

TEST_CASE("staged restores keep to the quota together, and count only what they hold") {
    const scratch place;
    constexpr std::uint64_t quota = 4 * mebibyte;
    duraq::store store{place.root(), {.quota_bytes = quota, .when_full = duraq::when_full::refuse, .log = nullptr}};
    auto first = store.event_queue<std::string>(1);
    auto second = store.event_queue<std::string>(2, {.capacity = 10});
    second.begin_restore();
    for (int count = 0; count < 60'000; ++count) second.push("small");
    second.commit_restore();

    const std::string value(4000, 'x');
    first.begin_restore();
    for (int count = 0; has_room_for([&] { first.push(value); }); ++count) {
        REQUIRE(count < 1000);
        second.begin_restore();
        second.commit_restore();
    }
    first.commit_restore();
    // Each of these alone is small enough to be let through.
    for (int count = 0; count < 1500; ++count) {
        first.begin_restore();
        std::ignore = has_room_for([&] { first.push(value); });
        first.commit_restore();
        if (count % 10 == 0) store.commit();
    }
    store.sync();
    CHECK(allocated_in(place.root()) <= with_allowance(quota));
}

TEST_CASE("a large store with room to spare reopens in silence") {
    const scratch place;
    {
        duraq::store store{place.root()};
        auto queue = store.event_queue<std::string>(1);
        fill_to(store, queue, 80 * mebibyte);
    }
    log_capture log;
    duraq::store store{place.root(), {.log = log.sink()}};
    store.event_queue<std::string>(1).push("more");
    store.close();
    CHECK(log.text() == "");
}

TEST_CASE("a store that fills its map or its address space follows the full-disk rule, and works once it is drained") {
    for (const bool by_option : {false, true}) {
        const scratch place;
        in_child([&] {
            if (!by_option) limit_address_space(100 * mebibyte);
            for (int run = 0; run < 2; ++run) {
                duraq::store store{duraq::lmdb_storage{place.root(), {.map_bytes = by_option ? 8 * mebibyte : 0}},
                                   {.log = nullptr}};
                auto queue = store.event_queue<std::string>(1);
                for (int count = 0; count < (by_option ? 5000 : 30'000); ++count)
                    std::ignore = has_room_for([&] { queue.push(std::string(4000, 'x')); });
                const duraq::store_statistics totals = store.statistics();
                expect(totals.values_dropped + totals.values_refused > 0 && queue.size() > 500,
                       "the limit was not met");
                expect(queue.pop().value_or(duraq::queued_event<std::string>{}).overflow, "the loss has no mark");
                expect(std::string(8 * mebibyte, 'x').back() == 'x', "the heap has no room");
                while (!queue.pop(100).empty()) {}
                store.sync();
                for (int count = 0; count < 10; ++count) queue.push("after");
                expect(queue.pop(100).size() == 10, "a drained store does not work");
                expect(store.statistics().commit_failures == 0, store.statistics().last_error);
            }
        });
    }
}

TEST_CASE("where no thread can start, opening fails with a duraq::error") {
    const scratch place;
    child user{[&] {
        duraq::lmdb_storage storage{place.root()};
        limit_address_space(mebibyte);
        // Stacks of threads that have ended would be used again.
        pthread_attr_t large{};
        pthread_attr_init(&large);
        pthread_attr_setstacksize(&large, 64 * mebibyte);
        pthread_setattr_default_np(&large);
        const duraq::store store{std::move(storage)};
        return 0;
    }};
    CHECK(user.wait() == static_cast<int>(errc::storage_failure));
}

TEST_CASE("a refusal inside a group stays marked and counted when the group is undone") {
    const scratch place;
    duraq::store store{place.root(), {.quota_bytes = 4 * mebibyte, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    queue.push("1");
    check_error(errc::no_space, {}, [&] {
        store.atomically(
            [&] { queue.push("2"), store.atomically([&] { queue.push(std::string(2 * mebibyte, 'x')); }); });
    });
    CHECK(contents(queue) == "e1 OVF");
    CHECK(store.statistics().values_refused == 1);
}

TEST_CASE("one owner cannot starve another") {
    small_server at;
    const auto [session, id] = at.subscribe("alice");
    duraq::status_code refusal = 0;
    const auto create_until_refused = [&](const duraq::item_record& record) {
        std::uint32_t count = 0;
        while ((refusal = at.engine.create_item(session, id, record).status) == 0) {
            REQUIRE(++count < 5000);
            if (count % 16 == 0) at.store.store().commit();
        }
        return count;
    };
    SUBCASE("by idle items") {
        CHECK(create_until_refused({}) == 1024);
        CHECK(refusal == duraq::status::bad_too_many_monitored_items);
        CHECK(at.log.has("has as many durable items as it may"));
    }
    SUBCASE("by large definitions") {
        CHECK(create_until_refused({.settings = {.host_data = std::string(50'000, 'x')}}) > 50);
        CHECK(refusal == duraq::status::bad_resource_unavailable);
    }
    SUBCASE("by values in many queues, or by messages that it never acknowledges") {
        for (int count = 0; count < 200; ++count)
            REQUIRE(at.engine.create_item(session, id, {.settings = {.queue_size = 200'000}}));
        const auto items = at.engine.get_monitored_items(session, id).value;
        for (int round = 0; round < 400; ++round) {
            for (const auto& item : items) at.engine.sample(id, item.item_id, {std::to_string(round).append(200, 'x')});
            at.time += duraq::ticks_per_second;
            if (at.engine.needs_request(session)) at.engine.publish(session, 0);
            std::ignore = at.engine.poll();
            at.store.store().commit();
        }
        CHECK(at.log.has("nearly full"));
    }
    at.check_room_for_another();
}

TEST_SUITE_END();
