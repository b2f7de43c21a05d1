#pragma once

#include "golden_contents.hpp"

#include <map>

// What format-3/recordings holds: named readers, recordings and their bookmarks. Those files are never written again,
// so nothing here may change its meaning.
namespace golden {

/// A server that keeps every user, with a clock that only its calls move.
class keeping_server {
public:
    explicit keeping_server(const std::string& path)
        : store_{{.durable_subscriptions_enabled = true},
                 [path] { return duraq::detail::any_storage{duraq::lmdb_storage{path}}; },
                 {.commit_interval = std::chrono::hours{1}, .log = nullptr}} {
        REQUIRE(services.restore());
    }

    [[nodiscard]] subscriptions::store_type& store() { return store_.store(); }

    /// A client of the user alice, whose item 1 is on Level and item 2 on events.
    duraq::session_id subscribe(const std::string& application, bool asks_for_durable) {
        const duraq::session_id session = log_in(application);
        const std::uint32_t id = services.create_subscription(session, {}).value.id;
        if (asks_for_durable) REQUIRE(services.set_subscription_durable(session, id, 0));
        REQUIRE(services.create_item(session, id, {.id = 1, .target = {.node = "Level"}}));
        REQUIRE(services.create_item(session, id, {.id = 2, .target = {.node = "Plant", .attribute_id = 12}}));
        return session;
    }

    [[nodiscard]] duraq::session_id log_in(const std::string& application) {
        return services.open_session({duraq::token_type::user_name, "alice", application});
    }

    void sample(int first, int last) {
        const duraq::item_record& level = recordings_.at("Level");
        for (int number = first; number <= last; ++number)
            REQUIRE(services.sample(level.subscription_id, level.id, {number * 1.0, 0, time_, time_}) == 0);
    }

    void raise_event(const std::string& event) {
        const duraq::item_record& plant = recordings_.at("Plant");
        REQUIRE(services.report_event(plant.subscription_id, plant.id, event) == 0);
    }

    /// The next message with notifications.
    engine::response publish(duraq::session_id session) {
        services.publish(session, 0);
        for (int seconds = 0; seconds < 60; ++seconds) {
            time_ += duraq::ticks_per_second;
            store().sync();
            for (const engine::response& answer : services.poll()) {
                if (!answer.message.is_keep_alive()) return answer;
                services.publish(session, 0);
            }
        }
        FAIL("no message came");
        return {};
    }

private:
    duraq::ticks time_ = start;
    std::map<std::string, duraq::item_record> recordings_;
    subscriptions store_;

public:
    engine services{store_,
                    {.steady_clock = [this] { return time_; },
                     .wall_clock = [this] { return time_; },
                     .keep = [](const duraq::identity&) { return duraq::keep_terms{.pace = std::nullopt}; },
                     .on_sampling = [this](const duraq::identity&,
                                           const duraq::item_record& one) { recordings_[one.target.node] = one; }}};
};

/// The good values, and whether a report of the downtime ends them.
inline std::string levels_in(const engine::message& message) {
    std::string text;
    for (const auto& one : message.data_changes) {
        const bool is_report = (one.content.status & 0xFFFF'0000U) == duraq::status::bad_no_communication;
        text += is_report ? std::string{"down"} : fmt::format("{} ", one.content.value);
    }
    return text;
}

/// Part of it is in the storage, and the rest only in the side files.
inline void write_recordings(keeping_server& server) {
    auto forwarded = server.store().data_queue<double>("forwarded", readings_options);
    auto fast = forwarded.reader("fast");
    auto slow = forwarded.reader("slow");
    for (int number = 1; number <= 2000; ++number) forwarded.push(reading(number));
    fast.pop(1500);
    slow.skip(3);

    const duraq::session_id asking = server.subscribe("urn:asking", true);
    const duraq::session_id plain = server.subscribe("urn:plain", false);
    server.sample(1, 3);
    REQUIRE(server.publish(asking).subscription_id == 1);
    const engine::response sent = server.publish(plain);
    REQUIRE(levels_in(sent.message) == "1 2 3 ");
    server.store().commit();

    REQUIRE(server.services.acknowledge(plain, {sent.subscription_id, sent.message.sequence_number}) == 0);
    REQUIRE(server.services.close_session(plain, true) == 0);
    server.sample(4, 6);
    server.raise_event("alarm");
    fast.pop(100);
    forwarded.reader("late").pop(1990);
    std::ignore = forwarded.reader("gone");
    forwarded.erase_reader("gone");
    server.store().sync();
}

inline void check_recordings(const std::string& path) {
    CAPTURE(path);
    keeping_server server{path};
    auto forwarded = server.store().data_queue<double>("forwarded");
    CHECK(forwarded.readers() == std::vector<duraq::reader_info>{{"fast", 400, 0}, {"slow", 1997, 3}, {"late", 7, 0}});
    CHECK(testing::same(forwarded.reader("fast").pop(1).at(0), reading(1601)));
    const auto slowest = forwarded.reader("slow").pop(9999);
    CHECK(slowest.front().overflow());
    for (int number = 3; const auto& found : slowest) REQUIRE(found.value == reading(++number).value);

    // This client has acknowledged three values, and then deleted its subscription.
    const engine::message renewed = server.publish(server.subscribe("urn:plain", false)).message;
    CHECK(levels_in(renewed) == "4 5 6 down");
    CHECK(notation(renewed.events) == "ealarm OVF");

    // This one was sent three values in a stored message, and has acknowledged nothing.
    const duraq::session_id asking = server.log_in("urn:asking");
    REQUIRE(server.services.transfer(asking, 1, false).value == std::vector<std::uint32_t>{1});
    CHECK(levels_in(server.services.republish(asking, 1, 1).value) == "1 2 3 ");
    CHECK(levels_in(server.publish(asking).message) == "4 5 6 down");
}

} // namespace golden
