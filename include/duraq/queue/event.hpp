#pragma once

#include <duraq/core/time.hpp>

#include <cstdint>
#include <functional>
#include <string_view>

namespace duraq {

/// What an event queue returns: an event, or the marker that stands for consecutive lost ones.
template <class E>
struct queued_event {
    /// Default-constructed in a marker.
    E value{};
    /// When it was queued. A marker has the time of a neighbour.
    ticks time = 0;
    /// A marker. The host reports it as an EventQueueOverflowEventType event.
    bool overflow = false;

    friend bool operator==(const queued_event&, const queued_event&) = default;
};

/// Identifies one event, however many paths it takes to a queue.
class event_key {
public:
    explicit constexpr event_key(std::uint64_t number) noexcept : number_{number} {}
    /// For an EventId. Only a hash of it is remembered.
    explicit event_key(std::string_view bytes) noexcept : number_{std::hash<std::string_view>{}(bytes)} {}

    friend bool operator==(event_key, event_key) = default;

private:
    std::uint64_t number_;
};

} // namespace duraq
