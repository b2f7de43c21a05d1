#pragma once

#include <duraq/conformance/detail/modelled_storage.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace duraq::conformance::detail {

/// Lets one store after another use a storage that stays open. Once `killed`, no batch gets through.
struct lent_storage {
    static constexpr bool durable = true;

    [[nodiscard]] std::string name() const { return storage->name(); }
    [[nodiscard]] std::string directory() const { return storage->traits().directory; }
    [[nodiscard]] std::size_t ideal_value_bytes() const { return storage->traits().ideal_value_bytes; }
    [[nodiscard]] std::optional<std::string> get(std::string_view key) const { return storage->get(key); }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        storage->scan(from, to, each);
    }

    void apply(std::span<const storage_write> writes) const {
        if (*killed) throw std::runtime_error{"killed"};
        for (int attempts = 1; attempts < apply_attempts; ++attempts) {
            if (attempt([&] { storage->apply(writes); })) return;
        }
        storage->apply(writes);
    }

    [[nodiscard]] storage_space reserve(std::uint64_t bytes) const {
        constexpr std::uint64_t plenty = std::uint64_t{1} << 40U;
        return storage->traits().measures_space ? storage->reserve(bytes) : storage_space{0, plenty, plenty};
    }

    const any_storage* storage;
    const std::atomic<bool>* killed;
};

} // namespace duraq::conformance::detail
