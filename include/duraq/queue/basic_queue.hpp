#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/detail/engine.hpp>
#include <duraq/queue/detail/recent_keys.hpp>
#include <duraq/queue/detail/value_reading.hpp>
#include <duraq/queue/named_reader.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/packed.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/staging/staged.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct queue_access;
}

/// The handle of one queue, from a store or a queue_factory. Name it as data_queue<T> or event_queue<E>.
///
/// Destroying the handle aborts a restore, and leaves the stored queue as it is.
///
/// Threads: one producer and one consumer may share a handle. A move, and the calls that begin and end a restore, need
/// the handle alone.
///
/// Errors: those of basic_store, and errc::invalid_state once the queue is erased or the handle is moved from. A call
/// that throws anything but errc::not_synced has changed nothing, but for the gap mark of a refused push. pop() and
/// consume() never throw that error.
template <queue_kind Kind, class T, serializer_for<detail::payload_of<Kind, T>> Serializer, staging_policy Staging>
class basic_queue {
    using codec = detail::kind_of<Kind, T>;
    static constexpr bool holds_events = Kind == queue_kind::event;
    static constexpr bool holds_words =
        !holds_events && detail::packs<Serializer, T> && !detail::has_data_value_traits<T>;
    using reading = detail::reading;
    using decoder = detail::value_reading<Kind, T, Serializer>;

public:
    /// data_value<T>, or the event T.
    using input_type = typename codec::input_type;
    /// data_value<T>, or queued_event<T>.
    using value_type = typename codec::value_type;
    using reader_type = named_reader<Kind, T, Serializer>;

    /// Adds a value, which from here survives a kill. A full queue gives up one by its discard rule, and marks the gap,
    /// unless it is a data queue of capacity 1. O(1). Throws errc::serializer_failure, errc::too_large, errc::busy, and
    /// errc::no_space, which leaves a gap mark.
    void push(const input_type& value) {
        if constexpr (holds_words) {
            if (value.diagnostics.empty()) [[likely]]
                return handle_.append_word(Serializer::pack(value.value), value.source_time, value.server_time,
                                           value.status);
        }
        std::string bytes;
        handle_.append(encode(value, bytes));
    }

    /// As push(), unless `key` is among the last 1,000 that this handle queued. Says whether the event was queued.
    bool push(const input_type& event, event_key key)
        requires holds_events
    {
        std::string bytes;
        return handle_.append_if(encode(event, bytes), [&](std::uint64_t seen) { return keys_.add(key, seen); });
    }

    /// As push() for each value, but as one change. Throws errc::too_large beyond max_atomic_bytes.
    void push_all(std::span<const input_type> values) {
        std::vector<detail::entry> entries;
        entries.reserve(values.size());
        // A list, since the entries point into the strings.
        std::forward_list<std::string> bytes(1);
        for (const input_type& value : values) {
            entries.push_back(detail::copy_of(encode(value, bytes.front())));
            if (!holds_words && !bytes.front().empty()) bytes.emplace_front();
        }
        handle_.append_all(entries);
    }

    void push_all(std::initializer_list<input_type> values) { push_all(std::span{values}); }

    /// As push(), but replaces the newest value if there is one. A gap mark of that value stays.
    void overwrite_newest(const input_type& value) {
        std::string bytes;
        handle_.overwrite_newest(encode(value, bytes));
    }

    /// Removes and returns the oldest value, or nothing if the queue is empty. Throws errc::serializer_failure or
    /// errc::damaged if the value cannot be read; the value then stays. Throws errc::invalid_state with named readers.
    std::optional<value_type> pop() {
        if constexpr (decoding_cannot_fail()) {
            if (detail::entry word; handle_.pop_word(word))
                return std::optional<value_type>{std::in_place, decoder::decoded(word, false)};
        }
        return decoder::one(handle_, reading::pop);
    }

    /// As pop(), for up to `count` values. An unreadable value ends the batch, and throws only if it is the first.
    std::vector<value_type> pop(std::size_t count) { return pop(read_limit{count}); }

    /// The same, with a limit in bytes too. Little more than that is loaded from storage.
    std::vector<value_type> pop(read_limit limit) { return decoder::many(handle_, reading::pop, limit); }

    /// As pop(count), but the values stay until they are consumed.
    [[nodiscard]] std::vector<value_type> read(std::size_t count) { return read(read_limit{count}); }

    /// The same, with a limit in bytes too.
    [[nodiscard]] std::vector<value_type> read(read_limit limit) {
        return decoder::many(handle_, reading::for_consume, limit);
    }

    /// Removes the next `count` values that the latest read() returned, and never any other: a value that was dropped
    /// since is passed over, and one that was overwritten stays. Throws errc::invalid_argument if fewer are left of
    /// that read, and errc::invalid_state with named readers.
    void consume(std::size_t count) { handle_.consume(count); }

    /// Opens the reader with this name, or creates it before the oldest value.
    /// Throws errc::invalid_argument for an empty name, and errc::too_large beyond max_reader_name_bytes or
    /// max_readers.
    [[nodiscard]] reader_type reader(std::string_view name) { return reader_type{handle_.open_reader(name)}; }

    /// Erases a reader, and says whether there was one. Values that only this reader still wanted go too, but the last
    /// reader leaves its values to the queue.
    bool erase_reader(std::string_view name) { return handle_.erase_reader(name); }

    /// The named readers, in the order of their creation.
    [[nodiscard]] std::vector<reader_info> readers() const {
        std::vector<reader_info> all;
        for (detail::reader_status& one : handle_.readers()) all.push_back(std::move(one.info));
        return all;
    }

    /// Waits until the queue is not empty(), and says whether that is so: false means the timeout or the stop.
    /// Throws errc::closed if the store closes meanwhile, and errc::invalid_state inside atomically().
    [[nodiscard]] bool wait_for_data(std::chrono::duration<double> timeout, const std::stop_token& stop = {}) const {
        return handle_.wait_for_data(timeout, stop);
    }

    /// The value that pop() would return first, or nothing. Throws as pop() does if that value cannot be read.
    [[nodiscard]] std::optional<value_type> peek_oldest() const { return decoder::one(handle_, reading::oldest); }

    /// The same for the value that pop() would return last.
    [[nodiscard]] std::optional<value_type> peek_newest() const { return decoder::one(handle_, reading::newest); }

    /// The same for the value pushed last, also once it is consumed and after a restart. Nothing after clear().
    [[nodiscard]] std::optional<value_type> last_pushed() const
        requires(!holds_events)
    {
        return decoder::one(handle_, reading::last_pushed);
    }

    /// Records that the host lost values here: the next value is flagged, or an overflow event is queued.
    void mark_gap() { handle_.mark_gap(); }

    /// Drops up to `count` of the oldest unread, and marks the gap. This gets past a value that cannot be read. O(1).
    void skip(std::size_t count) { handle_.skip(count); }

    /// Sets the capacity. A shrink drops by the discard rule and marks the gap. O(1).
    void resize(std::uint32_t capacity) {
        handle_.resize([capacity](queue_options options) {
            options.capacity = capacity;
            return detail::revised(Kind, options);
        });
    }

    /// Sets every option, so start from options(). A shrink follows the new discard rule.
    /// Throws errc::invalid_argument for an option.
    void resize(const queue_options& options) {
        handle_.resize([&](queue_options /*present*/) { return detail::revised(Kind, options); });
    }

    /// Removes every value and gap mark. That does not count as loss. O(1).
    void clear() { handle_.clear(); }

    /// Removes the queue from its store. Further use of the handle is an error. O(1).
    void erase() { handle_.erase(); }

    /// Overflow markers do not count, so an event queue of size 0 may not be empty().
    [[nodiscard]] std::uint32_t size() const { return handle_.status().size(); }

    /// Whether pop() would return nothing. With named readers: whether all of them are empty.
    [[nodiscard]] bool empty() const { return !handle_.status().has_data; }

    [[nodiscard]] std::uint32_t capacity() const { return options().capacity; }
    /// For a reopened queue, these are the stored options.
    [[nodiscard]] queue_options options() const { return handle_.status().options; }
    [[nodiscard]] queue_counters counters() const { return handle_.status().counters; }
    [[nodiscard]] std::uint32_t id() const { return handle_.status().key.id; }
    /// Empty unless the queue was created by name.
    [[nodiscard]] std::string name() const { return handle_.name(); }

    /// Whether the queue belongs to a store. An ordinary queue ends with its handle.
    [[nodiscard]] bool durable() const { return handle_.durable(); }

    /// Starts a restore, unless one is under way. With the policy `staged`, changes then happen only in memory, outside
    /// the memory budget. Throws errc::invalid_state inside atomically(), and what the staging policy throws.
    void begin_restore() {
        if (restoring_) return;
        staging_.begin(handle_);
        restoring_ = true;
    }

    /// Writes the restore's net change and resumes writing. Does nothing outside a restore.
    /// If the disk is full, that is logged, and the queue refuses pushes until the change has been written. A kill
    /// meanwhile brings back the queue as it was before the restore, with a gap mark.
    void commit_restore() noexcept {
        if (!handle_ || !restoring_) return;
        restoring_ = false;
        call_staging("commit", [this] { staging_.commit(handle_); });
        handle_.release_writes();
    }

    /// Drops the writes that were held back, and lets go of the stored queue, which can then be opened again.
    /// The handle becomes an empty ordinary queue, so nothing done with it later reaches the store.
    void abort_restore() noexcept {
        if (!handle_) return;
        if (restoring_) call_staging("abort", [this] { staging_.abort(handle_); });
        restoring_ = false;
        handle_.detach();
    }

    basic_queue(basic_queue&&) noexcept = default;

    basic_queue& operator=(basic_queue&& other) noexcept {
        if (this == &other) return *this;
        if (restoring_) abort_restore();
        handle_ = std::move(other.handle_);
        staging_ = std::move(other.staging_);
        restoring_ = other.restoring_;
        keys_ = std::move(other.keys_);
        return *this;
    }

    ~basic_queue() {
        if (restoring_) abort_restore();
    }

private:
    friend detail::queue_access;

    struct no_keys {};

    explicit basic_queue(detail::queue_handle handle) : handle_{std::move(handle)} {}

    DURAQ_ALWAYS_INLINE static detail::entry encode(const input_type& value, std::string& bytes) {
        return codec::template encode<Serializer>(value, bytes);
    }

    /// If decoding cannot fail, a value may be removed first and decoded afterwards.
    static constexpr bool decoding_cannot_fail() noexcept {
        return detail::packs<Serializer, T> && !detail::has_data_value_traits<T> && std::is_trivial_v<T> &&
               requires(T& value) {
                   { Serializer::unpack(0, value) } noexcept;
               };
    }

    template <std::invocable Action>
    void call_staging(const char* verb, const Action& action) noexcept {
        try {
            action();
        } catch (...) {
            detail::write_log(handle_.owner().log(), log_level::error, "a staging policy failed to {} a restore: {}",
                              verb, detail::current_failure());
        }
    }

    detail::queue_handle handle_;
    bool restoring_ = false;
    DURAQ_NO_UNIQUE_ADDRESS Staging staging_;
    DURAQ_NO_UNIQUE_ADDRESS std::conditional_t<holds_events, detail::recent_keys, no_keys> keys_;
};

/// A queue of data_value<T>, or of T itself if it has data_value_traits.
template <class T, serializer_policy Serializer = packed_serializer, staging_policy Staging = staged>
using data_queue = basic_queue<queue_kind::data, T, Serializer, Staging>;

template <class E, serializer_policy Serializer = packed_serializer, staging_policy Staging = staged>
using event_queue = basic_queue<queue_kind::event, E, Serializer, Staging>;

namespace detail {

/// For the library's own upper layers.
struct queue_access {
    template <class Queue>
    [[nodiscard]] static Queue make(queue_handle handle) {
        return Queue{std::move(handle)};
    }

    template <class Queue>
    [[nodiscard]] static const queue_handle& handle_of(const Queue& queue) noexcept {
        return queue.handle_;
    }
};

} // namespace detail
} // namespace duraq
