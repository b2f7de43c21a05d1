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

enum class keep_role : std::uint8_t {
    /// A client's subscription. Its items read recordings, and have no queues.
    client,
    /// The same after SetSubscriptionDurable, so that its messages are stored.
    durable_client,
    /// Its items are one user's recordings.
    recordings,
    /// From format 2, where each item had its own queue. The next restore converts it.
    format_2,
};

struct keep_notes {
    keep_role role = keep_role::client;
    /// Only in format 2: retention has dropped a message, and no later one has been acknowledged.
    bool messages_evicted = false;
    /// Only in format 2: unacknowledged messages that are known to have arrived, in ascending order.
    std::vector<std::uint32_t> delivered{};
    /// A salvage could not save all of this user's recordings. A new recording may replace one of those, so until this
    /// running time each new one starts with a mark.
    ticks marks_new_until = 0;

    friend bool operator==(const keep_notes&, const keep_notes&) = default;
};

} // namespace detail

/// What is stored about a subscription under a keep rule.
struct keep_state {
    /// No client can reach it, but the host samples its items: it holds a user's recordings, or feeds them.
    bool left = false;
    /// Only for the library: leave it as it is.
    detail::keep_notes notes{};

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

namespace detail {

[[nodiscard]] inline bool has_role(const subscription_record& record, keep_role role) noexcept {
    return record.kept && record.kept->notes.role == role;
}

[[nodiscard]] inline bool reads_recordings(const subscription_record& record) noexcept {
    return has_role(record, keep_role::client) || has_role(record, keep_role::durable_client);
}

} // namespace detail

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
