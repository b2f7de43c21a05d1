#pragma once

#include "client_request.hpp"
#include "shared_parts.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gateway {

/// Holds requests that create or change items until the upstream server has accepted or refused each. The adapter then
/// serves them, and finds the answers in the feeds.
class item_requests {
public:
    static constexpr UA_UInt32 create_id = UA_NS0ID_CREATEMONITOREDITEMSREQUEST_ENCODING_DEFAULTBINARY;

    explicit item_requests(shared_parts parts) noexcept : parts_{parts} {}

    void hold(shared_request request, UA_UInt32 encoding_id, std::string_view body) {
        held_.push_back({std::move(request), encoding_id, std::string{body}});
    }

    void turn() {
        for (auto next = held_.begin(); next != held_.end();) {
            if (!is_done(*next)) {
                ++next;
                continue;
            }
            for (const shared_feed& one : next->feeds) {
                --one->askers;
                parts_.feeds->idle.push_back(one);
            }
            next = held_.erase(next);
        }
    }

private:
    struct held_request {
        shared_request request;
        UA_UInt32 encoding_id;
        std::string body;
        /// The request waits until the link's checks() reaches this count. 0 if it needs no new reading of the
        /// namespaces.
        std::uint64_t check = 0;
        bool has_asked = false;
        std::vector<shared_feed> feeds{};
        std::size_t answered = 0;
    };

    /// Says whether the request has been served.
    [[nodiscard]] bool is_done(held_request& held) {
        if (held.request->session().handle == nullptr) return true;
        const bool is_up = parts_.link->is_up();
        if (!is_up && parts_.state->namespaces.empty()) {
            // Without the upstream's namespaces, the gateway cannot tell which nodes the request means.
            held.request->fail(not_sent);
            return true;
        }
        if (is_up && parts_.link->checks() < held.check) return false;
        if (!held.has_asked && !ask(held)) return false;
        const auto has_answer = [&held](const feed& one) {
            // A modification waits until the new feed flows, so that no later notification has the old settings.
            const bool is_granted = held.encoding_id == create_id ? one.state == feed::phase::live : one.is_flowing;
            return is_granted || one.state == feed::phase::refused;
        };
        while (held.answered < held.feeds.size() && has_answer(*held.feeds[held.answered])) ++held.answered;
        if (is_up && held.answered < held.feeds.size()) return false;
        held.request->resume(held.encoding_id, held.body);
        return true;
    }

    /// False if the namespaces must be read first. What does not decode is left for open62541 to refuse.
    [[nodiscard]] bool ask(held_request& held) {
        if (held.encoding_id != create_id) {
            owned<UA_ModifyMonitoredItemsRequest> request;
            std::ignore = decode(held.body, *request);
            open_feeds(held, request->subscriptionId, std::span{request->itemsToModify, request->itemsToModifySize});
            return true;
        }
        owned<UA_CreateMonitoredItemsRequest> request;
        std::ignore = decode(held.body, *request);
        const std::span items{request->itemsToCreate, request->itemsToCreateSize};
        const auto is_unknown = [this](const UA_MonitoredItemCreateRequest& item) {
            return item.itemToMonitor.nodeId.namespaceIndex >= parts_.state->namespace_count;
        };
        // The client may have seen a new namespace before the gateway has.
        if (held.check == 0 && std::ranges::any_of(items, is_unknown)) {
            held.check = parts_.link->check_soon();
            return false;
        }
        open_feeds(held, request->subscriptionId, items);
        return true;
    }

    template <class Item>
        requires requires(Item item) { item.requestedParameters; }
    void open_feeds(held_request& held, std::uint32_t subscription_id, std::span<Item> items) const {
        held.has_asked = true;
        if (items.size() > max_items_a_request) return;
        for (const Item& item : items) {
            try {
                const auto wanted =
                    parts_.feeds->store().preview(held.request->session().handle, subscription_id, item);
                if (wanted) ++held.feeds.emplace_back(parts_.feeds->open(*wanted))->askers;
            } catch (const std::runtime_error& failure) {
                (*parts_.log)(log_level::warning, "an item cannot be used: {}", failure.what());
            }
        }
    }

    shared_parts parts_;
    std::list<held_request> held_;
};

} // namespace gateway
