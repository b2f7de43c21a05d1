#pragma once

#include <duraq/subscription/detail/record_codec.hpp>
#include <duraq/subscription/records.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>

namespace duraq::detail {

/// What must be equal for one item to take another over. As bytes, since a NaN in a filter would not equal itself.
[[nodiscard]] inline std::string match_key(const item_record& item) {
    const item_target& target = item.target;
    field_writer out;
    out(target.namespace_uri, target.node, target.attribute_id, target.index_range, target.encoding,
        item.settings.encoded_filter);
    if (const data_change_filter& filter = item.settings.filter; item.kind() == queue_kind::data)
        out(filter.trigger, filter.deadband, filter.deadband_value, filter.range_low, filter.range_high);
    return std::move(out.bytes);
}

/// Finds the items of kept subscriptions by hashes of their owner and their match_key().
class kept_index {
    struct key {
        std::size_t owner = 0;
        std::size_t match = 0;
        std::uint64_t subscription_id = 0;
        std::uint32_t item_id = 0;

        friend auto operator<=>(const key&, const key&) = default;
    };
    using key_set = std::multiset<key>;

public:
    /// An item's place in the index, for as long as this lives.
    class listing {
    public:
        listing() = default;
        listing(key_set& keys, const key& own) : keys_{&keys}, position_{keys.insert(own)} {}
        listing(listing&& other) noexcept : keys_{std::exchange(other.keys_, nullptr)}, position_{other.position_} {}

        listing& operator=(listing&& other) noexcept {
            std::swap(keys_, other.keys_);
            std::swap(position_, other.position_);
            return *this;
        }

        ~listing() {
            if (keys_ != nullptr) keys_->erase(position_);
        }

        void change_owner(const identity& owner) noexcept {
            if (keys_ == nullptr) return;
            auto node = keys_->extract(position_);
            node.value().owner = hash_of(owner);
            position_ = keys_->insert(std::move(node));
        }

    private:
        key_set* keys_ = nullptr;
        key_set::iterator position_{};
    };

    /// Lists nothing unless the subscription is kept.
    [[nodiscard]] listing add(const subscription_record& parent, const item_record& item) {
        if (!parent.kept) return {};
        return {keys_, {hash_of(parent.owner), std::hash<std::string>{}(match_key(item)), parent.id, item.id}};
    }

    /// Offers each subscription that may have such an item, and the ids of those items until `take` accepts one.
    template <std::predicate<std::uint32_t> Consider, std::predicate<std::uint32_t, std::uint32_t> Take>
    void search(const identity& owner, const std::string& match, const Consider& consider, const Take& take) const {
        const key first{hash_of(owner), std::hash<std::string>{}(match)};
        auto next = keys_.lower_bound(first);
        while (next != keys_.end() && next->owner == first.owner && next->match == first.match) {
            const auto id = static_cast<std::uint32_t>(next->subscription_id);
            const bool done = !consider(id) || take(id, next->item_id);
            next = done ? keys_.lower_bound({first.owner, first.match, next->subscription_id + 1}) : std::next(next);
        }
    }

private:
    [[nodiscard]] static std::size_t hash_of(const identity& owner) noexcept {
        const std::hash<std::string> hash;
        return (owner.token == token_type::anonymous ? 0 : 31 * hash(owner.user_id)) + hash(owner.application_uri);
    }

    key_set keys_;
};

} // namespace duraq::detail
