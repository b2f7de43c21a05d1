// A new item that equals a kept one.

#include "support/keeping_server.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;
using duraq::monitoring_mode;
using duraq::security_mode;
using duraq::token_type;
namespace status = duraq::status;

TEST_SUITE_BEGIN("take_over");

TEST_CASE("first what was never acknowledged, then the backlog, then live values") {
    keeping_server at;
    at.limits.messages_ahead = 1;
    at.start();
    const client first = at.connect({.max_notifications = 2});
    const auto item = at.watch(first, at.item_for("a", {.client_handle = 7}));
    for (int value = 1; value <= 10; ++value) at->sample(first.id, item, {1.0 * value, 0, 100 + value, 200 + value});
    at->acknowledge(first.session, {first.id, at.publish(first.session).message.sequence_number});
    at->publish(first.session, 0);
    at->publish(first.session, 0);
    REQUIRE(at.settle().size() == 2);
    REQUIRE(at->find_subscription(first.id)->unacknowledged.size() == 3);
    SUBCASE("deleted") {
        at->delete_subscription(first.session, first.id);
        CHECK(at->acknowledge(first.session, {first.id, 2}) == status::bad_subscription_id_invalid);
    }
    SUBCASE("timed out") {
        at->close_session(first.session, false);
    }
    SUBCASE("lingering") {
        at->channel_closed(first.session);
    }
    SUBCASE("restarted") {
        at.kill_and_start();
    }
    at.told();
    const client second = at.connect();
    duraq::item_record wanted = at.item_for("a", {.client_handle = 8, .sampling_interval_ms = 5, .host_data = "own"});
    wanted.id = 900;
    CHECK(at->would_take_over(second.session, second.id, wanted));
    CHECK(at.watch(second, wanted) == 900);
    CHECK_FALSE(at->would_take_over(second.session, second.id, wanted));
    CHECK(at.told() == fmt::format("taken {}; deleted {}; ", item, first.id));
    CHECK(at->last_pushed(second.id, 900)->value == 10);
    at.sample(second.id, 900, {10, 11});
    const auto reply = at.next_message(second);
    CHECK(notation(reply) == "3 4 5 6 7 8 9 10 11");
    CHECK(reply.message.data_changes.front() ==
          duraq::notification<duraq::data_value<double>>{900, 8, {3, 0, 103, 203}});
    CHECK(at.stored() == "1 subscriptions, 1 items, 1 messages");
}

TEST_CASE("items that are taken one by one, with kills and further take-overs between, keep their order") {
    keeping_server at;
    at.render_overflow = [](const duraq::item_record&, duraq::ticks) { return "lost"; };
    at.start();
    const client first = at.connect();
    const auto values = at.watch(first, "a");
    const auto events = at.watch(first, "events");
    std::string all;
    for (int value = 1; value <= 3000; ++value) {
        at.sample(first.id, values, {value * 0.1});
        all += fmt::format("{}{}", value == 1 ? "" : " ", value * 0.1);
        if (value % 1000 != 500) continue;
        at->report_event(first.id, events, std::to_string(value));
        if (value == 1500) at->mark_gap(first.id, events);
        at.next_message(first);
    }
    for (const std::uint32_t most : {700U, 1U, 2600U, 0U}) {
        at.kill_and_start();
        const client next = at.connect({.max_notifications = most});
        at.watch(next, "a");
        if (most != 0) REQUIRE(at.next_message(next).message.data_changes.size() == most);
    }
    at.kill_and_start();
    const client last = at.connect({.max_notifications = 450});
    at.watch(last, "a");
    const auto part = at.next_message(last);
    at->acknowledge(last.session, {last.id, part.message.sequence_number});
    at.kill_and_start();
    const client transferred{at.take_over(last.id), last.id};
    CHECK(notation(part) + " " + at.drain(transferred) == all);
    at.watch(transferred, "events");
    CHECK(at.drain(transferred) == "e500 e1500 OVF e2500");
    CHECK(at.stored() == "1 subscriptions, 2 items, 0 messages");
}

TEST_CASE("only the same owner and application take over, and only an equal item") {
    keeping_server at;
    at.start();
    const duraq::identity panel{token_type::anonymous, "", "urn:panel", security_mode::sign};
    const duraq::item_record wanted = at.item_for("a");
    for (const duraq::identity& owner : {alice, panel}) {
        const client first = at.connect({}, owner);
        at.sample(first.id, at.watch(first, wanted), {1});
        at->close_session(first.session, true);
    }
    for (const duraq::identity& other :
         std::vector<duraq::identity>{{token_type::user_name, "bob", alice.application_uri},
                                      {token_type::certificate, "alice", alice.application_uri},
                                      {token_type::user_name, "alice", "urn:other"},
                                      {token_type::anonymous, "", alice.application_uri, security_mode::sign},
                                      {token_type::anonymous, "", "urn:panel"}}) {
        const client stranger = at.connect({}, other);
        at.watch(stranger, wanted);
        CHECK(at.drain(stranger) == "");
    }
    const client second = at.connect();
    std::vector others(7, wanted);
    others[0].target.namespace_uri = others[1].target.node = others[2].target.index_range = "1";
    others[3].target.encoding = others[4].settings.encoded_filter = "1";
    others[5].target.attribute_id = 4;
    others[6].settings.filter.trigger = duraq::data_change_trigger::status;
    for (const duraq::item_record& other : others) at.watch(second, other);
    CHECK(at.drain(second) == "");
    for (const client& owner : {second, at.connect({}, panel)}) {
        at.watch(owner, wanted);
        CHECK(at.drain(owner) == "1");
    }
}

TEST_CASE("the match follows a modified filter, a deleted item and a session's new user") {
    keeping_server at;
    at.start();
    const duraq::identity carol{token_type::user_name, "carol"};
    const duraq::item_settings filtered{.filter = {.deadband = duraq::deadband_type::absolute, .range_low = NAN}};
    const client first = at.connect();
    const auto item = at.watch(first, "a");
    const auto deleted = at.watch(first, "b");
    at.sample(first.id, item, {1});
    at.sample(first.id, deleted, {2});
    REQUIRE(at->modify_item(first.session, first.id, item, filtered));
    at->delete_item(first.session, first.id, deleted);
    at->update_session(first.session, carol);
    at->close_session(first.session, true);
    const client before = at.connect();
    CHECK_FALSE(at->would_take_over(before.session, before.id, at.item_for("a", filtered)));
    const client second = at.connect({}, carol);
    for (const char* node : {"a", "b"}) at.watch(second, node);
    CHECK(at.drain(second) == "");
    at.watch(second, at.item_for("a", filtered));
    CHECK(at.drain(second) == "1");
}

TEST_CASE("a client that is publishing keeps its items, and one that has fallen silent does not") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    const auto item = at.watch(first, "a");
    at.watch(first, "b");
    const client second = at.connect();
    const auto is_open = [&] { return at->would_take_over(second.session, second.id, at.item_for("a")); };
    for (int round = 0; round < 5; ++round) {
        at.publish(first.session);
        CHECK_FALSE(is_open());
    }
    at.reactivate(first);
    CHECK_FALSE(is_open());

    SUBCASE("with no request left") {}
    SUBCASE("with requests left") {
        for (int count = 0; count < 5; ++count) at->publish(first.session, 0);
    }
    at.sample(first.id, item, {1});
    for (int seconds = 0; seconds < 10; ++seconds) at.pass_ms(1000), at.settle();
    CHECK_FALSE(is_open());
    at.pass_ms(2000);
    CHECK(is_open());
    at->note_request(first.session);
    CHECK_FALSE(is_open());
    const client own{first.session, at->create_subscription(first.session, {}).value.id};
    at.pass_ms(10'000), at.settle();
    at.sample(first.id, item, {2});
    for (int seconds = 0; seconds < 12; ++seconds) at.pass_ms(1000), at.settle();
    CHECK_FALSE(at->would_take_over(own.session, own.id, at.item_for("a")));
    at.watch(second, "a");
    CHECK(at.told() == fmt::format("taken {}; left {}; ", item, first.id));
    at->channel_closed(first.session), at.settle();
    at->update_session(first.session, alice);
    const auto farewell = at.publish(first.session);
    CHECK((farewell.subscription_id == first.id && farewell.message.status_change == status::bad_timeout));
    CHECK(at.drain(second) == "1 2");
}

TEST_CASE("among equal items, the one whose client left first is taken first") {
    keeping_server at;
    at.start();
    const client left_last = at.connect();
    const client left_first = at.connect();
    at.sample(left_last.id, at.watch(left_last, "a"), {2});
    at.sample(left_first.id, at.watch(left_first, "a"), {1});
    for (const client& one : {left_first, left_last}) {
        at->close_session(one.session, true);
        at.pass_ms(5000), at.settle();
    }
    const client next = at.connect();
    for (const char* expected : {"1", "2", ""}) {
        at.watch(next, "a");
        CHECK(at.drain(next) == expected);
    }
}

TEST_CASE("neither a smaller queue nor a mode that does not report drops the backlog") {
    for (const auto mode : {monitoring_mode::disabled, monitoring_mode::sampling}) {
        keeping_server at;
        at.terms.min_queue_size = 2;
        at.start();
        const client first = at.connect({.max_notifications = 1});
        at.sample(first.id, at.watch(first, at.item_for("a", {.queue_size = 5})), {1, 2, 3, 4, 5});
        at.publish(first.session);
        at->close_session(first.session, true);
        const client second = at.connect();
        duraq::item_record wanted = at.item_for("a");
        wanted.mode = mode;
        const auto item = at.watch(second, wanted);
        CHECK(at->find_item(second.id, item)->settings.queue_size == 5);
        CHECK(at->modify_item(second.session, second.id, item, {}).value.queue_size == 4);
        CHECK(at.drain(second) == "");
        at.kill_and_start();
        const client third{at.take_over(second.id), second.id};
        at->set_monitoring_mode(third.session, third.id, item, monitoring_mode::reporting);
        CHECK(at.drain(third) == "1 2 3 4 5");
    }
}

TEST_CASE("disabling or deleting an item drops what it inherited") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    for (const char* node : {"a", "b"}) at.sample(first.id, at.watch(first, node), {1});
    at.publish(first.session);
    at->close_session(first.session, true);
    const client second = at.connect();
    const auto disabled = at.watch(second, "a");
    const auto deleted = at.watch(second, "b");
    CHECK(at.stored() == "1 subscriptions, 2 items, 2 messages");
    at->delete_item(second.session, second.id, deleted);
    for (const auto mode : {monitoring_mode::disabled, monitoring_mode::reporting})
        at->set_monitoring_mode(second.session, second.id, disabled, mode);
    CHECK(at.drain(second) == "");
    CHECK(at.stored() == "1 subscriptions, 1 items, 0 messages");
}

TEST_CASE("the client ends with the present value, and gets nothing together with the answer that creates its item") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    const auto item = at.watch(first, "a");
    at.sample(first.id, item, {1});
    std::string expected = "2";
    SUBCASE("all was acknowledged") {
        at.drain(first);
    }
    SUBCASE("an older message was not") {
        at.publish(first.session);
        expected = "1 2";
    }
    at.sample(first.id, item, {2});
    at.drain(first);
    at->close_session(first.session, true);
    const client second = at.connect({.publishing_interval_ms = 10, .keep_alive_count = 1000});
    at.publish(second.session);
    at->publish(second.session, 0);
    at.sample(second.id, at.watch(second, "a"), {2});
    at.pass_ms(5000);
    CHECK(at.settle().empty());
    at.pass_ms(490);
    CHECK(at.settle().empty());
    at.pass_ms(10);
    CHECK(notation(at.settle().at(0)) == expected);
}

TEST_CASE("a message that was evicted or is damaged leaves a mark") {
    keeping_server at;
    at.limits.max_retained_messages = at.limits.max_publish_requests = 1;
    at.start();
    const client first = at.connect();
    const auto values = at.watch(first, "a");
    const auto events = at.watch(first, "events");
    const auto send = [&](double value) {
        at.sample(first.id, values, {value});
        at->report_event(first.id, events, fmt::format("{}", value));
        at.publish(first.session);
    };
    for (const double value : {1, 2, 3}) send(value);
    std::string expected = "2* 3 4 OVF e2 e3 e4";
    SUBCASE("evicted") {
        send(4);
    }
    SUBCASE("damaged") {
        at.sample(first.id, values, {4});
        at.disk->store().commit();
        at.kill();
        const duraq::storage_write broken{.key = std::string_view{"rm\0\0\0\1\0\0\0\3", 10}, .value = "broken"};
        REQUIRE(broken.key == duraq::detail::keys::of(duraq::detail::keys::messages, first.id, 3));
        duraq::lmdb_storage{at.disk.path()}.apply({&broken, 1});
        at.start();
        expected = "1 2 4* e1 e2 OVF";
    }
    at->close_session(first.session, true);
    const client second = at.connect();
    for (const char* node : {"a", "events"}) at.watch(second, node);
    CHECK(at.drain(second) == expected);
}

TEST_CASE("a take-over reads no more than the last block of the backlog, and does not write it") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    const auto item = at.watch(first, "a");
    for (int value = 0; value < 30'000; ++value) at->sample(first.id, item, {value * 0.1});
    at->close_session(first.session, true);
    const client second = at.connect();
    at.disk->store().commit();
    const std::uint64_t written = at.disk.spy.bytes_written.exchange(0);
    at.watch(second, "a");
    at.disk->store().commit();
    CHECK(at.disk.spy.blocks_read <= 1);
    CHECK(at.disk.spy.bytes_written < written / 20);
}

TEST_CASE("a store that is halfway through a take-over is verified, exported, salvaged and listed") {
    keeping_server at;
    at.start();
    const client first = at.connect({.max_notifications = 3});
    at.sample(first.id, at.watch(first, "b"), {11, 12});
    at.sample(first.id, at.watch(first, "a"), {1, 2});
    at.publish(first.session);
    at->close_session(first.session, true);
    at.watch(at.connect(), "a");
    at.launch();
    const std::string path = at.disk.path();
    CHECK(duraq::verify_store(path).empty());
    const auto listed = duraq::store_reader{path}.subscriptions();
    REQUIRE(listed.size() == 2);
    CHECK((listed[0].record.kept == duraq::keep_state{.left = true} && listed[1].record.kept == duraq::keep_state{}));
    duraq::export_store(path, path + ".archive");
    duraq::import_store(path + ".archive", path + ".imported");
    fs::remove_all(path);
    CHECK(duraq::salvage_store(path + ".imported", path).empty());
    at.start();
    const client last = at.connect();
    for (const char* node : {"a", "b"}) at.watch(last, node);
    CHECK(at.drain(last) == "1 2 11 12");
}

TEST_SUITE_END();
