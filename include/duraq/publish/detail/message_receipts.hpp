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
        // A message with so many items is sent again after a restart, which costs only a repeat.
        if (fields.size() < max_record_bytes / max_varint_bytes)
            change.put(keys::attachment(change.subscription_id(), number), encode_record(fields));
    }

    /// The values of a message whose receipts are missing or damaged come again.
    void load(const checked_storage& storage, const subscription_record& record) {
        for (const retained_message& message : record.unacknowledged) {
            unless_damaged([&] {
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

    /// The items have just gone back to their bookmarks. If the client `will_fetch` the messages, they skip those.
    void begin_connection(bool will_fetch) {
        for (auto& [number, message] : by_number_) {
            message.is_old = true;
            message.republished_before.reset();
            if (will_fetch) each_receipt(message, &recorder<Store>::note_sent);
        }
    }

    /// Clients do not acknowledge what they got by Republish. But a channel keeps its order, so a message that followed
    /// the answer proves it.
    void acknowledge(std::uint32_t number) {
        if (const auto found = by_number_.find(number); found != by_number_.end())
            each_receipt(found->second, &recorder<Store>::acknowledge);
        if (!has_republished_) return;
        has_republished_ = false;
        for (auto& [other, message] : by_number_) {
            if (message.republished_before && number - *message.republished_before < 0x8000'0000U) {
                each_receipt(message, &recorder<Store>::acknowledge);
                message.receipts.clear();
                message.republished_before.reset();
            }
            has_republished_ = has_republished_ || message.republished_before;
        }
    }

    /// `next_number` is that of the first message that will follow the answer.
    void note_republished(std::uint32_t number, std::uint32_t next_number) {
        const auto found = by_number_.find(number);
        if (found == by_number_.end()) return;
        each_receipt(found->second, &recorder<Store>::note_sent);
        found->second.republished_before = next_number;
        has_republished_ = true;
    }

    /// The messages from before this connection that the client has not fetched.
    [[nodiscard]] std::vector<std::uint32_t> passed_over() const {
        std::vector<std::uint32_t> numbers;
        for (const auto& [number, message] : by_number_) {
            if (message.is_old && !message.republished_before) numbers.push_back(number);
        }
        return numbers;
    }

    void send_again(std::uint32_t number) { each_receipt(by_number_.at(number), &recorder<Store>::send_again); }

private:
    struct sent_message {
        std::vector<kept_receipt> receipts{};
        bool is_old = false;
        std::optional<std::uint32_t> republished_before{};
    };

    void each_receipt(const sent_message& message, void (recorder<Store>::*action)(const kept_receipt&)) const {
        for (const kept_receipt& receipt : message.receipts) (recordings_->*action)(receipt);
    }

    recorder<Store>* recordings_;
    std::map<std::uint32_t, sent_message> by_number_;
    bool has_republished_ = false;
};

} // namespace duraq::detail
