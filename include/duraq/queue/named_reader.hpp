#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/detail/engine.hpp>
#include <duraq/queue/detail/value_reading.hpp>
#include <duraq/staging/concept.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace duraq {

template <queue_kind Kind, class T, serializer_for<detail::payload_of<Kind, T>> Serializer, staging_policy Staging>
class basic_queue;

/// One of several readers of a queue, from basic_queue::reader(). Its position and its gap marks are its own, and are
/// stored with the queue. A value goes when all readers have passed it, or when the queue drops it.
///
/// This object may outlive the queue's handle, and destroying it leaves the stored reader as it is.
///
/// Threads: each reader may have a thread of its own, which must rest while a restore of the queue begins or ends.
///
/// Errors: those of basic_store, and errc::invalid_state once the reader or its queue is erased.
template <queue_kind Kind, class T, serializer_for<detail::payload_of<Kind, T>> Serializer>
class named_reader {
    using values = detail::value_reading<Kind, T, Serializer>;
    using reading = detail::reading;

public:
    /// data_value<T>, or queued_event<T>.
    using value_type = typename detail::kind_of<Kind, T>::value_type;

    /// Returns the next value and passes it, or returns nothing. Throws errc::serializer_failure or errc::damaged if
    /// the value cannot be read; the reader then stays where it is.
    std::optional<value_type> pop() { return values::one(handle_, reading::pop); }

    /// As pop(), for up to `count` values. An unreadable value ends the batch, and throws only if it is the first.
    std::vector<value_type> pop(std::size_t count) { return pop(read_limit{count}); }

    /// The same, with a limit in bytes too.
    std::vector<value_type> pop(read_limit limit) { return values::many(handle_, reading::pop, limit); }

    /// As pop(count), but the reader stays where it is until the values are consumed.
    [[nodiscard]] std::vector<value_type> read(std::size_t count) { return read(read_limit{count}); }

    /// The same, with a limit in bytes too.
    [[nodiscard]] std::vector<value_type> read(read_limit limit) {
        return values::many(handle_, reading::for_consume, limit);
    }

    /// Passes the next `count` values that this reader's latest read() returned, and never any other.
    /// Throws errc::invalid_argument if fewer are left of that read.
    void consume(std::size_t count) { handle_.consume(count); }

    /// Passes up to `count` values unread, and marks the gap for this reader.
    void skip(std::size_t count) { handle_.skip(count); }

    /// Waits until this reader is not empty(), and says whether that is so: false means the timeout or the stop.
    /// Throws errc::closed if the store closes meanwhile, and errc::invalid_state inside atomically().
    [[nodiscard]] bool wait_for_data(std::chrono::duration<double> timeout, const std::stop_token& stop = {}) const {
        return handle_.wait_for_data(timeout, stop);
    }

    /// How many values this reader has yet to pass. Overflow markers do not count.
    [[nodiscard]] std::uint32_t size() const { return handle_.status().info.size; }

    /// Whether pop() would return nothing.
    [[nodiscard]] bool empty() const { return !handle_.status().has_data; }

    /// How many values this reader has skipped, or the queue has dropped before this reader had passed them.
    [[nodiscard]] std::uint64_t missed() const { return handle_.status().info.missed; }

    [[nodiscard]] const std::string& name() const noexcept { return handle_.name(); }

private:
    template <queue_kind OfKind, class Of, serializer_for<detail::payload_of<OfKind, Of>>, staging_policy>
    friend class basic_queue;

    explicit named_reader(detail::reader_handle handle) noexcept : handle_{std::move(handle)} {}

    detail::reader_handle handle_;
};

} // namespace duraq
