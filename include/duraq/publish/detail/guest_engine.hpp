#pragma once

#include <duraq/publish/publish_engine.hpp>

#include <cstdint>
#include <optional>

namespace duraq::detail {

/// A publish engine inside a stack that keeps its ordinary subscriptions, and shares each session's requests with them.
template <any_subscription_store Store>
class guest_engine : public publish_engine<Store> {
public:
    using publish_engine<Store>::publish_engine;

    /// As create_subscription(), for one that the stack has begun itself. Takes the record's id unless that is 0, its
    /// settings, its publishing switch and its next sequence number.
    service_result<subscription_record> adopt_subscription(session_id id, const subscription_record& begun) {
        return this->services_.adopt_subscription(id, begun);
    }

    /// Whether something waits for a request.
    [[nodiscard]] bool needs_request(session_id id) const {
        const auto& sessions = this->services_.schedule.sessions;
        const auto client = sessions.find(id);
        return client != sessions.end() && dispatcher<Store>::needs_request(client->second);
    }

    /// After poll(): gives back the newest request that no message waits for. It gets no response.
    [[nodiscard]] std::optional<std::uint64_t> withdraw_request(session_id id) noexcept {
        auto& sessions = this->services_.schedule.sessions;
        const auto client = sessions.find(id);
        return client != sessions.end() ? dispatcher<Store>::withdraw_request(client->second) : std::nullopt;
    }
};

} // namespace duraq::detail
