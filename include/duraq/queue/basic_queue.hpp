#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/queue/detail/queue_handle.hpp>
#include <duraq/queue/detail/queue_reader.hpp>
#include <duraq/queue/detail/queue_writer.hpp>
#include <duraq/queue/detail/recent_keys.hpp>
#include <duraq/queue/detail/value_codec.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/packed.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/staging/staged.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct queue_access;
}

/// The handle of one queue, from a store or a queue_factory. Name it as data_queue<T> or event_queue<E>.
///
/// One producer and one consumer may use it at the same time; a move or begin_restore() needs it alone.
/// Each call happens whole or, if it throws anything but errc::not_synced, not at all. Destroying the handle leaves
/// the stored queue as it is.
template <queue_kind Kind, class T, serializer_for<detail::payload_of<Kind, T>> Serializer, staging_policy Staging>
class basic_queue {
    using codec = detail::kind_of<Kind, T>;
    using rules = typename codec::rules;
    static constexpr bool holds_events = Kind == queue_kind::event;
    using reader = detail::queue_reader<holds_events>;
    using writer = detail::queue_writer<rules>;

public:
    /// data_value<T>, or the event T.
    using input_type = typename codec::input_type;
    /// data_value<T>, or queued_event<T>.
    using value_type = typename codec::value_type;

    /// When full, gives up one value by the discard rule and marks the gap. O(1).
    void push(const input_type& value) {
        std::string bytes;
        const detail::entry encoded = encode(value, bytes);
        add([&](const writer& queue) { queue.push(encoded); });
    }

    /// Queues the event unless its key is among the last 1,000 that this handle queued. Says whether it did.
    bool push(const input_type& event, event_key key)
        requires holds_events
    {
        std::string bytes;
        const detail::entry encoded = encode(event, bytes);
        access held{handle_.owner()};
        admit(held);
        detail::slot& queue = handle_.queue();
        const bool is_new = keys_.add(key, queue.contents.keys_seen);
        if (is_new) {
            writer{handle_.owner(), held, queue}.push(encoded);
            ++queue.contents.keys_seen;
        } else {
            held.state().count_duplicate(queue);
        }
        held.finish();
        return is_new;
    }

    /// Pushes each in turn, as one change.
    void push_all(std::span<const input_type> values) {
        access held{handle_.owner()};
        admit(held);
        const writer queue{handle_.owner(), held, handle_.queue()};
        const auto push_each = [&] {
            std::string bytes;
            for (const input_type& value : values) {
                bytes.clear();
                queue.push(encode(value, bytes));
            }
        };
        queue.marking_refusal(values.size(), [&] { held.state().transact(push_each); });
        held.finish();
    }

    void push_all(std::initializer_list<input_type> values) { push_all(std::span{values}); }

    /// Replaces the newest value, which keeps its gap mark. When empty, pushes.
    void overwrite_newest(const input_type& value) {
        std::string bytes;
        const detail::entry encoded = encode(value, bytes);
        add([&](const writer& queue) { queue.overwrite_newest(encoded); });
    }

    /// Removes and returns the oldest. Nothing means empty; a value that cannot be read throws, and stays.
    std::optional<value_type> pop() {
        std::optional<value_type> result;
        reader{handle_, 1}.pop_one(into(result));
        return result;
    }

    /// Removes and returns up to `count`. It stops before a value that cannot be read, or throws if that is the first.
    std::vector<value_type> pop(std::size_t count) {
        std::vector<value_type> result;
        reader source{handle_, count};
        result.reserve(std::min<std::size_t>(count, handle_.queue().state().size()));
        source.pop(count, into(result));
        return result;
    }

    /// As pop(count), but the values stay until they are consumed.
    [[nodiscard]] std::vector<value_type> read(std::size_t count) {
        std::vector<value_type> result;
        reader source{handle_, count};
        result.reserve(std::min<std::size_t>(count, handle_.queue().state().size()));
        source.read(count, into(result), true);
        return result;
    }

    /// Removes the next `count` of those that the latest read() returned, and never one that it did not:
    /// those dropped since are passed over, and one overwritten since stays.
    void consume(std::size_t count) { reader{handle_, 0}.consume(count); }

    /// What pop() would return first. Nothing when empty.
    [[nodiscard]] std::optional<value_type> peek_oldest() const {
        std::optional<value_type> result;
        reader{handle_, 1}.read(1, into(result), false);
        return result;
    }

    /// What pop() would return last. Nothing when empty.
    [[nodiscard]] std::optional<value_type> peek_newest() const {
        std::optional<value_type> result;
        reader{handle_, 0}.read_last(into(result));
        return result;
    }

    /// The value pushed last, as it was pushed, also once it is consumed and after a restart. Nothing after clear().
    [[nodiscard]] std::optional<value_type> last_pushed() const
        requires(!holds_events)
    {
        std::optional<value_type> result;
        reader{handle_, 0}.read_last_pushed([&](detail::entry value, bool marker) {
            value.gap = false;
            return into(result)(value, marker);
        });
        return result;
    }

    /// Records that the host lost values here: the next value is flagged, or an overflow event is queued.
    void mark_gap() {
        change([&](const access& held, detail::slot& queue) { writer{handle_.owner(), held, queue}.mark_gap(); });
    }

    /// Drops up to `count` of the oldest unread, and marks the gap. This gets past a value that cannot be read. O(1).
    void skip(std::size_t count) {
        change([&](const access& held, detail::slot& queue) {
            const auto present = static_cast<std::uint32_t>(std::min<std::size_t>(count, queue.state().size()));
            if (present != 0) writer{handle_.owner(), held, queue}.skip(present);
        });
    }

    /// Sets the capacity. A shrink drops by the discard rule and marks the gap. O(1).
    void resize(std::uint32_t capacity) {
        change([&](const access& held, detail::slot& queue) {
            queue_options options = queue.state().options;
            options.capacity = capacity;
            writer{handle_.owner(), held, queue}.resize(detail::revised<rules>(options));
        });
    }

    /// Sets every option, so start from options(). A shrink follows the new discard rule.
    void resize(const queue_options& options) {
        change([&](const access& held, detail::slot& queue) {
            writer{handle_.owner(), held, queue}.resize(detail::revised<rules>(options));
        });
    }

    /// Removes every value and gap mark. That does not count as loss. O(1).
    void clear() {
        change([](const access& held, detail::slot& queue) {
            const detail::queue_state& state = queue.state();
            if (state.kept_from() != state.end() || state.gap_at_end) held.state().clear(queue);
        });
    }

    /// Removes the queue from its store. Further use of the handle is an error. O(1).
    void erase() {
        change([](const access& held, detail::slot& queue) { held.state().erase(queue); });
    }

    /// Overflow markers do not count, so an event queue of size 0 may not be empty().
    [[nodiscard]] std::uint32_t size() const {
        return look([](const detail::slot& queue) { return queue.state().size(); });
    }

    /// Whether pop() would return nothing.
    [[nodiscard]] bool empty() const {
        return look([](const detail::slot& queue) {
            return queue.state().size() == 0 && !(holds_events && queue.state().gap_at_end);
        });
    }

    [[nodiscard]] std::uint32_t capacity() const { return options().capacity; }

    [[nodiscard]] queue_options options() const {
        return look([](const detail::slot& queue) { return queue.state().options; });
    }

    [[nodiscard]] queue_counters counters() const {
        return look([](const detail::slot& queue) { return queue.state().counters; });
    }

    [[nodiscard]] std::uint32_t id() const {
        return look([](const detail::slot& queue) { return queue.about.key.id; });
    }

    /// Whether it belongs to a store, where an ordinary queue ends with its handle.
    [[nodiscard]] bool durable() const { return handle_.durable(); }

    /// Starts a restore; the staging policy says what that means. Does nothing during one.
    void begin_restore() {
        if (restoring_) return;
        staging_.begin(handle_);
        restoring_ = true;
    }

    /// Writes the restore's net change and resumes writing. Does nothing outside a restore.
    /// A failure is logged, and the next commit writes the change.
    void commit_restore() noexcept {
        if (!handle_ || !std::exchange(restoring_, false)) return;
        call_staging("commit", [this] { staging_.commit(handle_); });
        handle_.release_writes();
    }

    /// Drops the writes that were held back, and lets go of the stored queue, which can then be opened again.
    /// The handle becomes an empty ordinary queue, so nothing done with it later reaches the store.
    void abort_restore() noexcept {
        if (!handle_) return;
        if (std::exchange(restoring_, false)) call_staging("abort", [this] { staging_.abort(handle_); });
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

    using access = detail::engine::access;
    struct no_keys {};

    explicit basic_queue(detail::queue_handle handle) : handle_{std::move(handle)} {}

    static detail::entry encode(const input_type& value, std::string& bytes) {
        return codec::template encode<Serializer>(value, bytes);
    }

    /// Converts to the value, which a container can then build in place and need not move.
    struct decoding {
        const detail::entry* source;
        bool marker;

        DURAQ_ALWAYS_INLINE operator value_type() const { return codec::template decode<Serializer>(*source, marker); }
    };

    static auto decoded(const detail::entry& source, bool marker) {
        // A stack's own class might have a constructor that takes anything.
        if constexpr (std::is_aggregate_v<value_type>) {
            return decoding{&source, marker};
        } else {
            return codec::template decode<Serializer>(source, marker);
        }
    }

    static auto into(std::optional<value_type>& result) noexcept {
        return [&result](const detail::entry& source, bool marker) {
            result.emplace(decoded(source, marker));
            return true;
        };
    }

    static auto into(std::vector<value_type>& result) noexcept {
        return [&result](const detail::entry& source, bool marker) {
            result.emplace_back(decoded(source, marker));
            return true;
        };
    }

    void admit(access& held) const {
        if (handle_.queue().journalled) held.admit();
    }

    template <std::invocable<const writer&> Action>
    void add(const Action& action) {
        access held{handle_.owner()};
        if (held.is_behind()) [[unlikely]] {
            admit(held);
        }
        action(writer{handle_.owner(), held, handle_.queue()});
        held.finish();
    }

    // Never held up by a slow disk: these are how a host makes room.
    template <std::invocable<const access&, detail::slot&> Action>
    void change(const Action& action) {
        access held{handle_.owner()};
        action(held, handle_.queue());
        held.finish();
    }

    template <std::invocable<const detail::slot&> Question>
    auto look(const Question& question) const {
        const access held{handle_.owner()};
        return question(handle_.queue());
    }

    template <std::invocable Action>
    void call_staging(const char* verb, const Action& action) noexcept {
        try {
            action();
        } catch (...) {
            handle_.log_error("a staging policy failed to {} a restore: {}", verb, detail::current_failure());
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
