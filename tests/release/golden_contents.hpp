#pragma once

#include "../support/model.hpp"
#include "../support/server.hpp"

#include <duraq/serializer/boost.hpp>

#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>

#include <tuple>

// What the files under each format-N/ hold. They are never written again, so nothing here may change its meaning.
namespace golden {

struct alarm {
    std::string text;
    std::vector<double> limits;
    std::int32_t severity = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive & text & limits & severity; }
    friend bool operator==(const alarm&, const alarm&) = default;
};

} // namespace golden

template <>
inline constexpr std::string_view duraq::stored_name<golden::alarm> = "golden.alarm";
BOOST_CLASS_VERSION(golden::alarm, 2)

namespace golden {

using testing::contents;
using testing::notation;
using words = std::vector<std::string>;
using subscriptions = duraq::subscription_store<double, std::string, duraq::policies<duraq::detail::any_storage>>;
using engine = duraq::publish_engine<subscriptions>;

inline constexpr duraq::ticks start = 133'000'000'000'000'000;
inline constexpr duraq::queue_options readings_options{5000, duraq::discard::oldest, true};
inline constexpr std::uint32_t numbers_skipped = 1000;
inline const alarm overheated{"too hot", {80, 95.5}, -7};

inline const duraq::subscription_record host_subscription{
    77,
    {250, 90'000, 7, 11, 4096, 3},
    false,
    5,
    41,
    {},
    {duraq::token_type::certificate, "thumbprint", "urn:client", duraq::security_mode::sign_and_encrypt}};
inline const duraq::item_record host_item{
    77,
    78,
    {"urn:plant", "s=Level", 13, "1:2", "Default Binary"},
    {9,
     12.5,
     20,
     duraq::discard::newest,
     duraq::timestamps_to_return::server,
     0x3FF,
     {duraq::data_change_trigger::status_value_timestamp, duraq::deadband_type::percent, 2.5, -10, 90},
     "filter",
     "host"},
    duraq::monitoring_mode::sampling,
    {78}};

inline duraq::data_value<double> reading(int number) {
    const duraq::ticks time = start + (number * duraq::ticks_per_second) + (number * number % 977);
    return {number * 1.25 / 7, number % 50 == 0 ? duraq::status::bad_timeout : 0, time, time + (number % 3),
            number % 100 == 0 ? "timed out" : ""};
}

/// Every kind of change, to queues with ids from `base` on.
inline void write_queues(auto& store, std::uint32_t base) {
    auto readings = store.template data_queue<double>(base, readings_options);
    for (int number = 1; number <= 700; ++number) readings.push(reading(number));
    readings.pop(5);

    auto counts =
        store.template data_queue<std::int32_t, duraq::native_serializer>(base + 1, {3, duraq::discard::newest});
    testing::push_range(counts, -2, 2);
    auto notes = store.template event_queue<std::string>(base + 2, {2});
    for (const std::uint64_t key : {1U, 2U, 2U, 3U}) notes.push(std::to_string(key), duraq::event_key{key});
    store.template event_queue<alarm, duraq::boost_serializer>(base + 3).push(overheated);

    auto lists = store.template data_queue<words>(base + 4);
    lists.push({words{"replaced"}});
    lists.overwrite_newest({words{"a", "", "b"}});
    auto shrunk = store.template data_queue<std::int16_t>(base + 5, {2000, duraq::discard::newest});
    testing::push_range(shrunk, 1, 2000);
    shrunk.resize(3);
    store.template data_queue<bool>(base + 6).erase();
}

/// The store was promoted, so a gap follows the newest value of each queue.
inline void check_queues(auto& store, std::uint32_t base) {
    CAPTURE(base);
    auto readings = store.template data_queue<double>(base);
    CHECK(readings.options() == readings_options);
    int number = 5;
    for (const auto& found : readings.pop(1000)) REQUIRE(testing::same(found, reading(++number)));
    CHECK(number == 700);
    readings.push({1});
    CHECK(contents(readings) == "1*");

    auto counts = store.template data_queue<std::int32_t, duraq::native_serializer>(base + 1);
    CHECK(contents(counts) == "-2 -1 2*");
    auto notes = store.template event_queue<std::string>(base + 2);
    CHECK(contents(notes) == "OVF e2 e3 OVF");
    CHECK(notes.counters() == duraq::queue_counters{.dropped = 1, .duplicates = 1});
    const auto alarms = store.template event_queue<alarm, duraq::boost_serializer>(base + 3).pop(9);
    REQUIRE(alarms.size() == 2);
    CHECK(alarms.front().value == overheated);
    const auto lists = store.template data_queue<words>(base + 4).pop(9);
    REQUIRE(lists.size() == 1);
    CHECK(lists.front().value == words{"a", "", "b"});
    auto shrunk = store.template data_queue<std::int16_t>(base + 5);
    CHECK(contents(shrunk) == "1 2 2000*");
    CHECK_FALSE(store.erase_queue(base + 6));
}

inline constexpr duraq::queue_options ageing_options{.capacity = 30'000,
                                                     .max_age_ticks = 86'400 * duraq::ticks_per_second};

/// A series for each way in which a block packs its words.
inline constexpr auto signals =
    std::tuple{[](int number) { return (21'500 + (number * number % 61)) / 1000.0; },
               [](int number) { return static_cast<float>((number * number % 61) - 30) / 10; },
               [](int number) { return double{static_cast<float>(200 + (number * number % 61)) / 10}; },
               [](int number) { return static_cast<std::int16_t>((number * number % 61) - 30); },
               [](int number) { return (number * number % 61) - 30; }};

inline std::string large_event() {
    std::string text;
    for (int number = 0; number < 3000; ++number) text += std::to_string(number * 7919);
    return text;
}

template <class Signal>
auto signal_queue(auto& store, int place, Signal signal) {
    return store.template data_queue<decltype(signal(0)), duraq::native_serializer>(fmt::format("signal {}", place),
                                                                                    ageing_options);
}

/// What format 2 added: names, an age limit, a counter, packed payloads, a value in pieces, and padding.
inline void write_additions(auto& store) {
    int place = 0;
    const auto fill = [&](auto signal) {
        auto queue = signal_queue(store, place++, signal);
        for (int number = 0; number < 1500; ++number)
            queue.push({signal(number), 0, start + (duraq::ticks{number} * 10'000)});
    };
    std::apply([&](auto... signal) { (fill(signal), ...); }, signals);
    auto events = store.template event_queue<std::string>(1, {2});
    events.push("read");
    const auto read = events.read(1);
    events.push_all({large_event(), "last"});
    events.consume(read.size());
    store.commit();
    auto late = store.template event_queue<std::string>("late");
    for (const char letter : {'a', 'b', 'c'}) late.push(std::string(1500, letter)), store.sync();
}

inline void check_additions(duraq::store store) {
    int place = 0;
    const auto check = [&](auto signal) {
        auto queue = signal_queue(store, place++, signal);
        CHECK(queue.options() == ageing_options);
        int number = 0;
        for (const auto& found : queue.pop(9999)) {
            REQUIRE((found.value == signal(number) && found.source_time == start + (duraq::ticks{number} * 10'000)));
            ++number;
        }
        CHECK(number == 1500);
    };
    std::apply([&](auto... signal) { (check(signal), ...); }, signals);
    auto events = store.event_queue<std::string>(1);
    CHECK(events.counters() == duraq::queue_counters{.dropped = 1, .dropped_after_read = 1});
    CHECK((contents(events) == "e" + large_event() + " elast OVF"));
    CHECK(store.event_queue<std::string>("late").pop(9).at(2).value == std::string(1500, 'c'));
}

/// Subscription 1 is the publish engine's, with one message out. Subscription 77 is a host's own.
inline void write_subscriptions(subscriptions& store) {
    duraq::ticks time = start;
    engine server{store, {.steady_clock = [&] { return time; }, .wall_clock = [&] { return time; }}};
    REQUIRE(server.restore());
    const auto session = server.open_session(testing::alice);
    REQUIRE(server.create_subscription(session, {}).value.id == 1);
    REQUIRE(server.set_subscription_durable(session, 1, 0));
    REQUIRE(server.create_item(session, 1, {.id = 1, .settings = {.client_handle = 10, .queue_size = 9}}));
    REQUIRE(server.create_item(session, 1, {.id = 2, .target = {.attribute_id = 12}, .settings = {.queue_size = 2}}));
    server.sample(1, 1, {.value = 1.5, .source_time = start});
    for (const char* event : {"a", "b", "c"}) server.report_event(1, 2, event);
    server.publish(session, 0, {});
    time += duraq::ticks_per_second;
    std::ignore = server.poll();
    server.sample(1, 1, {.value = 2.5});

    std::ignore = store.namespace_index("urn:plant");
    store.save_subscription(host_subscription);
    store.create_item(host_item, true).data->push({4});
    store.save_message(77, [](std::uint32_t) { return std::string{"the host's message"}; });
}

inline void check_subscriptions(subscriptions& store) {
    engine server{store};
    REQUIRE(server.restore().restored == 2);
    CHECK(store.namespaces().back() == "urn:plant");
    CHECK(store.used_ids().subscription > numbers_skipped);
    duraq::subscription_record expected = host_subscription;
    expected.next_sequence_number += 1 + numbers_skipped;
    expected.unacknowledged = {{41, 18}};
    CHECK(store.find_subscription(77) == expected);
    CHECK(*server.find_item(77, 78) == host_item);
    CHECK(notation(server.last_pushed(77, 78)) == "4");
    CHECK(store.load_message(77, 41) == "the host's message");

    const auto session = server.open_session(testing::alice);
    REQUIRE(server.transfer(session, 1, false).value == std::vector<std::uint32_t>{1});
    const auto message = server.republish(session, 1, 1).value;
    CHECK(message.publish_time == start + duraq::ticks_per_second);
    REQUIRE(notation(message.data_changes) == "1.5");
    CHECK(message.data_changes.front().client_handle == 10);
    CHECK(message.data_changes.front().content.source_time == start);
    CHECK(notation(message.events) == "OVF eb ec");
    CHECK(notation(server.last_pushed(1, 1)) == "2.5");
}

} // namespace golden
