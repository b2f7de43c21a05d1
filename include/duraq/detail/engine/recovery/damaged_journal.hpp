#pragma once

#include <duraq/core/store_options.hpp>
#include <duraq/detail/engine/recovery/replay.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Replays what is intact of a store that does not open. After a hole in the journal, a queue is exact again from its
/// next snapshot. A queue with no such snapshot is stale, and keeps its state from before the hole.
class damaged_journal {
public:
    damaged_journal(const checked_storage& storage, function_ref<void(std::string_view)> found)
        : storage_{&storage}, found_{found} {}

    /// Where a queue's key was used again and both descriptions have turned up, the later queue counts.
    [[nodiscard]] std::vector<queue_image> run() {
        for_each_intact(keys::queues, [&](std::string_view key, std::string_view value) {
            tolerate(errc::damaged, [&] { replay_.describe_queue(key, value); });
        });
        std::optional<std::uint64_t> expected;
        for_each_intact(keys::journal_chunks, [&](std::string_view key, std::string_view chunk) {
            const std::uint64_t number = keys::number_in(key);
            if (std::exchange(expected, number + 1).value_or(number) != number) note_hole();
            chunks_.emplace_back(chunk);
        });
        replay_chunks();
        std::optional<commit_record> last;
        tolerate(errc::damaged, [&] { last = commit_record::load(storage_->get(keys::last_commit).value_or("")); });
        if (!last || last->end_chunk != expected) note_hole();
        if (last && last->queue_count > state_.queues().size()) {
            found_(
                fmt::format("{} queues are lost with their descriptions", last->queue_count - state_.queues().size()));
        }
        std::vector<queue_image> images;
        state_.queues().for_each({}, {~0U, ~0U}, [&](queue_record& queue) {
            const bool stale = queue.state().erased;
            if (stale) restore_stale(queue);
            if (!images.empty() && images.back().about.key == queue.about.key) images.pop_back();
            images.emplace_back(queue.image(true)).stale = stale;
        });
        return images;
    }

private:
    void for_each_intact(char family, function_ref<void(std::string_view, std::string_view)> each) const {
        storage_->scan_intact(keys::numbered(family, 0), keys::numbered(family, no_index), each, found_);
    }

    /// A chunk starts a segment if its length field matches a series of whole chunks exactly.
    void replay_chunks() {
        for (std::size_t first = 0; first < chunks_.size();) {
            const std::size_t length =
                chunks_[first].size() < 4 ? 0 : std::size_t{load_little<std::uint32_t>(chunks_[first].data())} + 4;
            std::size_t end = first;
            std::size_t total = 0;
            for (; end < chunks_.size() && total < length; ++end) total += chunks_[end].size();
            const auto replay_segment = [&] {
                std::string segment;
                for (std::size_t next = first; next < end; ++next) segment += chunks_[next];
                replay_.committed(std::string_view{segment}.substr(4), {});
            };
            const bool replayed = length != 0 && total == length && tolerate(errc::damaged, replay_segment);
            if (!replayed) forget_states();
            first = replayed ? end : first + 1;
        }
        chunks_.clear();
        replay_.end_streaks();
    }

    void note_hole() {
        replay_chunks();
        forget_states();
    }

    void forget_states() {
        replay_.end_streaks();
        for (queue_record* queue : state_.queues().oldest_first()) {
            if (!queue->state().erased) before_hole_.insert_or_assign(queue->number, queue->state());
            queue->state().erased = true;
        }
    }

    void restore_stale(queue_record& queue) {
        if (const auto known = before_hole_.find(queue.number); known != before_hole_.end())
            queue.state() = std::move(known->second);
        found_(
            fmt::format("{} lost its latest changes: its newest values may be missing, and consumed ones may be back",
                        to_string(queue.about.key)));
    }

    const checked_storage* storage_;
    function_ref<void(std::string_view)> found_;
    store_mutex lock_;
    store_state state_{lock_, budget{store_options{}.memory_budget_bytes, storage_->ideal_value_bytes()}};
    replay replay_{state_};
    std::vector<std::string> chunks_;
    std::map<std::uint64_t, queue_state> before_hole_;
};

} // namespace duraq::detail
