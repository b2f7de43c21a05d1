#pragma once

#include <duraq/core/status.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/queue/event.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace duraq {

/// Names a session in one publish engine.
enum class session_id : std::uint64_t {};

/// A service's status and, if that is Good, its answer.
template <class T>
struct [[nodiscard]] service_result {
    status_code status = status::good;
    T value{};

    explicit operator bool() const noexcept { return status == status::good; }
};

template <class Content>
struct notification {
    std::uint32_t item_id = 0;
    std::uint32_t client_handle = 0;
    Content content{};

    friend bool operator==(const notification&, const notification&) = default;
};

template <class Value, class Event>
struct notification_message {
    /// A keep-alive or a status change carries the next number, and does not use it up.
    std::uint32_t sequence_number = 0;
    ticks publish_time = 0;
    /// Times that the item does not ask for are 0.
    std::vector<notification<data_value<Value>>> data_changes{};
    std::vector<notification<queued_event<Event>>> events{};
    /// Good_SubscriptionTransferred, or Bad_Timeout at expiry.
    std::optional<status_code> status_change{};

    [[nodiscard]] bool is_keep_alive() const noexcept {
        return data_changes.empty() && events.empty() && !status_change;
    }

    friend bool operator==(const notification_message&, const notification_message&) = default;
};

template <class Value, class Event>
struct publish_response {
    session_id session{};
    /// As given to publish().
    std::uint64_t request_handle = 0;
    /// If it is not Good, the rest is empty but for the acknowledgements' results.
    status_code status = status::good;
    std::uint32_t subscription_id = 0;
    notification_message<Value, Event> message{};
    bool more_notifications = false;
    std::vector<std::uint32_t> available_sequence_numbers{};
    std::vector<status_code> acknowledgement_results{};
};

struct acknowledgement {
    std::uint32_t subscription_id = 0;
    std::uint32_t sequence_number = 0;
};

struct triggering_results {
    std::vector<status_code> added{};
    std::vector<status_code> removed{};
};

/// One line of GetMonitoredItems.
struct item_handles {
    std::uint32_t item_id = 0;
    std::uint32_t client_handle = 0;

    friend bool operator==(item_handles, item_handles) = default;
};

/// Since the engine was made.
struct publish_statistics {
    std::uint64_t messages = 0;
    std::uint64_t notifications = 0;
    /// Unacknowledged messages that retention's limits pushed out.
    std::uint64_t messages_evicted = 0;
    std::uint64_t subscriptions_expired = 0;
};

} // namespace duraq
