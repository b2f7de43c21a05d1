#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace gateway {

/// What the gateway adds to the store's metrics. Another thread reads it.
struct figures {
    using number = std::atomic<std::uint64_t>;

    number is_connected;
    number connections;
    number items;
    number missing_items;
    number notifications;
    number republished;
    number transfers;
    number gaps;
    number forwarded;
    number refused;

    /// `labels` must include the braces.
    [[nodiscard]] std::string text(std::string_view labels) const {
        std::string lines;
        const auto add = [&](std::string_view name, const number& value, std::string_view meaning) {
            lines +=
                fmt::format("# HELP duraq_gateway_{0} {1}\n# TYPE duraq_gateway_{0} {2}\nduraq_gateway_{0}{3} {4}\n",
                            name, meaning, name.ends_with("_total") ? "counter" : "gauge", labels, value.load());
        };
        add("upstream_connected", is_connected, "1 while the gateway has a session with the upstream server.");
        add("upstream_connections_total", connections, "Times that it has connected.");
        add("upstream_items", items, "Items that the upstream server monitors for it.");
        add("upstream_missing_items", missing_items,
            "Items that are wanted, and that the upstream server has refused.");
        add("upstream_notifications_total", notifications, "Values and events that it has received.");
        add("upstream_republished_total", republished, "Messages that it has fetched with Republish.");
        add("upstream_transfers_total", transfers, "Subscriptions that it has taken into a new session.");
        add("upstream_gaps_total", gaps, "Times that it has marked an item, since something may be missing.");
        add("forwarded_requests_total", forwarded, "Requests of clients that it has forwarded.");
        add("refused_requests_total", refused, "Requests of clients that it has refused.");
        return lines;
    }
};

} // namespace gateway
