#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/core/status.hpp>
#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/descriptor.hpp>
#include <duraq/detail/format/entry_columns.hpp>
#include <duraq/detail/format/gaps.hpp>

#include <concepts>
#include <optional>
#include <vector>

// What the engine hands out in place of its state: copies, which stay valid without its lock.
namespace duraq::detail {

/// A queue at one moment. Its values are numbered from `head` up to `end`.
struct queue_status {
    queue_key key;
    std::uint64_t head = 0;
    std::uint64_t end = 0;
    queue_options options;
    queue_counters counters;
    front_gap front = front_gap::as_stored;
    /// Values were lost after the newest one.
    bool gap_at_end = false;
    /// The status of a data queue's last value, consumed or not.
    std::optional<status_code> last_status;
    ticks last_server_time = 0;
    /// A pop would return something, for any reader.
    bool has_data = false;

    [[nodiscard]] std::uint32_t size() const noexcept { return static_cast<std::uint32_t>(end - head); }
};

struct reader_status {
    reader_info info;
    /// Before the queue's head if the reader has missed values.
    read_position at;
    bool has_data = false;
};

/// One entry of a store's list of queues. With `tail`, it is enough to read the queue from a flushed storage.
struct queue_image {
    descriptor about;
    queue_status status;
    /// The queue's number in the keys of its blocks.
    std::uint64_t number = 0;
    /// The bytes of the queue's stored records as of the last commit, and of its entries in memory. 0 if it is empty.
    std::uint64_t backlog_bytes = 0;
    block tail;
    /// From a damaged journal: the stored blocks may be newer than all of this.
    bool stale = false;
    std::vector<reader_status> readers{};

    [[nodiscard]] queue_info info() const {
        queue_info line{about.key.id,   about.key.subscription, about.kind,      about.value_type, about.serializer,
                        status.options, status.size(),          status.counters, about.name};
        for (const reader_status& reader : readers) line.readers.push_back(reader.info);
        return line;
    }
};

/// What a store has room for.
struct room_report {
    /// All the space that the store can have.
    std::uint64_t whole_bytes = 0;
    std::size_t queues = 0;
    /// What one queue may hold, once space is tight.
    std::optional<std::uint64_t> share_bytes{};
    /// The most that one record should take, since draining a full store through records needs room as well.
    std::size_t record_bytes = SIZE_MAX;
};

/// A value counts as at least this much against read_limit::bytes.
inline constexpr std::size_t least_value_bytes = 8;

/// Gets an entry, and whether the entry only stands for an overflow marker. Returns false to refuse it and stop.
template <class Sink>
concept entry_sink = std::predicate<Sink&, const entry&, bool>;

/// Where a read starts: at the queue's head and with the queue's own marks, or at a position, such as a named reader's.
enum class read_origin : std::uint8_t { head, position };

/// Some of a queue's values. It shares only blocks that never change, so it is read without the store's lock.
class queue_view {
public:
    /// How many values it has, without markers.
    [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(end_ - first_); }

    /// The index of its first value.
    [[nodiscard]] std::uint64_t first() const noexcept { return first_; }

    /// After walk(): where the next read would go on.
    [[nodiscard]] read_position reached() const noexcept {
        return read_position{first_, front_, spared_}.after(index_, ends_with_marker());
    }

    /// Passes the elements to `sink`, oldest first. The elements that `sink` accepts count as read. Call this once.
    template <entry_sink Sink>
    void walk(Sink&& sink) {
        for (const shared_block& sealed : sealed_) {
            if (!(sealed->unpacked_bytes != 0 ? walk_packed(*sealed, sink) : walk_block(*sealed, sink))) return;
        }
        if (walk_block(tail_, sink) && marker_at_end_) pass_marker({.server_time = *marker_at_end_}, sink);
    }

private:
    template <read_origin>
    friend class queue_reader;

    using unpacker = function_ref<entry_columns(const block&)>;

    explicit queue_view(unpacker entries_of) noexcept : entries_of_{entries_of} {}

    [[nodiscard]] bool ends_with_marker() const noexcept { return !markers_.empty() && markers_.back() == count_ - 1; }
    [[nodiscard]] bool is_spared(std::uint64_t index) const noexcept { return spared_ && index == first_ + 1; }

    template <entry_sink Sink>
    bool walk_packed(const block& source, Sink& sink) {
        const entry_columns values = entries_of_(source);
        // If the values are plain numbers and no marker or limit applies, only the first needs the checks in pass().
        const bool are_bare =
            values.bytes == nullptr && !gaps_are_markers_ && bytes_left_ == SIZE_MAX && values.count <= limit_ - count_;
        std::size_t index = 0;
        for (; index < values.count && (index == 0 || !are_bare); ++index) {
            if (!pass(values[index], sink)) return false;
        }
        for (; index < values.count; ++index, ++count_, ++index_) {
            if (!sink(values.without_bytes(index), false)) return false;
        }
        return true;
    }

    template <entry_sink Sink>
    bool walk_block(const block& source, Sink& sink) {
        const std::uint64_t end = std::min(end_, source.end);
        if (index_ >= end) return true;
        place_.seek(source, index_);
        // A copy, which can live in registers.
        cursor next = place_;
        while (next.index < end) {
            if (!pass(next.next(source), sink)) return false;
        }
        place_ = next;
        return true;
    }

    template <entry_sink Sink>
    DURAQ_ALWAYS_INLINE bool pass(entry value, Sink& sink) {
        if (index_ == first_) {
            value.gap = gap_before_oldest(front_, value.gap);
            value.status |= inherited_status_;
        }
        if (value.gap && gaps_are_markers_ && !is_spared(index_) && !pass_marker(copy_of(value), sink)) return false;
        if (count_ == limit_ || (bytes_left_ != SIZE_MAX && !take_room(value)) || !sink(value, false)) return false;
        ++count_;
        ++index_;
        return true;
    }

    DURAQ_ALWAYS_INLINE bool take_room(const entry& value) noexcept {
        const std::size_t bytes = std::max(value.payload.size() + value.diagnostics.size(), least_value_bytes);
        if (bytes > bytes_left_ && index_ != first_) return false;
        bytes_left_ -= std::min(bytes, bytes_left_);
        return true;
    }

    template <entry_sink Sink>
    bool pass_marker(entry neighbour, Sink& sink) {
        // Room first, since nothing may fail once the sink has the marker.
        if (markers_.size() == markers_.capacity()) markers_.reserve((2 * markers_.size()) + 1);
        // Once the byte limit is used up, stop before a marker too, so the result does not depend on block borders.
        if (count_ == limit_ || (bytes_left_ == 0 && index_ != first_) || !sink(neighbour, true)) return false;
        markers_.push_back(count_++);
        return true;
    }

    unpacker entries_of_;

    // What there is to read: the values from first_ up to end_, and at most limit_ elements.
    std::uint64_t first_ = 0;
    std::uint64_t end_ = 0;
    std::size_t limit_ = 0;
    std::size_t bytes_left_ = SIZE_MAX;
    std::vector<shared_block> sealed_;
    /// A copy of a part of the queue's tail.
    block tail_;
    front_gap front_ = front_gap::as_stored;
    bool spared_ = false;
    status_code inherited_status_ = 0;
    bool gaps_are_markers_ = false;
    /// The time of the overflow marker after the last value, if there is such a marker.
    std::optional<ticks> marker_at_end_;

    // What has been read: count_ elements, which are the values before index_ and the markers at these positions.
    std::size_t count_ = 0;
    std::uint64_t index_ = 0;
    std::vector<std::size_t> markers_;
    cursor place_;
};

enum class reading : std::uint8_t {
    pop,         ///< The oldest values, which are then removed.
    for_consume, ///< The oldest values, which consume() may then remove.
    oldest,
    newest,
    last_pushed, ///< The value pushed last, consumed or not.
    from_position,
};

struct read_request {
    reading what = reading::for_consume;
    read_limit limit{};
    /// Empty for the queue's own position.
    std::string_view reader{};
    /// For reading::from_position: the values from `from` up to the index `until`.
    read_position from{};
    std::uint64_t until = no_index;
};

} // namespace duraq::detail
