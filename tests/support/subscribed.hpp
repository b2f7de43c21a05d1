#pragma once

#include "server.hpp"

namespace testing {

/// A server with one session and one subscription, run once as an ordinary one and once as a durable one.
struct subscribed : server {
    explicit subscribed(const duraq::subscription_settings& settings = {},
                        const std::function<void(server&)>& configure = {}) {
        SUBCASE("ordinary") {}
        SUBCASE("durable") {
            durable = true;
        }
        if (configure) configure(*this);
        start();
        session = (*this)->open_session(alice);
        id = subscribe(session, durable, settings);
    }

    std::string next() { return notation(publish(session)); }

    /// For a durable subscription, what follows happens in a new process.
    void maybe_restart() {
        if (!durable) return;
        kill_and_start();
        session = take_over(id);
    }

    bool durable = false;
    duraq::session_id session{};
    std::uint32_t id = 0;
};

} // namespace testing
