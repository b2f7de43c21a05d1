#pragma once

#include <duraq/storage/concept.hpp>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace duraq {

/// Storage on the heap. Copies share their contents, so a test can close a store and open it again.
/// Only one store at a time may use them.
class memory_storage {
public:
    static constexpr bool durable = false;

    [[nodiscard]] static std::string name() { return "memory"; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        const auto found = contents_->find(key);
        if (found == contents_->end()) return std::nullopt;
        return found->second;
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        auto next = contents_->lower_bound(from);
        while (next != contents_->end() && next->first < to && each(next->first, next->second)) ++next;
    }

    void apply(std::span<const storage_write> writes) {
        // Everything that can throw happens on the side.
        map added;
        for (const storage_write& write : writes) {
            if (write.what == storage_write::action::put) {
                added.insert_or_assign(std::string{write.key}, write.value);
            } else {
                erase(added, write);
            }
        }
        for (const storage_write& write : writes) {
            if (write.what == storage_write::action::erase) erase(*contents_, write);
        }
        contents_->merge(added);
        for (auto& [key, value] : added) contents_->find(key)->second = std::move(value);
    }

private:
    using map = std::map<std::string, std::string, std::less<>>;

    static void erase(map& from, const storage_write& range) noexcept {
        if (range.key < range.end_key) from.erase(from.lower_bound(range.key), from.lower_bound(range.end_key));
    }

    std::shared_ptr<map> contents_ = std::make_shared<map>();
};

} // namespace duraq
