#pragma once

#include <duraq/storage/detail/redis_connection.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::redis {

/// The value of `name` in the text of INFO, or "".
[[nodiscard]] inline std::string info_field(std::string_view info, std::string_view name) {
    const std::size_t start = info.find(fmt::format("\n{}:", name));
    if (start == std::string_view::npos) return {};
    info.remove_prefix(start + name.size() + 2);
    return std::string{info.substr(0, info.find('\r'))};
}

/// One sentence for each setting with which the server may lose what it has confirmed.
[[nodiscard]] inline std::vector<std::string> risky_settings(connection& server, unsigned replicas_to_wait_for) {
    const reply info = server.ask({"INFO"});
    if (info.is_error()) return {"its settings cannot be checked, since this user may not run INFO"};
    const auto field = [&](std::string_view name) { return info_field(info.text(), name); };
    const auto setting = [&](std::string_view name) { return std::string{server.ask({"CONFIG", "GET", name})[1]}; };

    std::vector<std::string> risks;
    if (field("maxmemory_policy").starts_with("allkeys")) {
        risks.push_back(fmt::format("maxmemory-policy is {}, so it may evict the whole store; set noeviction",
                                    field("maxmemory_policy")));
    }
    if (field("aof_enabled") != "1") {
        risks.emplace_back("appendonly is no, so its restart loses everything since its last RDB file; set yes");
    } else if (const std::string syncs = setting("appendfsync"); syncs.empty()) {
        risks.emplace_back("appendfsync cannot be checked, since this user may not run CONFIG GET");
    } else if (syncs != "always") {
        risks.push_back(fmt::format("appendfsync is {}, so a power cut there loses batches; set always", syncs));
    } else if (setting("no-appendfsync-on-rewrite") == "yes") {
        risks.emplace_back("no-appendfsync-on-rewrite is yes, so a power cut there may lose batches; set no");
    }
    if (replicas_to_wait_for == 0 && number_in<unsigned>(field("connected_slaves")).value_or(0) != 0)
        risks.emplace_back("a replica that takes its place may lack batches; set redis_options::replicas");
    return risks;
}

} // namespace duraq::detail::redis
