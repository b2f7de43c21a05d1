#pragma once

#include <duraq/benchmark/detail/measurements.hpp>
#include <duraq/core/detail/fmt.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace duraq::detail::bench {

[[nodiscard]] inline std::string grouped(std::uint64_t number) {
    return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

/// Which contenders take part. From durable_products on, each choice includes the previous choice.
enum class field : std::uint8_t {
    networked,
    durable_products_and_file,
    durable_products,
    products,
    databases,
    everyone
};

struct workload {
    /// --workloads accepts this name, or the part before its slash.
    std::string name;
    std::string_view what;
    figures (*measure)(const run&);
    bench::field field;
    load size;
    std::uint64_t repeats = 3;
    /// The workload is so slow that it runs only when it is chosen by its full name.
    bool only_when_named = false;

    [[nodiscard]] std::string family() const { return name.substr(0, name.find('/')); }

    [[nodiscard]] bool admits(role who) const noexcept {
        switch (who) {
        case role::product: return true;
        case role::volatile_product: return field >= field::products;
        case role::database: return field >= field::databases;
        case role::limit: return field == field::everyone || field == field::durable_products_and_file;
        default: return field == field::networked;
        }
    }

    [[nodiscard]] std::string title() const {
        std::string text = fmt::format("{}: {} queue{}", what, grouped(size.queues), size.queues == 1 ? "" : "s");
        if (size.event_bytes.most != 0) {
            text += size.event_bytes.least == size.event_bytes.most
                        ? fmt::format(", {} bytes each", grouped(size.event_bytes.most))
                        : fmt::format(", {} to {} bytes each", grouped(size.event_bytes.least),
                                      grouped(size.event_bytes.most));
        }
        if (size.sync_seconds != 0) return text + fmt::format(", a sync every {} s", size.sync_seconds);
        if (size.sync_every == 0) return text + ", background syncs";
        if (size.sync_every == 1) return text + ", a sync after every value";
        return text + fmt::format(", a sync every {} values", grouped(size.sync_every));
    }
};

} // namespace duraq::detail::bench
