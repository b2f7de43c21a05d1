#pragma once

#include <duraq/subscription/recorder.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace duraq::detail {

/// What each unacknowledged message of a kept subscription took from the recordings.
template <any_subscription_store Store>
class message_receipts {
public:
    explicit message_receipts(recorder<Store>& recordings) noexcept : recordings_{&recordings} {}

    void add(std::uint32_t number, std::vector<kept_receipt> receipts) { by_number_[number] = {std::move(receipts)}; }
    void forget(std::uint32_t number) noexcept { by_number_.erase(number); }

    void save(std::uint32_t number, record_change& change) const {
        std::vector<std::uint64_t> fields;
        for (const kept_receipt& one : by_number_.at(number).receipts)
            fields.insert(fields.end(), {one.item_id, one.recording_id, one.from, one.to - one.from});
        // Receipts that exceed one record are not stored. After a restart their values are then merely sent again.
        if (fields.size() < max_record_bytes / max_varint_bytes)
            change.put(keys::attachment(change.subscription_id(), number), encode_record(fields));
    }

    /// The values of a message whose receipts are missing or damaged come again.
    void load(const checked_storage& storage, const subscription_record& record) {
        for (const retained_message& message : record.unacknowledged) {
            tolerate(errc::damaged, [&] {
                const auto stored = storage.get(keys::attachment(record.id, message.sequence_number));
                if (!stored) return;
                const auto fields = decode_record<std::vector<std::uint64_t>>(*stored);
                std::vector<kept_receipt> receipts;
                for (std::size_t at = 0; at + 4 <= fields.size(); at += 4) {
                    receipts.push_back({record.id, static_cast<std::uint32_t>(fields[at]),
                                        static_cast<std::uint32_t>(fields[at + 1]), fields[at + 2],
                                        fields[at + 2] + fields[at + 3]});
                }
                add(message.sequence_number, std::move(receipts));
            });
        }
    }

    /// Call this after the items have gone back to their bookmarks. If the client `will_fetch` the messages, the items
    /// skip the values in them.
    void begin_connection(bool will_fetch, ticks time) {
        for (auto& [number, message] : by_number_) {
            message.passed_over_at = time;
            message.is_superseded = !will_fetch;
            message.is_resent = false;
            message.republished_before.reset();
            if (will_fetch) each_receipt(message, &recorder<Store>::note_sent);
        }
    }

    /// Clients do not acknowledge what they got by Republish. But a channel preserves order, so acknowledging a message
    /// that was sent after the Republish response proves that the response arrived.
    void acknowledge(std::uint32_t number, ticks time) {
        const auto is_before = [number](std::uint32_t other) { return number - other < 0x8000'0000U; };
        for (auto& [other, message] : by_number_) {
            if (other == number || (message.republished_before && is_before(*message.republished_before))) {
                each_receipt(message, &recorder<Store>::acknowledge);
                message.receipts.clear();
            } else if (is_before(other) && !message.passed_over_at) {
                message.passed_over_at = time;
            }
        }
    }

    /// `next_number` is the number of the first message that will follow the Republish response.
    void note_republished(std::uint32_t number, std::uint32_t next_number) {
        const auto found = by_number_.find(number);
        if (found == by_number_.end()) return;
        each_receipt(found->second, &recorder<Store>::note_sent);
        found->second.republished_before = next_number;
    }

    /// The messages that the client has had time to fetch and has not, except those that were already sent again.
    [[nodiscard]] std::vector<std::uint32_t> passed_over(ticks time) const {
        constexpr ticks time_to_fetch = 10 * ticks_per_second;
        std::vector<std::uint32_t> numbers;
        for (const auto& [number, message] : by_number_) {
            if (is_in_doubt(message) && time - *message.passed_over_at >= time_to_fetch) numbers.push_back(number);
        }
        return numbers;
    }

    /// Has the items send a message's values again, if the client has passed it over.
    void send_again(std::uint32_t number) {
        const auto found = by_number_.find(number);
        if (found == by_number_.end() || !is_in_doubt(found->second)) return;
        if (!found->second.is_superseded) each_receipt(found->second, &recorder<Store>::send_again);
        found->second.is_resent = true;
    }

private:
    struct sent_message {
        std::vector<kept_receipt> receipts{};
        /// When the message's connection ended, or when a later message was acknowledged.
        std::optional<ticks> passed_over_at{};
        /// The items went back to their bookmarks without skipping this message, so they already send its values again.
        bool is_superseded = false;
        bool is_resent = false;
        std::optional<std::uint32_t> republished_before{};
    };

    [[nodiscard]] static bool is_in_doubt(const sent_message& message) noexcept {
        return message.passed_over_at && !message.republished_before && !message.is_resent;
    }

    void each_receipt(const sent_message& message, void (recorder<Store>::*action)(const kept_receipt&)) const {
        for (const kept_receipt& receipt : message.receipts) (recordings_->*action)(receipt);
    }

    recorder<Store>* recordings_;
    std::map<std::uint32_t, sent_message> by_number_;
};

} // namespace duraq::detail
