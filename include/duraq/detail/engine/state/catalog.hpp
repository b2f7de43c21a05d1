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

/// A store's queues, indexed by key, by name, by the age of their snapshots, by when they must be told the time, and by
/// work for the next commit. An erased queue stays until that commit is planned, but no search finds it.
class catalog {
public:
    [[nodiscard]] std::size_t size() const noexcept { return by_key_.size(); }
    [[nodiscard]] const std::list<queue_record*>& oldest_first() const noexcept { return by_age_; }
    [[nodiscard]] const std::vector<queue_record*>& scheduled() const noexcept { return scheduled_; }
    [[nodiscard]] std::size_t live_count() const noexcept { return size() - erased_; }

    [[nodiscard]] queue_record* find(queue_key key) const noexcept {
        const auto found = by_key_.find({false, key});
        return found != by_key_.end() ? found->second.get() : nullptr;
    }

    /// The key of the queue with this name, or else an unused one, far above the ids that hosts count up.
    [[nodiscard]] queue_key key_for(std::string_view name) noexcept {
        if (const auto found = by_name_.find({false, name}); found != by_name_.end()) return found->second->about.key;
        while (find({0, next_named_id_}) != nullptr) next_named_id_ = (next_named_id_ + 1) | first_named_id;
        return {0, next_named_id_};
    }

    /// Visits the queues from `first` through `last`. `each` may erase the queue that it gets.
    template <std::invocable<queue_record&> Visitor>
    void for_each(queue_key first, queue_key last, const Visitor& each) const {
        auto next = by_key_.lower_bound({false, first});
        while (next != by_key_.end() && next->first <= std::pair{false, last}) each(*(next++)->second);
    }

    /// The new queue counts as erased until it has a snapshot. Searches still find it until refile() is called.
    queue_record& add(std::uint64_t number, descriptor about) {
        auto added = std::make_shared<queue_record>();
        added->number = number;
        added->journalled = true;
        added->state().kind = about.kind;
        added->state().erased = true;
        added->about = std::move(about);
        std::list<queue_record*> age{added.get()};
        if (scheduled_.capacity() <= size()) scheduled_.reserve((2 * size()) + 1);
        catalog_place::name_map name;
        if (!added->about.name.empty())
            name.emplace(std::pair{false, std::string_view{added->about.name}}, added.get());
        added->filed.by_key = by_key_.emplace(std::pair{false, added->about.key}, added);
        if (!name.empty()) added->filed.by_name = by_name_.insert(name.extract(name.begin()));
        added->filed.by_age = age.begin();
        by_age_.splice(by_age_.end(), age);
        return *added;
    }

    /// Call this after a queue was erased, came back or got another key.
    void refile(queue_record& queue) noexcept {
        catalog_place& place = queue.filed;
        const bool erased = queue.state().erased;
        if (!queue.journalled || place.by_key->first == std::pair{erased, queue.about.key}) return;
        erased_ -= place.by_key->first.first ? 1 : 0;
        erased_ += erased ? 1 : 0;
        place.by_key = with_key(by_key_, place.by_key, {erased, queue.about.key});
        if (place.by_name) place.by_name = with_key(by_name_, *place.by_name, {erased, queue.about.name});
    }

    void rename(queue_record& queue, queue_key key) noexcept {
        queue.about.key = key;
        refile(queue);
    }

    /// Call this before a queue with an age limit gets its first value, and after its limit has changed. A rollback
    /// needs no call, since this only makes the queue's next visit earlier.
    void plan_ageing(queue_record& queue) {
        if (!queue.journalled || queue.state().options.max_age_ticks == 0) return;
        auto& place = queue.filed.by_due;
        if (!place) place = by_due_.emplace(due_of(queue), &queue);
        if (due_of(queue) < (*place)->first) place = with_key(by_due_, *place, due_of(queue));
    }

    /// Visits each queue once that is to be told the time by `now`.
    template <std::invocable<queue_record&> Visitor>
    void for_each_due(ageing::clock::time_point now, const Visitor& each) noexcept {
        catalog_place::due_map visited;
        while (!by_due_.empty() && by_due_.begin()->first <= now) visited.insert(by_due_.extract(by_due_.begin()));
        while (!visited.empty()) {
            auto node = visited.extract(visited.begin());
            queue_record& queue = *node.mapped();
            queue.filed.by_due.reset();
            each(queue);
            DURAQ_ASSERT(!queue.filed.by_due);
            node.key() = due_of(queue);
            if (queue.is_ageing()) queue.filed.by_due = by_due_.insert(std::move(node));
        }
    }

    /// Notes a push to this queue, so that the prefetcher can load the queues that the next pushes will need.
    DURAQ_ALWAYS_INLINE void note_push(queue_record& queue) noexcept {
        if (size() >= prefetcher::least_queues && queue.journalled)
            ahead_.visit(queue.follower, &queue.restore.state, queue.state().tail.bytes.end());
    }

    /// Cannot fail, since add() reserved a place for every queue.
    void schedule(queue_record& queue) noexcept {
        if (!queue.journalled || queue.scheduled) return;
        DURAQ_ASSERT(scheduled_.size() < scheduled_.capacity());
        queue.scheduled = true;
        scheduled_.push_back(&queue);
    }

    void pin(queue_record& queue, journal_place place) noexcept {
        queue.pin = place;
        queue.contents.has_new_snapshot = false;
        by_age_.splice(by_age_.end(), by_age_, queue.filed.by_age);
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
    static constexpr std::uint32_t first_named_id = 1U << 31U;

    [[nodiscard]] static ageing::clock::time_point due_of(const queue_record& queue) noexcept {
        const ageing::tick_span step = ageing::step_of(queue.state().options.max_age_ticks);
        return queue.contents.aged_at + std::chrono::duration_cast<ageing::clock::duration>(step);
    }

    void remove(queue_record& queue) noexcept {
        refile(queue);
        --erased_;
        ahead_.forget();
        const catalog_place place = queue.filed;
        by_age_.erase(place.by_age);
        if (place.by_due) by_due_.erase(*place.by_due);
        if (place.by_name) by_name_.erase(*place.by_name);
        by_key_.erase(place.by_key);
    }

    catalog_place::key_map by_key_;
    catalog_place::name_map by_name_;
    catalog_place::due_map by_due_;
    std::size_t erased_ = 0;
    std::uint32_t next_named_id_ = first_named_id;
    std::list<queue_record*> by_age_;
    std::vector<queue_record*> scheduled_;
    prefetcher ahead_;
};

} // namespace duraq::detail
