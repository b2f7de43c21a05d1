#pragma once

#include "results.hpp"

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace bench {
namespace json {

[[nodiscard]] inline std::string text_of(std::string_view text) {
    std::string out = "\"";
    for (const char letter : text) {
        const bool is_plain = static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\';
        out += is_plain ? std::string{letter} : fmt::format("\\u{:04x}", static_cast<unsigned>(letter));
    }
    return out + '"';
}

template <class Item, std::invocable<const Item&> Render>
[[nodiscard]] std::string joined(const std::vector<Item>& items, std::string_view between, const Render& render) {
    std::string out;
    for (const Item& item : items) out.append(out.empty() ? "" : between).append(render(item));
    return out;
}

[[nodiscard]] inline std::string of_series(const series& one) {
    return fmt::format(R"(        {}: {{"median": {}, "runs": [{}]}})", text_of(one.name), one.median(),
                       joined(one.sorted, ", ", [](double number) { return fmt::format("{}", number); }));
}

[[nodiscard]] inline std::string of_contender(const contender_result& one) {
    return fmt::format("      {}: {{\n{}}}", text_of(one.name), joined(one.quantities, ",\n", of_series));
}

[[nodiscard]] inline std::string of_workload(const workload_result& one) {
    return fmt::format("    {}: {{\"title\": {}, \"contenders\": {{\n{}}}}}", text_of(one.name), text_of(one.title),
                       joined(one.contenders, ",\n", of_contender));
}

[[nodiscard]] inline std::string of_target(const target_result& one) {
    return fmt::format(R"(    {{"what": {}, "figure": {}, "{}": {}, "met": {}}})", text_of(one.what), one.figure,
                       one.at_least ? "at_least" : "at_most", one.bound, one.met());
}

} // namespace json

[[nodiscard]] inline std::string json_of(const results& all) {
    return fmt::format(
        "{{\n  \"machine\": {},\n  \"command\": {},\n  \"workloads\": {{\n{}}},\n  \"targets\": [\n{}]\n}}\n",
        json::text_of(all.machine), json::text_of(all.command), json::joined(all.workloads, ",\n", json::of_workload),
        json::joined(all.targets, ",\n", json::of_target));
}

} // namespace bench
