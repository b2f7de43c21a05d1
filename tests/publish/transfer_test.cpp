// Subscriptions' settings, durability, lifetimes and owners.

#include "support/server.hpp"

using namespace testing;
using duraq::security_mode;
using duraq::token_type;
namespace status = duraq::status;
using numbers = std::vector<std::uint32_t>;

namespace {

constexpr std::int64_t hour_ms = 3'600'000;

const duraq::identity bob{token_type::user_name, "bob", "urn:historian", security_mode::sign};

} // namespace

TEST_SUITE_BEGIN("transfer");

TEST_CASE("settings are revised, and the lifetime is at least three keep-alives") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto revised = [&](const duraq::subscription_settings& asked) {
        return at->create_subscription(session, asked).value.settings;
    };
    CHECK(revised({1000, 5, 10}) == duraq::subscription_settings{1000, 30, 10});
    CHECK(revised({NAN, 0, 0}) == duraq::subscription_settings{10, 3, 1});
    CHECK(revised({1000, 0xFFFFFFFF, 0xFFFFFFFF}) == duraq::subscription_settings{1000, 3600, 1200});
    CHECK(revised({1e300, 100, 100}) == duraq::subscription_settings{hour_ms, 3, 1});

    at.limits.max_retained_messages = 0;
    check_error(duraq::errc::invalid_argument, {"max_retained_messages"}, [&] { at.launch(); });
}

TEST_CASE("SetSubscriptionDurable checks in order, and sets the lifetime") {
    server at;
    at.disk.config.max_durable_subscription_lifetime_hours = 3600;
    SUBCASE("on") {}
    SUBCASE("off") {
        at.disk.config.durable_subscriptions_enabled = false;
    }
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, false, {.publishing_interval_ms = 900});
    const auto item = at.monitor(session, id);
    CHECK(at->set_subscription_durable(session, id + 1, 1).status == status::bad_subscription_id_invalid);
    CHECK(at->set_subscription_durable(at->open_session(alice), id, 1).status == status::bad_user_access_denied);
    CHECK(at->set_subscription_durable(session, id, 1).status == status::bad_invalid_state);
    at.sample(id, item, {1});
    const auto sent = at.publish(session).message;
    at->delete_item(session, id, item);
    if (!at.disk.config.durable_subscriptions_enabled) {
        CHECK(at->set_subscription_durable(session, id, 1).status == status::bad_not_supported);
        return;
    }
    CHECK(at->set_subscription_durable(session, id, 2).value == 2);
    CHECK(at->set_subscription_durable(session, id, 0).value == 3600);
    CHECK(at->find_subscription(id)->settings.lifetime_count == 14'400'000);

    CHECK(at->modify_subscription(session, id, {500, 100'000, 5}).value.lifetime_count == 100'000);
    const auto ordinary = at.subscribe(session, false);
    at.kill_and_start();
    CHECK(at->find_subscription(id)->settings == duraq::subscription_settings{500, 100'000, 5});
    CHECK(at->find_subscription(ordinary) == nullptr);
    const auto later = at.take_over(id);
    CHECK(at->republish(later, id, 1).value == sent);
    CHECK(at.subscribe(later, false) > ordinary);
    CHECK(at.monitor(later, id) > item);
}

TEST_CASE("storage that does not outlive the process gives no durable subscriptions") {
    duraq::subscription_store<double, std::string, duraq::policies<duraq::memory_storage>> store{
        {true}, [] { return duraq::memory_storage{}; }};
    recording_host<decltype(store)> host;
    CHECK(duraq::restore(store, host));
    CHECK_FALSE(store.supports_durable_queues());
}

TEST_CASE("an absent client uses up the lifetime, but not while the server is down, and expiry deletes the data") {
    server at;
    numbers deleted;
    at.limits.on_deleted = [&](std::uint32_t id) { deleted.push_back(id); };
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    at.sample(id, at.monitor(session, id), {1});
    at->close_session(session, false);
    at.pass_ms(6 * hour_ms);
    at.settle();
    at.kill();
    at.pass_ms(1000 * hour_ms);
    at.start();
    at.pass_ms((4 * hour_ms) - 1);
    at.settle();
    REQUIRE(deleted.empty());

    SUBCASE("expiry") {
        at.pass_ms(1);
        at.settle();
        CHECK(deleted == numbers{id});
        CHECK(at->statistics().subscriptions_expired == 1);
        at.kill_and_start();
        CHECK(at->transfer(at->open_session(alice), id, false).status == status::bad_subscription_id_invalid);
        CHECK(at.disk->store().queues().empty());
    }
    SUBCASE("a transfer starts it anew") {
        at.take_over(id);
        at.kill_and_start();
        at.pass_ms(9 * hour_ms);
        at.settle();
        CHECK(deleted.empty());
    }
}

TEST_CASE("a client that publishes keeps its subscription, and one that stops is told of the expiry") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, false, {1000, 6, 2});
    for (int count = 0; count < 20; ++count) CHECK(at.publish(session).message.is_keep_alive());
    at.pass_ms(6000);
    at.settle();
    const auto reply = at.publish(session);
    CHECK(reply.subscription_id == id);
    CHECK(reply.message.status_change == status::bad_timeout);
    CHECK(at.publish(session).status == status::bad_no_subscription);
}

TEST_CASE("after a restart only alice gets alice's subscription, and the others learn nothing") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    const auto item = at.monitor(session, id, {.client_handle = 5, .queue_size = 10});
    at.sample(id, item, {1});
    at.publish(session);
    at->close_session(session, false);
    at.sample(id, item, {2, 3});
    at.kill_and_start();

    for (const duraq::identity& stranger : {bob,
                                            {token_type::anonymous, "alice", "urn:historian", security_mode::sign},
                                            {token_type::certificate, "alice", "urn:historian", security_mode::sign}}) {
        const auto theirs = at->open_session(stranger);
        const auto refused = at->transfer(theirs, id, true);
        CHECK(refused.status == status::bad_user_access_denied);
        CHECK(refused.value.empty());
        CHECK(at->republish(theirs, id, 1).status == status::bad_subscription_id_invalid);
        CHECK(at->acknowledge(theirs, {id, 1}) == status::bad_subscription_id_invalid);
        CHECK(at->delete_subscription(theirs, id) == status::bad_subscription_id_invalid);
        CHECK(at->resend_data(theirs, id) == status::bad_user_access_denied);
        CHECK(at->get_monitored_items(theirs, id).status == status::bad_user_access_denied);
    }
    const auto hers = at->open_session({token_type::user_name, "alice", "urn:another"});
    CHECK(at->transfer(hers, id, false).value == numbers{1});
    CHECK(at->transfer(hers, id, false).status == status::bad_nothing_to_do);
    CHECK(at->get_monitored_items(hers, id).value == std::vector<duraq::item_handles>{{item, 5}});
    CHECK(notation(at.publish(hers)) == "2 3");
}

TEST_CASE("an anonymous client needs the same ApplicationUri and a signed channel") {
    const auto anonymous = [](const char* uri, security_mode mode) {
        return duraq::identity{token_type::anonymous, "", uri, mode};
    };
    const duraq::identity owner = anonymous("urn:a", security_mode::sign);
    CHECK(may_transfer(owner, owner));
    CHECK(may_transfer(owner, anonymous("urn:a", security_mode::sign_and_encrypt)));
    CHECK_FALSE(may_transfer(owner, anonymous("urn:b", security_mode::sign), true));
    CHECK_FALSE(may_transfer(anonymous("", security_mode::sign), anonymous("", security_mode::sign)));

    server at;
    for (const bool insecure : {false, true}) {
        at.limits.allow_insecure_transfer = insecure;
        at.start();
        const auto id = at.subscribe(at->open_session(owner), true);
        CHECK(at->transfer(at->open_session(anonymous("urn:a", security_mode::none)), id, false).status ==
              (insecure ? 0 : status::bad_user_access_denied));
    }
}

TEST_CASE("an issued token without a user id can transfer, but not be durable") {
    server at;
    at.start();
    const duraq::identity bearer{.token = token_type::issued, .issued_token = "token"};
    const auto session = at->open_session(bearer);
    const auto id = at.subscribe(session, false);
    CHECK(at->set_subscription_durable(session, id, 0).status == status::bad_not_supported);
    CHECK(at->transfer(at->open_session({.token = token_type::issued, .issued_token = "other"}), id, false).status ==
          status::bad_user_access_denied);
    at.take_over(id, bearer);
}

TEST_CASE("an adopted subscription keeps its id and numbers, and follows its session's identity") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    CHECK(at->adopt_subscription(session, {.id = 9000, .next_sequence_number = 7}));
    CHECK(at->adopt_subscription(session, {.id = 9000}).status == status::bad_subscription_id_invalid);
    CHECK(at->set_subscription_durable(session, 9000, 0));
    CHECK(at->update_session(session, {.token = token_type::issued}) == status::bad_not_supported);
    CHECK(at->update_session(session, bob) == status::good);
    at.kill_and_start();
    CHECK(at->transfer(at->open_session(alice), 9000, false).status == status::bad_user_access_denied);
    CHECK(at.publish(at.take_over(9000, bob)).message.sequence_number == 7);
    CHECK(at.disk->new_subscription_id() > 9000);
}

TEST_CASE("the old session is told of a transfer, which uses up no number") {
    server at;
    at.start();
    const auto before = at->open_session(alice);
    const auto id = at.subscribe(before, true);
    at.sample(id, at.monitor(before, id), {1});
    at->publish(before, 0);
    at.pass_ms(1000);
    CHECK(at->poll().empty());

    const auto after = at->open_session(alice);
    CHECK(at->transfer(after, id, false).value.empty());
    const auto told = at.settle();
    REQUIRE(told.size() == 1);
    CHECK(told[0].session == before);
    CHECK(told[0].message.status_change == status::good_subscription_transferred);
    const auto reply = at.publish(after);
    CHECK(reply.message.sequence_number == 1);
    CHECK(notation(reply) == "1");

    CHECK(at->transfer(before, id, false));
    CHECK(at->transfer(after, id, false));
    CHECK(at.publish(after).message.is_keep_alive());
}

TEST_CASE("the id of a subscription that could not be restored goes to no one else") {
    server at;
    at.disk.config.continue_on_restore_failure = true;
    at.start();
    const auto id = at.subscribe(at->open_session(alice), true);
    at.launch();
    recording_host<> host;
    host.on_recreate = [](restored& /*one*/) { throw std::runtime_error{"no"}; };
    CHECK(at->restore(host));
    CHECK(at->adopt_subscription(at->open_session(bob), {.id = id}).status == status::bad_subscription_id_invalid);
}

TEST_CASE("a message that is waiting when its subscription becomes durable is still sent") {
    server at;
    at.limits.messages_ahead = 1;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, false, {.max_notifications = 1});
    const auto item = at.monitor(session, id);
    for (int value = 0; value < 31; ++value) at.sample(id, item, {1.0 * value});
    at.pass_ms(1000);
    for (int count = 0; count < 30; ++count) at->publish(session, 0);
    CHECK(at.settle().size() == 30);
    at->delete_item(session, id, item);
    CHECK(at->set_subscription_durable(session, id, 0));
    CHECK(notation(at.publish(session)) == "30");
}

TEST_CASE("initial values and ResendData repeat the last value of reporting items with an empty queue") {
    server at;
    at.start();
    auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    const std::array items{at.monitor(session, id, {.queue_size = 2}), at.monitor(session, id), at.monitor(session, id),
                           at.monitor(session, id)};
    at.sample(id, items[0], {1, 2, 3});
    at.sample(id, items[1], {10});
    at.sample(id, items[2], {20});
    at.publish(session);
    at.sample(id, items[1], {11});
    at->set_monitoring_mode(session, id, items[2], duraq::monitoring_mode::sampling);
    at.kill_and_start();

    const auto values_in = [](const server::response& reply) {
        std::multiset<std::string> values;
        for (const auto& change : reply.message.data_changes) values.insert(notation(change.content));
        return values;
    };
    session = at->open_session(alice);
    CHECK(at->transfer(session, id, true));
    CHECK(values_in(at.publish(session)) == std::multiset<std::string>{"11", "3"});
    CHECK(at->resend_data(session, id) == status::good);
    CHECK(values_in(at.publish(session)) == std::multiset<std::string>{"11", "3"});
}

TEST_CASE("subscriptions are limited for each owner, session and server") {
    server at;
    at.limits.max_subscriptions = 4;
    at.limits.max_subscriptions_per_owner = 3;
    at.limits.max_subscriptions_per_session = 2;
    at.start();
    const auto refused = [&](duraq::session_id session) {
        return at->create_subscription(session, {}).status == status::bad_too_many_subscriptions;
    };
    const auto first = at->open_session(alice);
    at.subscribe(first, true);
    at.subscribe(first, true);
    CHECK(refused(first));
    const auto third = at.subscribe(at->open_session(alice), true);
    CHECK(at->transfer(first, third, false).status == status::bad_too_many_subscriptions);
    at.kill_and_start();
    CHECK(refused(at->open_session(alice)));
    const auto his = at->open_session(bob);
    at.subscribe(his, true);
    CHECK(refused(his));
    at->close_session(his, true);
    at.kill_and_start();
    CHECK_FALSE(refused(at->open_session(bob)));
}

TEST_CASE("a restore applies lowered limits and reports missing nodes, but only if it succeeds") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    at.sample(id, at.monitor(session, id), {1, 2, 3, 4, 5});
    at.disk.config.max_durable_notification_queue_size = 3;
    at.launch();
    recording_host<> host;
    host.on_recreate = [](restored& /*one*/) { throw std::runtime_error{"not yet"}; };
    CHECK_FALSE(at->restore(host));
    CHECK(at->find_subscription(id) == nullptr);
    CHECK(at.disk->store().queues().at(0).size == 5);

    host.on_recreate = [](restored& one) { one.items[0].report_missing_node(); };
    CHECK(at->restore(host));
    at.start();
    const auto reply = at.publish(at.take_over(id));
    CHECK(notation(reply) == "3* 4 5 0");
    CHECK(at.disk.log.has("drops 2 values"));
    CHECK(reply.message.data_changes.back().content.status == status::bad_node_id_unknown);
}

TEST_CASE("after a power cut the next value is flagged even if it is unchanged, and events get a marker") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    const auto item = at.monitor(session, id);
    at.monitor(session, id, {}, duraq::queue_kind::event);
    at.sample(id, item, {1});
    at.disk->store().sync();
    at.sample(id, item, {2, 1});
    at.kill();
    at.disk.lose_side_files();
    at.start();
    at.sample(id, item, {1});
    CHECK(notation(at.publish(at.take_over(id))) == "1 1* OVF");
}

TEST_CASE("a session may queue one more Publish request than it has subscriptions") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    for (int count = 0; count < 150; ++count) at.subscribe(session, false);
    for (std::uint64_t handle = 0; handle < 151; ++handle) at->publish(session, handle);
    CHECK(at.settle().empty());
    at->publish(session, 151);
    CHECK(at.settle().at(0).status == status::bad_too_many_publish_requests);
}

TEST_CASE("a session with a smaller limit gets unacknowledged notifications in messages that fit") {
    for (const bool is_killed : {false, true}) {
        server at;
        at.start();
        const auto first = at->open_session(alice);
        const auto id = at.subscribe(first, true);
        const auto item = at.monitor(first, id);
        for (const auto& values : {std::vector{1.0, 2.0}, {3.0, 4.0, 5.0}, {6.0}}) {
            for (const double value : values) at.sample(id, item, {value});
            std::ignore = at.publish(first);
        }
        const auto two_values = static_cast<std::uint32_t>(2 * (at.limits.notification_overhead_bytes + 8));
        const auto second = at->open_session(alice, two_values);
        CHECK(at->transfer(second, id, false).value == numbers{1});
        CHECK(at->republish(second, id, 2).status == status::bad_message_not_available);
        if (is_killed) at.kill_and_start();
        const auto reader = is_killed ? at.take_over(id) : second;
        std::string seen;
        for (const std::uint32_t number : {4U, 5U, 6U}) {
            const auto message = is_killed ? at->republish(reader, id, number).value : at.publish(reader).message;
            CHECK(message.sequence_number == number);
            seen += notation(message.data_changes) + ";";
        }
        CHECK(seen == "3 4;5;6;");
    }
}

TEST_SUITE_END();
