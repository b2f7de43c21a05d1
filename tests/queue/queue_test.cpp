// The one suite that runs on every combination of storage, size, serializer and staging.

#include "support/rig.hpp"

#include <duraq/serializer/boost.hpp>

using namespace testing;
using duraq::discard;
using duraq::errc;

namespace {

using packed_staged = rig<duraq::packed_serializer, duraq::staged>;
using packed_through = rig<duraq::packed_serializer, duraq::write_through>;
using native_staged = rig<duraq::native_serializer, duraq::staged>;
using native_through = rig<duraq::native_serializer, duraq::write_through>;
using boost_staged = rig<duraq::boost_serializer, duraq::staged>;
using boost_through = rig<duraq::boost_serializer, duraq::write_through>;
using all_rigs = std::tuple<packed_staged, packed_through, native_staged, native_through, boost_staged, boost_through>;

template <class Rig>
auto data(Rig& store, std::uint32_t id, const duraq::queue_options& options = {}) {
    return store->template data_queue<int>(id, options);
}

template <class Rig>
auto events(Rig& store, std::uint32_t id, const duraq::queue_options& options = {}) {
    return store->template event_queue<int>(id, options);
}

template <class Queue>
Queue filled(Queue queue, int last) {
    push_range(queue, 1, last);
    return queue;
}

template <class Queue>
std::string drained(Queue&& queue) {
    return notation(queue.pop(duraq::max_capacity));
}

} // namespace

TYPE_TO_STRING(packed_staged);
TYPE_TO_STRING(packed_through);
TYPE_TO_STRING(native_staged);
TYPE_TO_STRING(native_through);
TYPE_TO_STRING(boost_staged);
TYPE_TO_STRING(boost_through);

#define POLICY_TEST(name, function)                                                                                    \
    TEST_CASE_TEMPLATE_DEFINE(name, Rig, function##_case) {                                                            \
        on_every_setup<Rig>(function<Rig>);                                                                            \
    }                                                                                                                  \
    TEST_CASE_TEMPLATE_APPLY(function##_case, all_rigs)

TEST_SUITE_BEGIN("queue");

template <class Rig>
void discard_rules(Rig& store) {
    filled(data(store, 1, {3, discard::oldest}), 5);
    filled(data(store, 2, {3, discard::newest}), 5);
    filled(data(store, 3, {5, discard::oldest}), 5).resize(3);
    filled(data(store, 4, {5, discard::newest}), 5).resize(3);
    filled(events(store, 5, {3, discard::oldest}), 5);
    filled(events(store, 6, {3, discard::newest}), 5);
    filled(events(store, 7, {5, discard::oldest}), 5).resize(3);
    filled(events(store, 8, {5, discard::newest}), 5).resize(3);
    store.kill_and_reopen();
    for (const duraq::queue_info& info : store->queues()) {
        CHECK(info.size == 3);
        CHECK(info.counters.dropped == 2);
    }
    for (const std::uint32_t id : {1U, 3U}) {
        CHECK(drained(data(store, id)) == "3* 4 5");
        CHECK(drained(data(store, id + 1)) == "1 2 5*");
        CHECK(drained(events(store, id + 4)) == "OVF e3 e4 e5");
        CHECK(drained(events(store, id + 5)) == "e1 e2 e5 OVF");
    }
    store.reopen();
    CHECK(data(store, 1).empty());
    CHECK(events(store, 6).empty());
}
POLICY_TEST("both discard rules leave their marks, which survive a restart", discard_rules);

template <class Rig>
void size_one(Rig& store) {
    CHECK(data(store, 1, {.capacity = 0}).capacity() == 1);
    CHECK(events(store, 2, {.capacity = 0}).capacity() == 1000);
    CHECK(drained(filled(data(store, 1), 5)) == "5");
    CHECK(drained(filled(data(store, 3, {1, discard::newest}), 5)) == "5");
    auto shrunk = filled(data(store, 4, {3, discard::newest}), 5);
    shrunk.resize(1);
    CHECK(drained(shrunk) == "5");
    CHECK(drained(filled(events(store, 5, {1}), 5)) == "OVF e5");
}
POLICY_TEST("a data queue of one holds the newest value and never sets the flag", size_one);

template <class Rig>
void replaced_front(Rig& store) {
    auto shrunk = filled(events(store, 1, {2, discard::newest}), 1);
    shrunk.skip(1);
    shrunk.push(2);
    CHECK(notation(shrunk.pop()) == "OVF");
    shrunk.mark_gap();
    shrunk.push(3);
    shrunk.resize(1);

    auto grown = filled(data(store, 2, {1}), 2);
    grown.resize(5);
    grown.mark_gap();
    grown.overwrite_newest({.value = 3});

    store.kill_and_reopen();
    CHECK(drained(events(store, 1)) == "OVF e3 OVF");
    CHECK(drained(data(store, 2)) == "3*");
}
POLICY_TEST("a value that takes the place of the oldest shows its own gap", replaced_front);

template <class Rig>
void whole_values(Rig& store) {
    const duraq::data_value<int> value{-7, 0x40930000, 133'000'000'000'000'000, -5, std::string{"a\0b", 3}};
    {
        auto kept = data(store, 1, {.capacity = 2, .keep_diagnostics = true});
        kept.push_all(std::array{value, value, value});
        data(store, 2).push(value);
    }
    store.reopen();
    const auto values = data(store, 1).pop(5);
    REQUIRE(values.size() == 2);
    CHECK(values[0].status == 0x40930480);
    CHECK(values[1] == value);
    CHECK(data(store, 2).pop()->diagnostics == "");
}
POLICY_TEST("status, times and wanted diagnostics are kept, and the flag joins the value's own status", whole_values);

template <class Rig>
void overwrites(Rig& store) {
    {
        auto queue = data(store, 1, {.capacity = 2, .discard = discard::newest, .sampling_interval_ticks = 100});
        for (const int time : {1000, 1050, 1099, 1100, 1200}) queue.push({.value = time, .server_time = time});
        CHECK(contents(queue) == "1099 1200*");
    }
    store.kill_and_reopen();
    auto queue = data(store, 1);
    queue.push({.value = 1299, .server_time = 1299});
    CHECK(contents(queue) == "1099 1299*");
    queue.overwrite_newest({.value = 9});
    CHECK(drained(queue) == "1099 9*");
    CHECK(queue.counters() == duraq::queue_counters{.dropped = 1, .overwritten = 4});

    auto waiting = data(store, 2);
    waiting.push({.status = duraq::status::bad_waiting_for_initial_data});
    push_range(waiting, 1, 2);
    CHECK(drained(waiting) == "1 2");
}
POLICY_TEST("the sampling interval and initial data overwrite the newest value, which keeps its flag", overwrites);

template <class Rig>
void markers(Rig& store) {
    {
        auto queue = filled(events(store, 1, {3}), 50);
        CHECK(notation(queue.peek_oldest()) == "OVF");
        CHECK(notation(queue.pop()) == "OVF");
    }
    store.kill_and_reopen();
    auto oldest = events(store, 1);
    CHECK(contents(oldest) == "e48 e49 e50");
    oldest.push(51);
    CHECK(contents(oldest) == "OVF e49 e50 e51");

    auto newest = filled(events(store, 2, {2, discard::newest}), 4);
    CHECK(notation(newest.peek_newest()) == "OVF");
    CHECK(notation(newest.pop(2)) == "e1 e4");
    CHECK(newest.size() == 0);
    CHECK_FALSE(newest.empty());
    push_range(newest, 5, 7);
    CHECK(drained(newest) == "OVF e5 e7 OVF");
}
POLICY_TEST("each run of lost events has one overflow event, which takes no room", markers);

template <class Rig>
void duplicates(Rig& store) {
    {
        auto queue = events(store, 1);
        for (int number = 0; number < 2500; ++number) queue.push(number, duraq::event_key{std::to_string(number)});
        CHECK_FALSE(queue.push(0, duraq::event_key{"2499"}));
        CHECK_FALSE(queue.push(0, duraq::event_key{"1500"}));
        CHECK(queue.push(0, duraq::event_key{"1499"}));
    }
    store.kill_and_reopen();
    CHECK(store->queues().at(0).size == 2501);
    CHECK(store->queues().at(0).counters.duplicates == 2);
}
POLICY_TEST("an event whose key is among the last 1,000 is queued once", duplicates);

template <class Rig>
void at_least_once(Rig& store) {
    CHECK(notation(filled(data(store, 1, {4}), 4).read(2)) == "1 2");
    store.kill_and_reopen();
    auto queue = data(store, 1);
    check_error(errc::invalid_argument, {"latest read() has 0"}, [&] { queue.consume(1); });
    CHECK(notation(queue.read(3)) == "1 2 3");
    queue.consume(1);
    push_range(queue, 5, 6);
    queue.consume(2);
    CHECK(contents(queue) == "4 5 6");

    push_range(queue, 7, 11);
    queue.consume(3);
    CHECK(contents(queue) == "8* 9 10 11");

    queue.overwrite_newest({.value = 12});
    queue.consume(4);
    CHECK(contents(queue) == "12");

    auto alarms = filled(events(store, 2, {2, discard::newest}), 3);
    CHECK(contents(alarms) == "e1 e3 OVF");
    alarms.push(4);
    alarms.consume(3);
    CHECK(contents(alarms) == "e4 OVF");
}
POLICY_TEST("consume removes what was read, and nothing unseen", at_least_once);

template <class Rig>
void lifecycle(Rig& store) {
    filled(data(store, 1, {7, discard::newest}), 2);
    filled(data(store, 2, {3}), 2000).clear();
    auto erased = filled(events(store, 3), 2000);
    store->commit();
    erased.erase();
    check_error(errc::invalid_state, {"queue 3", "erased"}, [&] { erased.push(1); });
    store.kill_and_reopen();

    REQUIRE(store->queues().size() == 2);
    CHECK(data(store, 1, {100}).options() == duraq::queue_options{7, discard::newest});
    CHECK(drained(filled(data(store, 2), 1)) == "1");
    CHECK(data(store, 3).empty());
    CHECK(store->erase_queue(1));
    CHECK_FALSE(store->erase_queue(1));
    CHECK(store.stored_records(duraq::detail::keys::blocks) == 0);
}
POLICY_TEST("a stored queue keeps its options until it is erased", lifecycle);

template <class Rig>
void restores(Rig& store) {
    for (const std::uint32_t id : {1U, 2U, 3U}) filled(data(store, id, {1000, discard::newest}), 1000);
    store.reopen();
    const auto restoring = [&](std::uint32_t id) {
        auto queue = data(store, id);
        queue.begin_restore();
        queue.resize(3);
        queue.push({.value = 0});
        CHECK(contents(queue) == "1 2 0*");
        return queue;
    };
    // The first queue that is opened has the store note that it is in use.
    std::ignore = data(store, 1);
    const std::uint64_t batches = store.spy.batches;
    auto committed = restoring(1);
    auto aborted = restoring(2);
    restoring(3);
    store->commit();
    CHECK((store.spy.batches == batches) == Rig::is_staged);

    committed.commit_restore();
    committed.pop();
    aborted.abort_restore();
    aborted.commit_restore();
    aborted.push({.value = 5});
    aborted.erase();
    const std::uint32_t kept = Rig::is_staged ? 1000 : 3;
    CHECK(data(store, 2).size() == kept);

    store.kill_and_reopen();
    CHECK(drained(data(store, 1)) == "2 0*");
    for (const std::uint32_t id : {2U, 3U}) {
        auto queue = data(store, id);
        CHECK(queue.capacity() == kept);
        const auto values = queue.pop(5000);
        REQUIRE(values.size() == kept);
        CHECK(notation(values.back()) == (Rig::is_staged ? "1000" : "0*"));
    }
}
POLICY_TEST("a restore is committed, aborted or abandoned", restores);

TEST_SUITE_END();
