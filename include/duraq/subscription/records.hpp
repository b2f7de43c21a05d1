#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/subscription/filter.hpp>
#include <duraq/subscription/identity.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace duraq {

/// What CreateSubscription and ModifySubscription set.
struct subscription_settings {
    double publishing_interval_ms = 1000;
    std::uint32_t lifetime_count = 600;
    std::uint32_t keep_alive_count = 10;
    /// For each message. 0 means no limit of the client's.
    std::uint32_t max_notifications = 0;
    std::uint32_t max_bytes = 0;
    std::uint8_t priority = 0;

    friend bool operator==(const subscription_settings&, const subscription_settings&) = default;
};

/// A message that the client has not acknowledged. subscription_store::load_message() has its bytes.
struct retained_message {
    std::uint32_t sequence_number = 0;
    std::uint32_t size_bytes = 0;

    friend bool operator==(const retained_message&, const retained_message&) = default;
};

namespace detail {

/// What the publish engine needs in order to send a kept subscription's messages again.
struct resend_notes {
    /// Retention has dropped a message, and no later one has been acknowledged.
    bool messages_evicted = false;
    /// Unacknowledged messages that are known to have arrived, in ascending order.
    std::vector<std::uint32_t> delivered{};

    friend bool operator==(const resend_notes&, const resend_notes&) = default;
};

} // namespace detail

/// What the publish engine stores about a subscription under a keep rule.
struct keep_state {
    /// It is gone for clients. Its items go on sampling until they are taken over or its lifetime ends.
    bool left = false;
    /// The engine's own.
    detail::resend_notes notes{};

    friend bool operator==(const keep_state&, const keep_state&) = default;
};

struct subscription_record {
    /// Not 0.
    std::uint32_t id = 0;
    subscription_settings settings{};
    bool publishing_enabled = true;
    /// Publishing intervals that have passed without the client.
    std::uint32_t lifetime_used = 0;
    std::uint32_t next_sequence_number = 1;
    /// Oldest first. The store keeps this list in step with the messages.
    std::vector<retained_message> unacknowledged{};
    identity owner{};
    std::optional<keep_state> kept{};

    friend bool operator==(const subscription_record&, const subscription_record&) = default;
};

/// Sequence numbers skip 0.
[[nodiscard]] constexpr std::uint32_t sequence_number_after(std::uint32_t number) noexcept {
    return number == 0xFFFF'FFFF ? 1 : number + 1;
}

/// With the specification's numbers.
enum class monitoring_mode : std::uint8_t { disabled, sampling, reporting };
enum class timestamps_to_return : std::uint8_t { source, server, both, neither };

/// What an item watches. It is fixed when the item is created.
struct item_target {
    /// By URI, since namespace indexes can move between runs.
    std::string namespace_uri{};
    /// The rest of the NodeId, in any form that the host likes.
    std::string node{};
    /// Value by default. EventNotifier makes it an event item.
    std::uint32_t attribute_id = 13;
    std::string index_range{};
    std::string encoding{};

    static constexpr std::uint32_t event_notifier = 12;

    friend bool operator==(const item_target&, const item_target&) = default;
};

/// What CreateMonitoredItems and ModifyMonitoredItems set.
struct item_settings {
    std::uint32_t client_handle = 0;
    double sampling_interval_ms = 0;
    std::uint32_t queue_size = 0;
    duraq::discard discard = duraq::discard::oldest;
    timestamps_to_return timestamps = timestamps_to_return::both;
    /// If it is not 0, values keep their diagnostics.
    std::uint32_t diagnostics_mask = 0;
    data_change_filter filter{};
    /// Any other filter, such as an EventFilter, in the host's encoding.
    std::string encoded_filter{};
    /// For the host's own use.
    std::string host_data{};

    friend bool operator==(const item_settings&, const item_settings&) = default;
};

/// An item's last value and status are its queue's last_pushed().
struct item_record {
    std::uint32_t subscription_id = 0;
    /// Not 0, and unique in its subscription.
    std::uint32_t id = 0;
    item_target target{};
    item_settings settings{};
    monitoring_mode mode = monitoring_mode::reporting;
    /// The items that this one triggers.
    std::vector<std::uint32_t> links{};

    [[nodiscard]] queue_kind kind() const noexcept {
        return target.attribute_id == item_target::event_notifier ? queue_kind::event : queue_kind::data;
    }

    friend bool operator==(const item_record&, const item_record&) = default;
};

/// No id above these has been given out, in this run or an earlier one.
struct highest_ids {
    std::uint32_t subscription = 0;
    std::uint32_t item = 0;

    friend bool operator==(highest_ids, highest_ids) = default;
};

} // namespace duraq
