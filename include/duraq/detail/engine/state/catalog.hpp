#pragma once

#include <duraq/detail/engine/state/prefetcher.hpp>
#include <duraq/detail/engine/state/queue_record.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace duraq::detail {

/// A store's queues: by key, by the age of their snapshots, and those with work for the next commit.
/// An erased queue stays until that commit is planned.
class catalog {
public:
    [[nodiscard]] std::size_t size() const noexcept { return by_key_.size(); }
    [[nodiscard]] const std::list<queue_record*>& oldest_first() const noexcept { return by_age_; }
    [[nodiscard]] const std::vector<queue_record*>& scheduled() const noexcept { return scheduled_; }

    [[nodiscard]] std::size_t live_count() const noexcept {
        return size() -
               static_cast<std::size_t>(std::count_if(scheduled_.begin(), scheduled_.end(),
                                                      [](const queue_record* queue) { return queue->state().erased; }));
    }

    [[nodiscard]] queue_record* find(queue_key key) const noexcept {
        for (auto [next, end] = by_key_.equal_range(key); next != end; ++next) {
            if (!next->second->state().erased) return next->second.get();
        }
        return nullptr;
    }

    [[nodiscard]] queue_record* find(std::string_view name) const noexcept {
        for (auto [next, end] = by_name_.equal_range(name); next != end; ++next) {
            if (!next->second->state().erased) return next->second;
        }
        return nullptr;
    }

    /// The key of the queue with this name, or else an unused one, far above the ids that hosts count up.
    [[nodiscard]] queue_key key_for(std::string_view name) noexcept {
        if (const queue_record* queue = find(name)) return queue->about.key;
        while (by_key_.contains({0, next_named_id_})) next_named_id_ = (next_named_id_ + 1) | first_named_id;
        return {0, next_named_id_};
    }

    /// Visits the queues from `first` through `last`, erased ones too.
    template <std::invocable<queue_record&> Visitor>
    void for_each(queue_key first, queue_key last, const Visitor& each) const {
        for (auto next = by_key_.lower_bound(first); next != by_key_.end() && next->first <= last; ++next)
            each(*next->second);
    }

    /// The queue counts as erased until it has a snapshot.
    queue_record& add(std::uint64_t number, descriptor about) {
        auto added = std::make_shared<queue_record>();
        added->number = number;
        added->journalled = true;
        added->state().kind = about.kind;
        added->state().erased = true;
        added->about = std::move(about);
        std::list<queue_record*> age{added.get()};
        if (scheduled_.capacity() <= size()) scheduled_.reserve((2 * size()) + 1);
        ahead_.reserve(size() + 1);
        name_map name;
        if (!added->about.name.empty()) name.emplace(added->about.name, added.get());
        by_key_.emplace(added->about.key, added);
        by_name_.merge(name);
        added->age_position = age.begin();
        by_age_.splice(by_age_.end(), age);
        return *added;
    }

    void rename(queue_record& queue, queue_key key) noexcept {
        auto node = by_key_.extract(position_of(queue));
        node.key() = queue.about.key = key;
        by_key_.insert(std::move(node));
    }

    /// Says that a value was just pushed to this queue, which tells what to fetch for the next pushes.
    DURAQ_ALWAYS_INLINE void note_push(queue_record& queue) noexcept {
        ahead_.visit(queue.number, &queue, queue.state().next_place());
    }

    /// Cannot fail, since add() reserved a place for every queue.
    void schedule(queue_record& queue) noexcept {
        if (queue.journalled && !std::exchange(queue.scheduled, true)) {
            DURAQ_ASSERT(scheduled_.size() < scheduled_.capacity());
            scheduled_.push_back(&queue);
        }
    }

    void pin(queue_record& queue, journal_place place) noexcept {
        queue.pin = place;
        queue.contents.has_new_snapshot = false;
        by_age_.splice(by_age_.end(), by_age_, queue.age_position);
    }

    /// Empties the schedule, and lets go of the erased queues on it.
    void clear_schedule() noexcept {
        for (queue_record* queue : scheduled_) {
            queue->scheduled = false;
            if (queue->state().erased) remove(*queue);
        }
        scheduled_.clear();
    }

private:
    using key_map = std::multimap<queue_key, std::shared_ptr<queue_record>>;
    using name_map = std::multimap<std::string_view, queue_record*>;

    static constexpr std::uint32_t first_named_id = 1U << 31U;

    void remove(queue_record& queue) noexcept {
        by_age_.erase(queue.age_position);
        auto named = by_name_.lower_bound(queue.about.name);
        while (!queue.about.name.empty() && named->second != &queue) ++named;
        if (!queue.about.name.empty()) by_name_.erase(named);
        by_key_.erase(position_of(queue));
    }

    [[nodiscard]] key_map::iterator position_of(const queue_record& queue) noexcept {
        auto position = by_key_.lower_bound(queue.about.key);
        while (position->second.get() != &queue) ++position;
        return position;
    }

    key_map by_key_;
    name_map by_name_;
    std::uint32_t next_named_id_ = first_named_id;
    std::list<queue_record*> by_age_;
    std::vector<queue_record*> scheduled_;
    prefetcher ahead_;
};

} // namespace duraq::detail
