#pragma once

#include "feeds.hpp"
#include "figures.hpp"
#include "log.hpp"
#include "settings.hpp"
#include "upstream_link.hpp"
#include "upstream_state.hpp"

namespace gateway {

/// What the gateway's parts share. These objects outlive the parts.
struct shared_parts {
    const settings* chosen;
    upstream_link* link;
    upstream_state* state;
    feed_table* feeds;
    figures* counted;
    event_log* log;

    /// Drops a subscription that may still exist upstream, and deletes it there if this session holds it.
    void give_up(const shared_subscription& one, std::string_view cause) const {
        if (one->held_by == upstream_subscription::holder::this_session)
            link->send(UA_DeleteSubscriptionsRequest{{}, 1, &one->id});
        state->lose(one, cause);
    }
};

} // namespace gateway
