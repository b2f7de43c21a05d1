// Publish, acknowledgements and Republish.

#include "support/subscribed.hpp"

using namespace testing;
using duraq::queue_kind;
namespace status = duraq::status;
using numbers = std::vector<std::uint32_t>;

TEST_SUITE_BEGIN("publish");

TEST_CASE("an overflow event is rendered once, and republished after its item is gone") {
    subscribed at{{}, [](server& own) {
                      own.render_overflow = [](const duraq::item_record& item, duraq::ticks) {
                          return item.settings.encoded_filter;
                      };
                  }};
    const auto item = at.monitor(at.session, at.id, {.encoded_filter = "select"}, queue_kind::event);
    CHECK(at->mark_gap(at.id, item) == status::good);
    const auto sent = at.publish(at.session).message;
    CHECK(sent.events.at(0).content.overflow);
    CHECK(sent.events.at(0).content.value == "select");
    at->delete_item(at.session, at.id, item);
    at.maybe_restart();
    CHECK(at->republish(at.session, at.id, 1).value == sent);
}

TEST_CASE("a keep-alive carries the next number without using it, and with publishing off items still queue") {
    subscribed at{{.keep_alive_count = 3}};
    const auto item = at.monitor(at.session, at.id);
    CHECK(at->set_publishing_mode(at.session, at.id, false) == status::good);
    at.maybe_restart();
    at.sample(at.id, item, {1});
    const auto first = at.publish(at.session);
    const auto second = at.publish(at.session);
    CHECK((first.message.is_keep_alive() && second.message.is_keep_alive()));
    CHECK(second.message.publish_time - first.message.publish_time == 3 * duraq::ticks_per_second);
    CHECK(second.message.sequence_number == 1);
    CHECK(second.available_sequence_numbers.empty());
    CHECK(at->republish(at.session, at.id, 1).status == status::bad_message_not_available);

    at->set_publishing_mode(at.session, at.id, true);
    const auto third = at.publish(at.session);
    CHECK(notation(third) == "1");
    CHECK(third.message.sequence_number == 1);
}

TEST_CASE("an acknowledgement names one message, and Republish keeps what it returns") {
    subscribed at{{.max_notifications = 1}};
    at.sample(at.id, at.monitor(at.session, at.id), {1, 2, 3});
    const auto first = at.publish(at.session);
    CHECK(first.more_notifications);
    at.publish(at.session);
    const auto third = at.publish(at.session, {{at.id, 2}, {at.id, 2}, {at.id, 3}, {at.id + 1, 1}});
    CHECK(third.acknowledgement_results == numbers{0, status::bad_sequence_number_unknown,
                                                   status::bad_sequence_number_unknown,
                                                   status::bad_subscription_id_invalid});
    CHECK(third.available_sequence_numbers == numbers{1, 3});
    CHECK_FALSE(third.more_notifications);
    at.maybe_restart();
    for (int time = 0; time < 2; ++time) CHECK(at->republish(at.session, at.id, 1).value == first.message);
    CHECK(at->republish(at.session, at.id, 2).status == status::bad_message_not_available);
}

TEST_CASE("messages respect a byte limit, and what can never fit is reported") {
    subscribed at{{.max_bytes = 300}};
    const auto item = at.monitor(at.session, at.id, {.queue_size = 100}, queue_kind::event);
    for (const std::size_t size : {100U, 100U, 100U, 400U, 10U}) at->report_event(at.id, item, std::string(size, 'x'));
    CHECK(at.publish(at.session).message.events.size() == 2);
    CHECK(at.next() == "e" + std::string(100, 'x') + " OVF exxxxxxxxxx");
    for (const std::uint32_t number : {1U, 2U}) CHECK(at->acknowledge(at.session, {at.id, number}) == status::good);

    const auto small = at->open_session(alice, 60);
    const auto verbose = at.monitor(at.session, at.id, {.queue_size = 5, .diagnostics_mask = 1});
    at->sample(at.id, verbose, {.value = 1, .diagnostics = std::string(100, 'd')});
    at.sample(at.id, verbose, {2});
    CHECK(at->transfer(small, at.id, false));
    const auto reply = at.publish(small);
    REQUIRE(reply.message.data_changes.size() == 1);
    CHECK(reply.message.data_changes[0].content.status == status::bad_encoding_limits_exceeded);
    CHECK(at->republish(small, at.id, 3).value == reply.message);
    CHECK(notation(at.publish(small)) == "2");
}

TEST_CASE("retention is bounded in messages and bytes, and the oldest goes first") {
    subscribed at{{.max_notifications = 1},
                  [](server& own) { own.limits.max_retained_messages = 3, own.limits.max_retained_bytes = 1000; }};
    const auto item = at.monitor(at.session, at.id, {.queue_size = 100}, queue_kind::event);
    for (const std::size_t size : {1U, 1U, 1U, 600U, 600U}) at->report_event(at.id, item, std::string(size, 'x'));
    for (int count = 0; count < 3; ++count) at.publish(at.session);
    CHECK(at.publish(at.session).available_sequence_numbers == numbers{2, 3, 4});
    CHECK(at.publish(at.session).available_sequence_numbers == numbers{5});
    CHECK(at->statistics().messages_evicted == 4);
}

TEST_CASE("from 0xFFFFFFFE, four messages and a restart: the numbers wrap, and the first is evicted first") {
    server at;
    at.limits.max_retained_messages = 4;
    at.start();
    auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true, {.max_notifications = 1}, 0xFFFFFFFE);
    at.sample(id, at.monitor(session, id), {1, 2, 3, 4, 5});
    for (int count = 0; count < 4; ++count) at.publish(session);
    at.kill_and_start();
    session = at->open_session(alice);
    CHECK(at->transfer(session, id, false).value == numbers{0xFFFFFFFE, 0xFFFFFFFF, 1, 2});
    CHECK(at.publish(session).available_sequence_numbers == numbers{0xFFFFFFFF, 1, 2, 3});
}

TEST_CASE("50 items of 10,000 values, 100 a message: all arrive and no item starves") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true, {.max_notifications = 100});
    for (std::uint32_t handle = 0; handle < 50; ++handle) {
        const auto item = at.monitor(session, id, {.client_handle = handle, .queue_size = 10'000});
        for (int value = 0; value < 10'000; ++value) at->sample(id, item, {.value = 1.0 * value});
    }
    at.pass_ms(1000);
    std::array<int, 50> received{};
    int faults = 0;
    int widest_lead = 0;
    std::vector<duraq::acknowledgement> seen;
    for (bool more = true; more;) {
        for (int request = 0; request < 50; ++request) at->publish(session, 0, std::exchange(seen, {}));
        const auto replies = at.settle();
        REQUIRE(!replies.empty());
        for (const auto& reply : replies) {
            faults += reply.message.data_changes.size() > 100 ? 1 : 0;
            for (const auto& change : reply.message.data_changes)
                faults += change.content.value != received.at(change.client_handle)++ ? 1 : 0;
            widest_lead = std::max(widest_lead, std::ranges::max(received) - std::ranges::min(received));
            seen.push_back({id, reply.message.sequence_number});
            more = reply.more_notifications;
        }
    }
    CHECK(faults == 0);
    CHECK(std::ranges::count(received, 10'000) == 50);
    CHECK(widest_lead < 500);
}

TEST_CASE("the higher priority goes first, and equals take turns") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    double value = 0;
    for (const int priority : {1, 1, 9}) {
        const auto id =
            at.subscribe(session, true, {.max_notifications = 1, .priority = static_cast<std::uint8_t>(priority)});
        value += 10;
        at.sample(id, at.monitor(session, id), {value, value + 1});
    }
    std::string order;
    for (int count = 0; count < 6; ++count) order += notation(at.publish(session)) + " ";
    CHECK(order == "30 31 10 20 11 21 ");
}

TEST_CASE("a message is released only once it is on disk, and many share one commit") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    std::uint32_t id = 0;
    for (int count = 0; count < 21; ++count) {
        id = at.subscribe(session, count != 0);
        at.sample(id, at.monitor(session, id), {1});
    }
    at.pass_ms(1000);
    CHECK(at->poll().empty());
    CHECK(at->needs_request(session));
    for (std::uint64_t handle = 0; handle < 21; ++handle) at->publish(session, handle);
    CHECK_FALSE(at->needs_request(session));
    const std::uint64_t batches = at.disk.spy.batches;
    CHECK(at->poll().size() == 1);
    CHECK(at.disk.spy.batches == batches);
    CHECK(at->waits_for_disk());
    CHECK(at->republish(session, id, 1).status == status::bad_message_not_available);

    at.disk.spy.fail_writes = true;
    CHECK(at.settle().empty());
    at.disk.spy.fail_writes = false;
    CHECK(at.settle().size() == 20);
    CHECK(at.disk.spy.batches == batches + 1);
    CHECK_FALSE(at->waits_for_disk());
}

TEST_CASE("messages can go to disk ahead of their requests") {
    server at;
    at.limits.messages_ahead = 2;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true, {.max_notifications = 1});
    at.sample(id, at.monitor(session, id), {1, 2, 3, 4, 5, 6});
    at.publish(session);
    CHECK(at->statistics().messages == 1);
    at->publish(session, 0);
    at->publish(session, 0);
    CHECK(at.settle().size() == 2);
    at.settle();
    at->publish(session, 0);
    const auto replies = at->poll();
    REQUIRE(replies.size() == 1);
    CHECK(notation(replies[0]) == "4");
    CHECK(replies[0].available_sequence_numbers == numbers{1, 2, 3, 4});
    CHECK(notation(at.publish(at.take_over(id))) == "5");
}

TEST_CASE("every Publish request gets one response") {
    server at;
    at.limits.max_publish_requests = 2;
    at.start();
    const auto session = at->open_session(alice);
    CHECK_FALSE(at->next_deadline());
    CHECK(at.publish(duraq::session_id{99}).status == status::bad_session_id_invalid);
    CHECK(at.publish(session).status == status::bad_no_subscription);
    const auto id = at.subscribe(session, false);
    CHECK(at->next_deadline() == at.limits.steady_clock() + duraq::ticks_per_second);
    const auto outcomes = [&] {
        std::string text;
        for (const auto& reply : at->poll()) text += fmt::format("{}:{:x} ", reply.request_handle, reply.status);
        return text;
    };
    for (const std::uint64_t handle : {1U, 2U, 3U}) at->publish(session, handle);
    CHECK(outcomes() == "1:80780000 ");
    at->delete_subscription(session, id);
    CHECK(outcomes() == "2:80790000 3:80790000 ");
    at.subscribe(session, false);
    at->publish(session, 4);
    at->close_session(session, true);
    CHECK(outcomes() == "4:80260000 ");
}

TEST_CASE("a host takes back the requests that no message waits for") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    at.sample(id, at.monitor(session, id), {1});
    at.pass_ms(1000);
    for (const std::uint64_t handle : {1U, 2U, 3U}) at->publish(session, handle);
    CHECK(at->poll().empty());
    CHECK(at->withdraw_request(session) == 3);
    CHECK(at->withdraw_request(session) == 2);
    CHECK_FALSE(at->withdraw_request(session));
    const auto responses = at.settle();
    REQUIRE(responses.size() == 1);
    CHECK(responses.front().request_handle == 1);
}

TEST_SUITE_END();
