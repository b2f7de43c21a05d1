#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Writes that belong together, on behalf of one subscription, or with id 0 of the whole store.
class record_change {
public:
    explicit record_change(std::uint32_t subscription_id) noexcept : subscription_{subscription_id} {}

    /// What the change does to the subscription's own record.
    std::shared_ptr<const subscription_record> saved;
    bool erases = false;

    [[nodiscard]] std::uint32_t subscription_id() const noexcept { return subscription_; }
    [[nodiscard]] bool empty() const noexcept { return records_.empty(); }

    void put(const subscription_record& record) {
        if (record.id == 0) fail(errc::invalid_argument, "a subscription's id must not be 0");
        if (!record.owner.storable()) {
            fail(errc::not_supported, "subscription {} cannot be stored: its owner needs a user_id that is no secret",
                 record.id);
        }
        put(keys::of(keys::subscriptions, record.id), encode_record(record));
        saved = std::make_shared<subscription_record>(record);
    }

    void put(const item_record& record) {
        if (record.id == 0 || record.subscription_id == 0)
            fail(errc::invalid_argument, "an item's id and subscription_id must not be 0");
        put(keys::of(keys::items, record.subscription_id, record.id), encode_record(record));
    }

    void put_message(std::uint32_t sequence_number, std::string bytes) {
        if (bytes.size() > max_message_bytes) {
            fail(errc::too_large, "a message of {} bytes is over the limit of {}; it was not stored", bytes.size(),
                 max_message_bytes);
        }
        put(keys::of(keys::messages, subscription_, sequence_number), std::move(bytes));
    }

    void put(std::string key, std::string value) { records_.push_back({std::move(key), std::move(value), {}}); }

    void erase_message(std::uint32_t sequence_number) {
        erase(keys::of(keys::messages, subscription_, sequence_number));
    }

    void erase_attachment(std::uint32_t number) { erase(keys::attachment(subscription_, number)); }

    /// Also erases the messages' attachments.
    void erase_all_messages() {
        records_.push_back(
            {keys::of(keys::messages, subscription_), {}, keys::of(keys::messages, subscription_ + 1ULL)});
    }

    void erase_all_queues() { queues_.emplace_back(0, 0xFFFF'FFFF); }

    /// Also erases the item's queue.
    void erase_item(std::uint32_t id) {
        erase(keys::of(keys::items, subscription_, id));
        erase_queue(id);
    }

    void erase_queue(std::uint32_t item_id) { queues_.emplace_back(item_id, item_id); }

    /// Also erases the subscription's items, queues and messages.
    void erase_subscription() {
        erase_records();
        erase_all_queues();
    }

    /// As erase_subscription(), but the queues stay until erase_queue() or the next restore.
    void erase_records() {
        if (subscription_ == 0) fail(errc::invalid_argument, "a subscription's id must not be 0");
        for (const std::string_view family : {keys::subscriptions, keys::items, keys::messages}) {
            records_.push_back({keys::of(family, subscription_), {}, keys::of(family, subscription_ + 1ULL)});
        }
        erase(keys::presence_of(subscription_));
        erases = true;
    }

    /// Call these three only inside a group.
    void write_records(const transaction& into) const {
        for (const record_write& record : records_) into.write(record);
    }

    void move_records(const transaction& into) {
        for (record_write& record : records_) into.write(std::move(record));
    }

    void erase_queues(const transaction& from) const {
        for (const auto& [first, last] : queues_) from.erase_queues({subscription_, first}, {subscription_, last});
    }

private:
    void erase(const std::string& key) { records_.push_back({key, {}, keys::after(key)}); }

    std::uint32_t subscription_;
    std::vector<record_write> records_;
    /// Inclusive ranges of item ids.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> queues_;
};

} // namespace duraq::detail
