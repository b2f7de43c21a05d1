#pragma once

#include <duraq/storage/concept.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::conformance::detail {

/// A storage policy behind one type, so that the rules are compiled once. Unlike the engine's, it hides no fault.
/// An optional member that the policy lacks is empty.
struct any_storage {
    template <storage_policy Storage>
    explicit any_storage(Storage storage) : durable{Storage::durable} {
        const auto held = std::make_shared<Storage>(std::move(storage));
        name = held->name();
        get = [held](std::string_view key) { return held->get(key); };
        scan = [held](std::string_view from, std::string_view to, const scan_visitor& each) {
            held->scan(from, to, each);
        };
        apply = [held](std::span<const storage_write> writes) { held->apply(writes); };
        if constexpr (requires { Storage::concurrent_reads; }) concurrent_reads = Storage::concurrent_reads;
        if constexpr (requires { held->directory(); }) directory = held->directory();
        if constexpr (requires { held->ideal_value_bytes(); }) ideal_value_bytes = held->ideal_value_bytes();
        if constexpr (requires { held->reserve(0); })
            reserve = [held](std::uint64_t bytes) { return held->reserve(bytes); };
    }

    bool durable;
    bool concurrent_reads = false;
    std::string name;
    std::string directory;
    std::size_t ideal_value_bytes = 4096;
    std::function<std::optional<std::string>(std::string_view)> get;
    std::function<void(std::string_view, std::string_view, const scan_visitor&)> scan;
    std::function<void(std::span<const storage_write>)> apply;
    std::function<storage_space(std::uint64_t)> reserve;
};

} // namespace duraq::conformance::detail
