#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace duraq::detail {

struct stored_subscription {
    subscription_record record;
    /// In the order of their ids.
    std::vector<item_record> items;
    /// Why the subscription cannot be restored, if one of its records is unreadable.
    std::string failure;
};

/// Every subscription in a store. A bad record fails only its own subscription.
class stored_subscriptions {
public:
    explicit stored_subscriptions(engine& source) : storage_{&source.storage()} {
        source.flush();
        scan(keys::subscriptions, [this](queue_key ids, std::string_view key, std::string_view value) {
            stored_subscription& found = by_id[ids.subscription];
            decode(found, key, value, found.record);
            found.record.id = ids.subscription;
        });
        scan(keys::items, [this](queue_key ids, std::string_view key, std::string_view value) {
            const auto [owner, is_orphan] = by_id.try_emplace(ids.subscription);
            owner->second.record.id = ids.subscription;
            if (is_orphan) owner->second.failure = "the store is damaged: its record is missing";
            item_record& item = owner->second.items.emplace_back();
            decode(owner->second, key, value, item);
            item.subscription_id = ids.subscription;
            item.id = ids.id;
        });
        for (const queue_image& queue : transaction{source}.queues({1, 0})) {
            if (!has_item(queue.about.key)) leftovers.push_back(queue.about.key);
        }
    }

    std::map<std::uint32_t, stored_subscription> by_id;
    /// Queues without an item.
    std::vector<queue_key> leftovers;

    /// A record whose key is damaged can lie outside the ranges that were read, and would seem never to have existed.
    void refuse_strays() const {
        constexpr std::uint64_t past_ids = 1ULL << 32U;
        const auto check = [this](const std::string& from, std::string_view to) {
            storage_->scan_unchecked(from, to, [this](std::string_view key, std::string_view value) {
                if (!keys::is_note(key)) std::ignore = storage_->verified(key, value);
                return true;
            });
        };
        check(keys::numbered(keys::queues, no_index), keys::of(keys::messages, 1));
        check(keys::of(keys::messages, past_ids), keys::of(keys::subscriptions, 1));
        check(keys::of(keys::subscriptions, past_ids), keys::of(keys::items, 1));
        check(keys::of(keys::items, past_ids), keys::past_all);
    }

private:
    template <std::invocable<queue_key, std::string_view, std::string_view> Visitor>
    void scan(std::string_view family, const Visitor& each) const {
        storage_->scan_unchecked(keys::of(family, 1), keys::of(family, 1ULL << 32U),
                                 [&](std::string_view key, std::string_view value) {
                                     each(keys::ids_in(key), key, value);
                                     return true;
                                 });
    }

    template <class Record>
    void decode(stored_subscription& owner, std::string_view key, std::string_view value, Record& record) const {
        try {
            record = decode_record<Record>(storage_->verified(key, value));
        } catch (const error& failure) {
            if (owner.failure.empty()) owner.failure = failure.what();
        }
    }

    // An unreadable subscription counts as having every item, so that its queues are not erased as leftovers.
    [[nodiscard]] bool has_item(queue_key key) const {
        const auto owner = by_id.find(key.subscription);
        if (owner == by_id.end()) return false;
        return !owner->second.failure.empty() ||
               std::ranges::binary_search(owner->second.items, key.id, {}, &item_record::id);
    }

    const checked_storage* storage_;
};

} // namespace duraq::detail
