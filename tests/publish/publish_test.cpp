// Items, Publish, acknowledgements and Republish.

#include "support/server.hpp"

using namespace testing;
using duraq::monitoring_mode;
using duraq::queue_kind;
namespace status = duraq::status;
using numbers = std::vector<std::uint32_t>;

namespace {

/// A server with one session and one subscription, run once as an ordinary one and once as a durable one.
struct subscribed : server {
    explicit subscribed(const duraq::subscription_settings& settings = {},
                        const std::function<void(server&)>& configure = {}) {
        SUBCASE("ordinary") {}
        SUBCASE("durable") {
            durable = true;
        }
        if (configure) configure(*this);
        start();
        session = (*this)->open_session(alice);
        id = subscribe(session, durable, settings);
    }

    std::string next() { return notation(publish(session)); }

    /// For a durable subscription, what follows happens in a new process.
    void maybe_restart() {
        if (!durable) return;
        kill_and_start();
        session = take_over(id);
    }

    bool durable = false;
    duraq::session_id session{};
    std::uint32_t id = 0;
};

/// Flips a bit in the oldest stored block of every queue.
void damage_first_blocks(const std::string& path) {
    duraq::lmdb_storage storage{path};
    const std::string family{duraq::detail::keys::blocks};
    std::map<std::string, std::pair<std::string, std::string>> first_by_queue;
    storage.scan(family, family + '\xff', [&](std::string_view key, std::string_view value) {
        first_by_queue.try_emplace(std::string{key.substr(0, key.size() - sizeof(std::uint64_t))}, key, value);
        return true;
    });
    for (auto& [queue, block] : first_by_queue) {
        block.second.back() ^= 1;
        storage.apply(std::array{duraq::storage_write{.key = block.first, .value = block.second}});
    }
}

} // namespace

TEST_SUITE_BEGIN("publish");

TEST_CASE("size 2, absolute deadband 5: 0, 10, 12, 15 give 0 10 with no flag") {
    subscribed at;
    const auto item =
        at.monitor(at.session, at.id,
                   {.queue_size = 2, .filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = 5}});
    at.sample(at.id, item, {0, 10, 12, 15});
    CHECK(at.next() == "0 10");
    at.maybe_restart();
    at.sample(at.id, item, {14, 16});
    CHECK(at.next() == "16");
}

TEST_CASE("items are revised, modified, limited and deleted") {
    subscribed at{
        {}, [](server& own) { own.limits.max_items_per_subscription = 2, own.limits.min_sampling_interval_ms = 50; }};
    const auto create = [&](const duraq::item_record& record) { return at->create_item(at.session, at.id, record); };
    CHECK(create({.mode = monitoring_mode{3}}).status == status::bad_monitoring_mode_invalid);
    CHECK(create({.settings = {.filter = {.deadband = duraq::deadband_type::percent}}}).status ==
          status::bad_deadband_filter_invalid);
    const auto first = create({.settings = {.sampling_interval_ms = -1, .queue_size = 0xFFFFFFFF}}).value;
    CHECK(first.settings.queue_size == (at.durable ? 200'000 : 1000));
    CHECK(first.settings.sampling_interval_ms == 1000);
    CHECK(create({.id = first.id}).status == status::bad_monitored_item_id_invalid);
    CHECK(create({.id = 70}).value.settings.sampling_interval_ms == 50);
    CHECK(create({}).status == status::bad_too_many_monitored_items);

    for (const double value : {1, 2, 3, 4, 5}) at->sample(at.id, first.id, {value, 0, 11, 22, "dropped"});
    at.sample(at.id, 70, {9});
    const duraq::item_settings shrunk{8, 0, 3, duraq::discard::newest, duraq::timestamps_to_return::source};
    CHECK(at->modify_item(at.session, at.id, first.id, shrunk).value.queue_size == 3);
    CHECK(at->delete_item(at.session, at.id, 70) == status::good);
    at.maybe_restart();
    CHECK(at->delete_item(at.session, at.id, 70) == status::bad_monitored_item_id_invalid);
    CHECK(at->sample(at.id, 70, {}) == status::bad_monitored_item_id_invalid);
    CHECK(at->report_event(at.id, first.id, "wrong kind") == status::bad_monitored_item_id_invalid);
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "1 2 5*");
    CHECK(reply.message.data_changes.at(0) ==
          duraq::notification<duraq::data_value<double>>{first.id, 8, {1, 0, 11, 0}});
}

TEST_CASE("diagnostics and the sampling-interval overwrite apply where they are asked for") {
    subscribed at{{}, [](server& own) { own.disk.config.overwrite_within_sampling_interval = true; }};
    const auto item =
        at.monitor(at.session, at.id, {.sampling_interval_ms = 1, .queue_size = 5, .diagnostics_mask = 0x20});
    for (const int time : {0, 9999, 10'000}) at->sample(at.id, item, {1.0 * time, 0, 0, time, "why"});
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "9999 10000");
    CHECK(reply.message.data_changes.at(0).content.diagnostics == "why");
}

TEST_CASE("events overflow with a marker, and one that comes by two paths is queued once") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id, {.queue_size = 3}, queue_kind::event);
    for (const char* event : {"1", "2", "3", "4", "5", "5"})
        at->report_event(at.id, item, event, duraq::event_key{event});
    at.maybe_restart();
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "OVF e3 e4 e5");
    CHECK(at->republish(at.session, at.id, 1).value == reply.message);
}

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

TEST_CASE("disabled clears the queue and the baseline; sampling queues without reporting") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id);
    const auto set_mode = [&](monitoring_mode mode) {
        CHECK(at->set_monitoring_mode(at.session, at.id, item, mode) == status::good);
    };
    at.sample(at.id, item, {1, 2});
    set_mode(monitoring_mode::disabled);
    at.maybe_restart();
    at.sample(at.id, item, {3});
    set_mode(monitoring_mode::sampling);
    at.sample(at.id, item, {2, 4});
    CHECK(at.publish(at.session).message.is_keep_alive());
    set_mode(monitoring_mode::reporting);
    CHECK(at.next() == "2 4");
    CHECK(at->set_monitoring_mode(at.session, at.id, item, monitoring_mode{3}) == status::bad_monitoring_mode_invalid);
}

TEST_CASE("a triggering item releases what its linked sampling items hold") {
    subscribed at;
    const auto trigger = at.monitor(at.session, at.id);
    const auto linked = at.monitor(at.session, at.id);
    at->set_monitoring_mode(at.session, at.id, linked, monitoring_mode::sampling);
    const auto first = at->set_triggering(at.session, at.id, trigger, numbers{linked, 999}, numbers{linked}).value;
    CHECK(first.added == numbers{0, status::bad_monitored_item_id_invalid});
    CHECK(first.removed == numbers{status::bad_monitored_item_id_invalid});
    CHECK(at->set_triggering(at.session, at.id, trigger, numbers{linked}, numbers{linked}).value.removed == numbers{0});
    CHECK(at->set_triggering(at.session, at.id, trigger, {}).status == status::bad_nothing_to_do);
    at.maybe_restart();

    at.sample(at.id, linked, {1, 2});
    CHECK(at.next() == "");
    at.sample(at.id, trigger, {100});
    at.sample(at.id, linked, {3});
    CHECK(at.next() == "100 1 2");
    at.sample(at.id, trigger, {100});
    CHECK(at.next() == "");
    at->set_monitoring_mode(at.session, at.id, trigger, monitoring_mode::sampling);
    at.sample(at.id, trigger, {200});
    CHECK(at.next() == "3");

    at.maybe_restart();
    at->delete_item(at.session, at.id, linked);
    at.maybe_restart();
    CHECK(at->find_item(at.id, trigger)->links.empty());
}

TEST_CASE("a trigger brings a linked value even if overflow takes the one that it released") {
    subscribed at;
    const auto trigger = at.monitor(at.session, at.id);
    const auto linked = at.monitor(at.session, at.id, {.queue_size = 1});
    at->set_monitoring_mode(at.session, at.id, linked, monitoring_mode::sampling);
    REQUIRE(at->set_triggering(at.session, at.id, trigger, numbers{linked}));
    at.sample(at.id, linked, {101});
    at.sample(at.id, trigger, {1});
    at.sample(at.id, linked, {102});
    CHECK(at.next() == "1 102");
    at.sample(at.id, linked, {103});
    CHECK(at.next() == "");
    at->resend_data(at.session, at.id);
    CHECK(at.next() == "1 103");
}

TEST_CASE("a change bit is reported once, and its end is no change") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id, {.queue_size = 1});
    at.sample(at.id, item, {1});
    at->sample(at.id, item, {1, status::semantics_changed});
    at.sample(at.id, item, {2});
    at.maybe_restart();
    CHECK(at.publish(at.session).message.data_changes.at(0).content.status == status::semantics_changed);
    at->sample(at.id, item, {2, status::structure_changed});
    CHECK(at.next() == "2");
    at.sample(at.id, item, {2});
    CHECK(at.next() == "");
    at->resend_data(at.session, at.id);
    CHECK(at.publish(at.session).message.data_changes.at(0).content.status == status::good);
}

TEST_CASE("a deadband is only for the Value attribute") {
    subscribed at;
    const duraq::item_settings deadband{.filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = 1}};
    for (const std::uint32_t attribute : {4U, 12U}) {
        duraq::item_record wanted{.target = {.attribute_id = attribute}};
        const auto item = at->create_item(at.session, at.id, wanted).value.id;
        CHECK(at->modify_item(at.session, at.id, item, deadband).status == status::bad_filter_not_allowed);
        wanted.settings = deadband;
        CHECK(at->create_item(at.session, at.id, wanted).status == status::bad_filter_not_allowed);
    }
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

TEST_CASE("an item that cannot be read holds up no other, and loses nothing") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    const auto large = at.monitor(session, id, {.queue_size = 5000});
    for (int value = 0; value < 5000; ++value) at->sample(id, large, {.value = 1.0 * value});
    at.sample(id, at.monitor(session, id), {-1});
    at.disk->store().commit();
    at.disk.spy.fail_reads = true;
    CHECK(notation(at.publish(session)) == "-1");
    CHECK(at.publish(session).message.data_changes.at(0).content.status == status::bad_data_unavailable);
    CHECK(at.publish(session).message.is_keep_alive());
    CHECK(at.disk.log.has("injected read fault"));
    at.disk.spy.fail_reads = false;
    CHECK(at.publish(session).message.data_changes.size() == 5000);
}

TEST_CASE("damaged items say so once, keep their backlog, and hold up no other") {
    server at;
    at.start();
    auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true);
    const auto values = at.monitor(session, id, {.queue_size = 5000});
    const auto alarms = at.monitor(session, id, {.queue_size = 5000}, queue_kind::event);
    const auto healthy = at.monitor(session, id);
    for (int value = 0; value < 5000; ++value) {
        at->sample(id, values, {.value = 1.0 * value});
        at->report_event(id, alarms, "alarm");
    }
    at.disk->store().commit();
    at.kill();
    damage_first_blocks(at.disk.path());
    at.start();
    session = at.take_over(id);

    at.sample(id, healthy, {-1});
    CHECK(notation(at.publish(session)) == "-1");
    const auto told = at.publish(session).message;
    REQUIRE((told.data_changes.size() == 1 && told.events.size() == 1));
    CHECK(told.data_changes[0].item_id == values);
    CHECK(told.data_changes[0].content.status == status::bad_data_unavailable);
    CHECK(told.events[0].item_id == alarms);
    CHECK(told.events[0].content.overflow);
    CHECK(at->republish(session, id, told.sequence_number).value == told);
    CHECK(at.disk.log.has("damaged"));

    at.sample(id, healthy, {-2});
    CHECK(notation(at.publish(session)) == "-2");
    CHECK(at.publish(session).message.is_keep_alive());
    at->resend_data(session, id);
    CHECK(at.publish(session).message.events.size() == 1);
    CHECK(at.disk->store().queues().at(0).size == 5000);

    at.disk.options.skip_damaged_blocks = true;
    at.kill_and_start();
    const auto rest = at.publish(at.take_over(id)).message.data_changes;
    REQUIRE_FALSE(rest.empty());
    CHECK(rest.front().content.overflow());
}

TEST_CASE("a sample that is refused leaves a mark") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id, {.queue_size = 5, .diagnostics_mask = 1});
    at.sample(at.id, item, {1});
    CHECK(at->sample(at.id, item, {.value = 2, .diagnostics = std::string(70'000, 'x')}) ==
          status::bad_encoding_limits_exceeded);
    at.sample(at.id, item, {3});
    at->mark_gap(at.id, item);
    at.sample(at.id, item, {3});
    CHECK(at.next() == "1 3* 3*");
    CHECK(notation(at->last_pushed(at.id, item)) == "3");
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
