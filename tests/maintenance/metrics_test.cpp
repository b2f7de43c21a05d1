#include "support/plant_store.hpp"

using namespace testing;

TEST_SUITE_BEGIN("metrics");

TEST_CASE("metrics name the fullest queues, and their number does not follow the store's") {
    const scratch place;
    duraq::store store{place.root(), {.commits = duraq::commit_mode::manual, .quota_bytes = 64U << 20U}};
    const auto series_with = [&](std::uint32_t count) {
        for (std::uint32_t id = 1; id <= count; ++id) store.data_queue<int>(id, {.capacity = 1}).push({1});
        return std::ranges::count(duraq::prometheus_metrics(store), '\n');
    };
    auto named = store.data_queue<int>("tank \"7\"\n", {.capacity = 4});
    push_range(named, 1, 4);
    REQUIRE(named.read(1).size() == 1);
    push_range(named, 5, 6);
    named.consume(1);
    CHECK(series_with(30) == series_with(300));
    const std::string text = duraq::prometheus_metrics(store);
    CHECK(text.find("\nduraq_backlog_values 304\n") != std::string::npos);
    CHECK(text.find("\nduraq_dropped_after_read_values 1\n") != std::string::npos);
    CHECK(text.find("\nduraq_quota_bytes 67108864\n") != std::string::npos);
    CHECK(text.find(fmt::format(R"(gauge{}duraq_queue_dropped_values{{queue="{}",name="tank \"7\"\\x0a"}} 2)", '\n',
                                named.id())) != std::string::npos);
    store.close();
    check_error(errc::closed, {}, [&] { std::ignore = duraq::prometheus_metrics(store); });
}

TEST_CASE("a client's presence is stored when it changes, and not as time passes") {
    using namespace duraq::detail;
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const std::uint32_t id = at.subscribe(session, true, {.keep_alive_count = 1});
    const auto noted = [&] {
        at.settle();
        return read_presence(store_access::engine_of(at.disk->store())->storage(), id).value_or(presence{});
    };
    const auto writes_in_minutes = [&](bool publishes) {
        const duraq::change_id before = at.disk->store().last_change();
        for (int seconds = 0; seconds < 150; ++seconds) {
            publishes ? void(at.publish(session)) : at.pass_ms(1000);
            at.settle();
        }
        return at.disk->store().last_change() != before;
    };
    CHECK(noted().connected);
    CHECK_FALSE(writes_in_minutes(true));

    const duraq::ticks left_at = at.limits.wall_clock();
    at->close_session(session, false);
    const presence away = noted();
    CHECK((!away.connected && away.last_seen == left_at));
    CHECK(away.expires == left_at + (36'000 * duraq::ticks_per_second));
    CHECK_FALSE(writes_in_minutes(false));

    at.kill();
    at.pass_ms(3'600'000);
    at.start();
    CHECK(noted().last_seen == left_at);
    CHECK(noted().expires == at.limits.wall_clock() + (36'000 * duraq::ticks_per_second));
    CHECK(at->erase_for_host(id));
    CHECK(noted().last_seen == 0);
}

TEST_SUITE_END();
