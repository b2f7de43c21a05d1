// Items whose values cannot be stored or read.

#include "support/subscribed.hpp"

using namespace testing;
using duraq::queue_kind;
namespace status = duraq::status;

namespace {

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

TEST_SUITE_BEGIN("item_failures");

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

TEST_SUITE_END();
