#pragma once

#include <duraq/publish/detail/carried_values.hpp>
#include <duraq/publish/detail/subscription.hpp>

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>

namespace duraq::detail {

/// A subscription's unacknowledged messages, split once for all the items that are taken from it.
class sent_by_item {
public:
    /// What an item's successor reports before the queue.
    struct legacy {
        carried_values values;
        /// Something was lost between those and the queue.
        bool gap_follows = false;
        /// A newer message was acknowledged, so they may not end with the item's last value.
        bool may_be_stale = false;
    };

    /// A message that is damaged counts as a loss. If one may yet be read, this throws.
    template <any_subscription_store Store>
    explicit sent_by_item(subscription<Store>& source) {
        const subscription_record& record = source.record();
        losses_ = record.kept && record.kept->notes.messages_evicted ? 1 : 0;
        std::uint32_t expected = 0;
        for (const retained_message& message : record.unacknowledged) {
            if (record.kept && was_delivered(*record.kept, message.sequence_number)) continue;
            has_hole_ = has_hole_ || (expected != 0 && message.sequence_number != expected);
            expected = sequence_number_after(message.sequence_number);
            try {
                stored_message{source.load(message.sequence_number)}.for_each(
                    [&](notification_kind kind, item_handles handles, const entry& value) {
                        const auto* item = source.items.find(handles.item_id);
                        if (item != nullptr && item->record.kind() == queue_kind_of(kind))
                            by_item_[handles.item_id].add(kind, value, losses_);
                        return true;
                    });
            } catch (const error& failure) {
                if (!is_lasting(failure)) throw;
                source.log_once(failure.what());
                ++losses_;
                has_hole_ = true;
            }
        }
        has_hole_ = has_hole_ || (expected != 0 && record.next_sequence_number != expected);
    }

    /// `unsent` is what the item had itself inherited, and has yet to report.
    [[nodiscard]] legacy of(std::uint32_t item_id, const carried_values& unsent) const {
        const auto found = by_item_.find(item_id);
        piece_writer all = found != by_item_.end() ? found->second : piece_writer{};
        unsent.for_each(
            [&](notification_kind kind, const entry& value) { return all.add(kind, value, losses_), true; });
        return {carried_values{all.take()}, all.losses_marked < losses_, has_hole_};
    }

    void forget(std::uint32_t item_id) noexcept { by_item_.erase(item_id); }

private:
    std::unordered_map<std::uint32_t, piece_writer> by_item_;
    std::size_t losses_ = 0;
    bool has_hole_ = false;
};

} // namespace duraq::detail
