#pragma once

#include "results.hpp"

#include <nlohmann/json.hpp>

namespace bench {

[[nodiscard]] inline std::string json_of(const results& all) {
    using json = nlohmann::ordered_json;
    json root{{"machine", all.machine}, {"command", all.command}, {"workloads", json::object()}};
    for (const workload_result& work : all.workloads) {
        json& entry = root["workloads"][work.name] = {{"title", work.title}, {"contenders", json::object()}};
        for (const contender_result& who : work.contenders) {
            for (const series& one : who.quantities)
                entry["contenders"][who.name][one.name] = {{"median", one.median()}, {"runs", one.sorted}};
        }
    }
    // A path in the command need not be UTF-8.
    return root.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

} // namespace bench
