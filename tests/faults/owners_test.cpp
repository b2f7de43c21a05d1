// How the owners of subscriptions share a quota.

#include "../support/server.hpp"

using namespace testing;

namespace owners {
namespace {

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
        {true}, place.root(), {.commits = duraq::commit_mode::manual, .quota_bytes = 8U << 20U, .log = log.sink()}};
    duraq::detail::guest_engine<store_type> engine{store, {.steady_clock = [this] { return time; }}};
};

} // namespace

TEST_SUITE_BEGIN("owners");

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

} // namespace owners
