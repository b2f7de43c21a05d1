#pragma once

#include <duraq/publish/detail/monitored_item.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::detail {

/// A subscription's items. Those with something to report wait in a line, so a message costs nothing for the others.
template <any_subscription_store Store>
class item_set {
public:
    using item = monitored_item<Store>;

    /// What a message has read from one item. A count of 0 means that the message reports the item as unreadable.
    struct share {
        item* source;
        std::size_t count;
        kept_receipt receipt{};
    };

    [[nodiscard]] std::size_t size() const noexcept { return by_id_.size(); }
    [[nodiscard]] bool has_notifications() const noexcept { return !waiting_.empty(); }

    [[nodiscard]] item* find(std::uint32_t id) noexcept {
        const auto found = by_id_.find(id);
        return found == by_id_.end() ? nullptr : &*found->second;
    }

    /// As find(). Servers sample their items in the same order each time, so this tries the item that came next last
    /// time, and prefetches the item after that.
    [[nodiscard]] item* find_sampled(std::uint32_t id) noexcept {
        place* found = sampled_ != nullptr ? follower_of(*sampled_) : nullptr;
        if (found == nullptr || found->record.id != id) {
            found = static_cast<place*>(find(id)); // NOLINT(*-static-cast-downcast)
            if (sampled_ != nullptr) sampled_->follower = {found, removals_};
        }
        sampled_ = found;
        if (const place* next = found != nullptr ? follower_of(*found) : nullptr) {
            for (std::size_t offset = 0; offset < sizeof(place); offset += 64)
                prefetch_for_writing(reinterpret_cast<const char*>(next) + offset);
        }
        return found;
    }

    /// `action` may refresh() the item.
    template <std::invocable<item&> Action>
    void for_each(const Action& action) {
        for (const auto& [id, position] : by_id_) action(*position);
    }

    [[nodiscard]] std::vector<item*> by_id() {
        std::vector<item*> all;
        all.reserve(size());
        for_each([&](item& one) { all.push_back(&one); });
        std::ranges::sort(all, {}, [](const item* one) { return one->record.id; });
        return all;
    }

    template <std::predicate<const item&> Test>
    [[nodiscard]] bool any_of(const Test& holds) const {
        return std::ranges::any_of(by_id_, [&](const auto& one) { return holds(*one.second); });
    }

    /// `source` is the item's queue, or its kept_item.
    template <class Source>
    item& add(item_record record, Source source) {
        const std::uint32_t id = record.id;
        std::list<place> added;
        added.emplace_back(std::move(record), std::move(source));
        added.back().position = added.begin();
        DURAQ_ASSERT(!by_id_.contains(id));
        by_id_.emplace(id, added.begin());
        quiet_.splice(quiet_.end(), added);
        item& result = quiet_.back();
        if (result.kept)
            result.kept->on_data([this, &result] { tolerate(errc::closed, [&] { note_queued(result); }); });
        return result;
    }

    void remove(std::uint32_t id) noexcept {
        const auto found = by_id_.find(id);
        if (found == by_id_.end()) return;
        line_of(*found->second).erase(found->second);
        by_id_.erase(found);
        sampled_ = nullptr;
        ++removals_;
    }

    /// Returns the removed item's id, or 0 if the set was empty.
    std::uint32_t remove_any() noexcept {
        const std::uint32_t id = by_id_.empty() ? 0 : by_id_.begin()->first;
        remove(id);
        return id;
    }

    /// Call this after anything that may change whether the item has notifications.
    void refresh(item& changed) { move(changed, line_for(changed), false); }

    /// Call this in each publishing interval.
    void refresh_delayed() {
        for (auto next = delayed_.begin(); next != delayed_.end();) refresh(*next++);
    }

    /// Call this after the item has queued a notification.
    void note_queued(item& source) {
        move(source, source.record.mode == monitoring_mode::reporting ? line::waiting : line_for(source), false);
        trigger_links(source);
    }

    void repeat_last_values() {
        for_each([this](item& one) { one.repeat_last_value() ? note_queued(one) : refresh(one); });
    }

    void trigger_links(const item& source) {
        for (const std::uint32_t id : source.record.links) {
            item* linked = find(id);
            if (linked == nullptr || linked->record.mode != monitoring_mode::sampling) continue;
            linked->release();
            refresh(*linked);
        }
    }

    /// Fills the message from the front of the line, each item once. An item's first failed read calls `unreadable`
    /// inside a catch block. A second failure is reported to the client, once. The item's values stay queued.
    template <std::invocable Unreadable>
    [[nodiscard]] std::vector<share> read_into(message_builder<Store>& message, const Unreadable& unreadable) {
        // Even shares, but not so small that visiting the queues costs more than reading them.
        const std::size_t least_share = std::clamp<std::size_t>(message.room() / 4, 16, 256);
        std::vector<share> shares;
        shares.reserve(std::min(waiting_.size(), message.room()));
        auto next = waiting_.begin();
        for (std::size_t left = waiting_.size(); left > 0 && message.room() > 0; --left) {
            item& source = *next++;
            const std::size_t allowed = std::min(message.room(), std::max(least_share, message.room() / left));
            try {
                const std::size_t before = message.count();
                const kept_receipt receipt = source.read_into(message, allowed);
                const std::size_t count = message.count() - before;
                source.reads = readability::fine;
                if (count != 0) {
                    shares.push_back({&source, count, receipt});
                } else {
                    refresh(source);
                }
            } catch (...) {
                if (source.reads == readability::fine) {
                    source.reads = readability::failed_once;
                    unreadable();
                } else if (source.reads == readability::failed_once) {
                    // The host's renderer may throw, and the next message tries again.
                    attempt([&] {
                        if (message.add_blockage(source.record)) shares.push_back({&source, 0});
                    });
                }
                // Move the item to the back, so that it holds up no other item and is tried again.
                move(source, line::waiting, true);
            }
        }
        return shares;
    }

    /// Call this once the shares are consumed. Items with more notifications go to the back of the line.
    void rotate(const std::vector<share>& served) {
        for (const share& one : served) {
            if (one.count == 0) one.source->reads = readability::blockage_reported;
            if (one.count != 0) one.source->note_served();
            move(*one.source, line_for(*one.source), true);
        }
    }

private:
    /// A kept item is delayed while its pace holds back its values.
    enum class line : std::uint8_t { quiet, waiting, delayed };

    /// Every item in the set is a `place`, so the casts from `item` are safe.
    struct place : item {
        using item::item;

        line in = line::quiet;
        typename std::list<place>::iterator position;
        /// The item that was sampled after this one, and the count of removals at that time.
        std::pair<place*, std::uint64_t> follower{};
    };

    [[nodiscard]] place* follower_of(const place& one) const noexcept {
        return one.follower.second == removals_ ? one.follower.first : nullptr;
    }

    [[nodiscard]] static line line_for(const item& one) {
        if (one.has_notifications()) return line::waiting;
        return one.is_delayed() ? line::delayed : line::quiet;
    }

    std::list<place>& line_of(const place& one) noexcept {
        if (one.in == line::delayed) return delayed_;
        return one.in == line::waiting ? waiting_ : quiet_;
    }

    void move(item& which, line to, bool to_back) noexcept {
        auto& moved = static_cast<place&>(which); // NOLINT(*-static-cast-downcast)
        if (moved.in == to && !to_back) return;
        std::list<place>& from = line_of(moved);
        moved.in = to;
        line_of(moved).splice(line_of(moved).end(), from, moved.position);
    }

    std::list<place> waiting_;
    std::list<place> delayed_;
    std::list<place> quiet_;
    std::unordered_map<std::uint32_t, typename std::list<place>::iterator> by_id_;
    place* sampled_ = nullptr;
    std::uint64_t removals_ = 0;
};

} // namespace duraq::detail
