#pragma once

#include <duraq/subscription/detail/presence.hpp>

#include <cmath>
#include <optional>
#include <utility>

namespace duraq::detail {

/// Tracks whether a subscription's client is there, and decides when to store that. Passing time alone causes no write.
class client_watch {
public:
    /// The latest note in the store.
    std::optional<presence> stored;
    ticks seen_at = 0;

    /// Continues from the stored note after a restart.
    void resume(const std::optional<presence>& note) noexcept {
        stored = note;
        seen_at = note ? note->last_seen : 0;
    }

    [[nodiscard]] presence look(const subscription_record& record, bool connected, ticks time) noexcept {
        const bool was_connected = std::exchange(connected_, connected);
        if ((connected || was_connected) && record.lifetime_used == 0) seen_at = time;
        return {connected, seen_at, connected ? 0 : time + lifetime_left(record)};
    }

    /// The expiry moves when the server was down, or when the clock is set.
    [[nodiscard]] bool is_news(const presence& present, const subscription_record& record) const noexcept {
        if (!stored || stored->connected != present.connected) return true;
        const double moved = std::abs(static_cast<double>(present.expires) - static_cast<double>(stored->expires));
        return moved > precision + (2 * record.settings.publishing_interval_ms * ticks_per_millisecond);
    }

    /// A note to add to a write that is made anyway, so that a kill leaves a recent time behind.
    [[nodiscard]] std::optional<presence> fresher() const noexcept {
        if (!connected_ || !stored || seen_at <= stored->last_seen + precision) return std::nullopt;
        return presence{true, seen_at};
    }

private:
    static constexpr ticks precision = 60 * ticks_per_second;

    bool connected_ = false;
};

} // namespace duraq::detail
