#pragma once

#include <duraq/core/store_options.hpp>
#include <duraq/subscription/identity.hpp>
#include <duraq/subscription/keep.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace duraq::open62541 {

class item_source;

/// Other limits come from the server's own configuration. The functions are called with the server locked.
struct options {
    std::uint32_t max_durable_notification_queue_size = 200'000;
    std::uint32_t max_durable_event_queue_size = 200'000;
    std::uint32_t max_durable_subscription_lifetime_hours = 10;
    /// Start without the subscriptions that cannot be restored. They stay in the store.
    bool continue_on_restore_failure = false;
    /// Lets an anonymous session on an unsigned channel transfer by its ApplicationUri alone.
    bool allow_insecure_transfer = false;
    /// Any commit mode but manual. With the default log, lines of level info go to the server's own logger.
    store_options store{};

    /// Makes the access control's session context for an owner who is away, and for a kept user's recordings. It is
    /// asked again every few seconds, and if it throws, nothing is sampled for them. Without it, a session that has a
    /// context cannot make a subscription durable.
    std::function<std::shared_ptr<void>(const identity& owner)> session_context{};
    /// Names the user behind an issued token, by an id that is stable and no secret. Without one, such a session
    /// cannot make a subscription durable.
    std::function<std::string(void* session_context)> issued_user_id{};

    /// Whose values are recorded, whatever their clients do. The maxima above do not cut its terms.
    keep_rule keep{};
    /// After a restart, items report Bad_NoCommunication, or an overflow event, for the time that nothing was sampled.
    /// Kept items always do.
    bool report_downtime = false;

    /// Samples in place of the server's nodes. It must outlive the server.
    item_source* source = nullptr;
};

} // namespace duraq::open62541
