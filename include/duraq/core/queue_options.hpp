#pragma once

#include <duraq/core/limits.hpp>
#include <duraq/core/time.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duraq {

/// Which value a full queue gives up for a new one. The new one always survives.
enum class discard : std::uint8_t { oldest, newest };

enum class queue_kind : std::uint8_t { data, event };

[[nodiscard]] constexpr std::string_view to_string(discard rule) noexcept {
    return rule == discard::oldest ? "oldest" : "newest";
}

[[nodiscard]] constexpr std::string_view to_string(queue_kind kind) noexcept {
    return kind == queue_kind::data ? "data" : "event";
}

struct queue_options {
    /// 0 becomes 1 for a data queue and 1,000 for an event queue.
    std::uint32_t capacity = max_capacity;
    duraq::discard discard = duraq::discard::oldest;
    /// Data queues: whether each value's diagnostics are stored.
    bool keep_diagnostics = false;
    /// Data queues: hold one value for each such interval of server time. A later value in the same interval replaces
    /// the newest. 0 turns this off.
    ticks sampling_interval_ticks = 0;
    /// A value is dropped, and the gap marked, once the store has been open this long since its push. 0 turns it off.
    ticks max_age_ticks = 0;

    friend bool operator==(const queue_options&, const queue_options&) = default;
};

/// Totals over a queue's whole life, across restarts.
struct queue_counters {
    /// Lost because the queue was full or shrunk, or skipped, or too old.
    std::uint64_t dropped = 0;
    /// Replaced on purpose: within the sampling interval, while waiting for initial data, or by overwrite_newest().
    std::uint64_t overwritten = 0;
    /// Events not queued because their key had just been seen.
    std::uint64_t duplicates = 0;
    /// The part of `dropped` that the reader did get, since those values went between a read() and its consume().
    std::uint64_t dropped_after_read = 0;

    friend bool operator==(const queue_counters&, const queue_counters&) = default;
};

/// The most that one read returns.
struct read_limit {
    /// Overflow markers count too.
    std::size_t values = SIZE_MAX;
    /// Counts the serialized values and their diagnostics, and at least 8 for each value. Timestamps, status codes and
    /// overflow markers do not count. The first value is returned whatever its size.
    std::size_t bytes = SIZE_MAX;
};

/// One line of a queue's list of named readers.
struct reader_info {
    std::string name{};
    /// How many values the reader has yet to pass.
    std::uint32_t size = 0;
    /// Over its whole life: the values that it skipped, and those that the queue dropped before it had passed them.
    std::uint64_t missed = 0;

    friend bool operator==(const reader_info&, const reader_info&) = default;
};

/// One line of a store's list of queues.
struct queue_info {
    std::uint32_t id = 0;
    /// The subscription whose item this queue serves, or 0 for a queue opened directly.
    std::uint32_t subscription_id = 0;
    queue_kind kind = queue_kind::data;
    std::string value_type{};
    std::string serializer{};
    queue_options options{};
    std::uint32_t size = 0;
    queue_counters counters{};
    /// Empty unless it was opened by name.
    std::string name{};
    /// In the order of their creation.
    std::vector<reader_info> readers{};
};

} // namespace duraq
