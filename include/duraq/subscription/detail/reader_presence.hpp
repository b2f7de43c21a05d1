#pragma once

#include <duraq/subscription/detail/bookmarks.hpp>
#include <duraq/subscription/detail/presence.hpp>

#include <algorithm>

namespace duraq::detail {

/// What an operator is told about the clients of one user's recordings.
struct presence_of_readers {
    ticks user_lifetime = 0;
    ticks running_time = 0;
    ticks wall_time = 0;
    /// Connected if any client is. `expires` is the first expiry of a backlog that no other client has had.
    presence total{};

    [[nodiscard]] presence of(const bookmark& one) const noexcept {
        if (one.state == bookmark_state::in_use) return {true, wall_time};
        const ticks left = std::max<ticks>(one.ends_at(user_lifetime) - running_time, 0);
        return {false, one.last_seen, one.has_reader() ? wall_time + left : 0};
    }

    void add(const bookmark& one) noexcept {
        const presence own = of(one);
        total.connected = total.connected || own.connected;
        total.last_seen = std::max(total.last_seen, own.last_seen);
        if (own.expires != 0 && one.given != given::whole && (total.expires == 0 || own.expires < total.expires))
            total.expires = own.expires;
    }
};

} // namespace duraq::detail
