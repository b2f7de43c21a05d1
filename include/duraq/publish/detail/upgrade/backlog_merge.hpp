#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/subscription/detail/recording.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>

// Joins the queues that format 2 kept for one user and target.
namespace duraq::detail {

struct owned_entry {
    explicit owned_entry(const entry& source)
        : fields{source.word, source.source_time, source.server_time, source.status, source.gap},
          payload{source.payload}, diagnostics{source.diagnostics} {}

    entry fields;
    std::string payload;
    std::string diagnostics;
    /// The position after this entry in its queue. Empty if the entry came from a sent message.
    std::optional<read_position> next{};

    /// Two items that sample one change give it different server times, and source times too if the node has none.
    [[nodiscard]] bool is_same_change(const owned_entry& other, bool times_matter) const noexcept {
        const auto apart = static_cast<double>(fields.source_time) - static_cast<double>(other.fields.source_time);
        return fields.word == other.fields.word && fields.status == other.fields.status && payload == other.payload &&
               (!times_matter || std::abs(apart) < ticks_per_millisecond);
    }
};

/// One old item's backlog: what was sent and never acknowledged, and then its queue.
class old_backlog {
public:
    explicit old_backlog(const queue_handle& queue) : queue_{&queue} {}

    /// This backlog has already supplied its copy of the value that was merged last.
    bool has_last = false;

    void add_sent(const entry& value) { waiting_.emplace_back(value).fields.gap |= std::exchange(gap_follows_, false); }

    void add_gap() noexcept { gap_follows_ = true; }

    [[nodiscard]] std::size_t sent_left() const noexcept {
        return !waiting_.empty() && !waiting_.front().next ? waiting_.size() : 0;
    }

    /// Null at the end.
    [[nodiscard]] const owned_entry* front() {
        if (waiting_.empty()) refill();
        return waiting_.empty() ? nullptr : &waiting_.front();
    }

    [[nodiscard]] owned_entry pop() {
        owned_entry taken = std::move(waiting_.front());
        waiting_.pop_front();
        if (taken.next) merged_ = taken.next;
        return taken;
    }

    /// Removes from the queue what has been popped.
    void consume() {
        if (!merged_) return;
        const read_position reached = *merged_;
        merged_.reset();
        queue_->open_reader(reader_name);
        queue_->move_reader(reader_name, reached);
    }

    [[nodiscard]] bool ends_with_gap() const { return gap_follows_ || queue_->status().gap_at_end; }

private:
    static constexpr const char* reader_name = "upgrade";

    /// A value that is damaged becomes a gap.
    void refill() {
        const queue_status status = queue_->status();
        if (!read_) read_ = read_position{status.head, status.front};
        while (waiting_.empty() && read_->index < status.end) {
            try {
                queue_->read_from(*read_, no_index, {256, 1U << 20U}, [&](queue_view& view) {
                    std::uint64_t index = view.first();
                    view.walk([&](const entry& value, bool marker) {
                        if (marker) return true;
                        add_sent(value);
                        read_ = waiting_.back().next = read_position{++index};
                        return true;
                    });
                });
                if (waiting_.empty()) return;
            } catch (const error& failure) {
                if (failure.code() != errc::damaged) throw;
                read_ = read_position{read_->index + 1};
                add_gap();
            }
        }
    }

    const queue_handle* queue_;
    std::deque<owned_entry> waiting_;
    std::optional<read_position> read_;
    std::optional<read_position> merged_;
    bool gap_follows_ = false;
};

/// Moves values into `target` in the order of their times, and each change once.
class backlog_merge {
public:
    backlog_merge(std::span<old_backlog* const> sources, const queue_handle& target, bool times_matter) noexcept
        : sources_{sources}, target_{&target}, times_matter_{times_matter} {}

    /// Call this inside atomically(). The first step takes all values that were sent. Returns whether more are left.
    bool step() {
        constexpr std::size_t step_bytes = 1U << 20U;
        const auto has_sent = [](const old_backlog* one) { return one->sent_left() != 0; };
        old_backlog* source = earliest();
        for (std::size_t bytes = 0;
             source != nullptr && (bytes < step_bytes || std::ranges::any_of(sources_, has_sent)); source = earliest())
            bytes += 64 + move_one(*source);
        for (old_backlog* one : sources_) one->consume();
        if (source == nullptr && std::ranges::any_of(sources_, &old_backlog::ends_with_gap)) target_->mark_gap();
        return source != nullptr;
    }

private:
    [[nodiscard]] old_backlog* earliest() const {
        old_backlog* best = nullptr;
        const auto rank = [](old_backlog* one) { return std::pair{time_of(one->front()->fields), one->has_last}; };
        for (old_backlog* one : sources_) {
            if (one->front() != nullptr && (best == nullptr || rank(one) < rank(best))) best = one;
        }
        return best;
    }

    std::size_t move_one(old_backlog& source) {
        owned_entry next = source.pop();
        const std::size_t bytes = next.payload.size();
        if (!last_ || source.has_last || !next.is_same_change(*last_, times_matter_)) {
            if (next.fields.gap) target_->mark_gap();
            entry value = next.fields;
            value.gap = false;
            value.payload = next.payload;
            value.diagnostics = next.diagnostics;
            target_->append(value);
            for (old_backlog* one : sources_) one->has_last = false;
            last_ = std::move(next);
        }
        source.has_last = true;
        return bytes;
    }

    std::span<old_backlog* const> sources_;
    const queue_handle* target_;
    /// Whether a value that only has a new time counts as a change.
    bool times_matter_;
    std::optional<owned_entry> last_;
};

} // namespace duraq::detail
