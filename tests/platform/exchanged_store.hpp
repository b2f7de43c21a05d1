#pragma once

#include "../support/server.hpp"

#include <duraq/serializer/boost.hpp>

#include <boost/serialization/array.hpp>
#include <boost/serialization/map.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// A store that each platform writes, and every other one reads from an archive.
namespace exchanged {

enum class valve : std::uint8_t { shut, open };

template <class Number, class Label, std::size_t Count>
struct batch {
    std::array<Number, Count> totals{};
    std::map<Label, double> weights;

    void serialize(auto& archive, unsigned /*version*/) { archive & totals & weights; }
    friend bool operator==(const batch&, const batch&) = default;
};

struct alarm {
    std::string text;
    std::uint64_t code = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive & text & code; }
    friend bool operator==(const alarm&, const alarm&) = default;
};

/// Its three arguments are each spelt differently by some platform.
using counts = batch<std::int64_t, std::string, 3>;

/// Stands for `counts` in a program of release 0.1 on 64-bit Linux.
struct former_counts : counts {};

} // namespace exchanged

template <>
inline constexpr std::string_view duraq::stored_name<exchanged::former_counts> =
    "exchanged::batch<long, std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >, 3ul>";

namespace exchanged {

constexpr int count = 700;
constexpr duraq::ticks start = 133'000'000'000'000'000;
constexpr std::uint64_t large = std::uint64_t{1} << 40U;

inline counts counts_at(int index) {
    return {{index, -1, static_cast<std::int64_t>(large)}, {{"net", index / 3.0}}};
}

/// Calls `each(id, serializer, value_at)` for every queue.
void for_each_queue(const auto& each) {
    each(1, duraq::packed_serializer{}, [](int index) { return index / 7.0; });
    each(2, duraq::packed_serializer{}, [](int index) { return std::int64_t{index} * -5'000'000'000; });
    each(3, duraq::packed_serializer{}, [](int index) { return static_cast<valve>(index % 2); });
    each(4, duraq::native_serializer{}, [](int index) { return std::vector{fmt::format("größe {}", index)}; });
    each(5, duraq::boost_serializer{}, [](int index) { return alarm{"高温", large + static_cast<unsigned>(index)}; });
    each(6, duraq::boost_serializer{}, counts_at);
}

inline void write(testing::server& at) {
    at.start();
    const auto session = at->open_session(testing::alice);
    const std::uint32_t id = at.subscribe(session, true);
    at.sample(id, at.monitor(session, id), {1.5, 2.5, 3.5});
    for_each_queue([&]<class Serializer>(std::uint32_t number, Serializer, auto value_at) {
        auto queue = at.disk->store().data_queue<decltype(value_at(0)), Serializer>(number, {.capacity = count});
        for (int index = 0; index < count; ++index)
            queue.push({.value = value_at(index), .source_time = start + index, .server_time = start});
    });
    at.disk->store().data_queue<former_counts, duraq::boost_serializer>(7).push({former_counts{counts_at(7)}});
    at.stop();
}

inline void check(testing::server& at) {
    at.start();
    const std::uint32_t id = at.disk->store().queues().back().subscription_id;
    CHECK(testing::notation(at.publish(at.take_over(id))) == "1.5 2.5 3.5");
    for_each_queue([&]<class Serializer>(std::uint32_t number, Serializer, auto value_at) {
        CAPTURE(number);
        int agreeing = 0;
        for (const auto& one : at.disk->store().data_queue<decltype(value_at(0)), Serializer>(number).pop(count + 1))
            agreeing += one.value == value_at(agreeing) && one.source_time == start + agreeing && one.status == 0;
        CHECK(agreeing == count);
    });
    CHECK((at.disk->store().data_queue<counts, duraq::boost_serializer>(7).pop(1).at(0).value == counts_at(7)));
}

} // namespace exchanged
