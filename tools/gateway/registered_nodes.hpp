#pragma once

#include "ua.hpp"
#include "upstream_link.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace gateway {

/// The upstream's short names for registered nodes. They end with its session, and could then name other nodes. So
/// clients keep the nodes' own ids, and the gateway puts the short names into their requests.
class registered_nodes {
public:
    explicit registered_nodes(upstream_link& link) noexcept : link_{&link} {}

    void add(std::uint64_t client, const UA_NodeId& node, const UA_NodeId& alias) {
        const std::string key = encode(node);
        const auto found = nodes_.find(key);
        const bool is_extra =
            found != nodes_.end() ? !UA_NodeId_equal(&*found->second.alias, &alias) : nodes_.size() == max_nodes;
        if (UA_NodeId_equal(&node, &alias)) return;
        if (is_extra) assign(*unwanted_.emplace_back(), alias);
        if (is_extra && found == nodes_.end()) return;
        entry& own = nodes_[key];
        if (!is_extra) assign(*own.alias, alias);
        own.clients.insert(client);
    }

    void shorten(UA_NodeId& node) {
        if (nodes_.empty()) return;
        if (const auto found = nodes_.find(encode(node)); found != nodes_.end()) assign(node, *found->second.alias);
    }

    void remove(std::uint64_t client, const UA_NodeId& node) {
        if (const auto found = nodes_.find(encode(node)); found != nodes_.end()) remove(client, found);
    }

    void remove_all(std::uint64_t client) {
        for (auto next = nodes_.begin(); next != nodes_.end();) remove(client, next++);
    }

    /// Call this when the upstream session has ended.
    void forget_all() noexcept {
        nodes_.clear();
        unwanted_.clear();
    }

    /// Unregisters what no client has any more.
    void turn() {
        if (unwanted_.empty() || !link_->is_up()) return;
        const std::size_t count =
            std::min({unwanted_.size(), link_->facts().limit(upstream_facts::max_register), largest_batch});
        std::vector<UA_NodeId> aliases;
        for (owned<UA_NodeId>& alias : std::span{unwanted_}.last(count)) aliases.push_back(*alias);
        link_->send(UA_UnregisterNodesRequest{{}, count, aliases.data()});
        unwanted_.resize(unwanted_.size() - count);
    }

private:
    static constexpr std::size_t max_nodes = 100'000;
    static constexpr std::size_t largest_batch = 1000;

    struct entry {
        owned<UA_NodeId> alias;
        std::set<std::uint64_t> clients;
    };

    void remove(std::uint64_t client, std::map<std::string, entry>::iterator place) {
        place->second.clients.erase(client);
        if (!place->second.clients.empty()) return;
        unwanted_.push_back(std::move(place->second.alias));
        nodes_.erase(place);
    }

    upstream_link* link_;
    /// By the encoded id.
    std::map<std::string, entry> nodes_;
    std::vector<owned<UA_NodeId>> unwanted_;
};

} // namespace gateway
