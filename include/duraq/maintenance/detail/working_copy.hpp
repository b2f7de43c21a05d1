#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/detail/stored/side_files.hpp>
#include <duraq/storage/memory.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Lets an engine run on a storage without changing it: writes go to memory, and the side files are copies. Copies of a
/// working_copy share their contents.
class working_copy {
public:
    static constexpr bool durable = false;

    /// Without side files.
    explicit working_copy(std::shared_ptr<const checked_storage> base) : base_{std::move(base)} {}

    /// `scratch` gets the copies of the side files.
    working_copy(std::shared_ptr<const checked_storage> base, std::string scratch)
        : base_{std::move(base)}, scratch_{std::move(scratch)} {
        if (base_->directory().empty()) return;
        // Copy after the base has fixed its commit. Recovery ignores side files that do not continue that commit.
        for (const char* name : side_file_names) os::copy_file(base_->directory() + name, scratch_ + name);
        for (const char* name : synced_copy_names) os::copy_file(base_->directory() + name, scratch_ + name);
        side_files::vouch_for_copies(scratch_, base_->directory());
    }

    [[nodiscard]] std::string name() const { return base_->name(); }
    [[nodiscard]] std::string directory() const { return scratch_; }
    [[nodiscard]] bool base_has_side_files() const noexcept { return !base_->directory().empty(); }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        if (auto changed = changes_.get(key)) return changed;
        return is_erased(key) ? std::nullopt : base_->get_unchecked(key);
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        std::string next{from};
        bool going = true;
        bool replaced = false;
        base_->scan_unchecked(from, to, [&](std::string_view key, std::string_view value) {
            const std::string end = keys::after(key);
            replaced = false;
            changes_.scan(std::exchange(next, end), end, [&](std::string_view changed, std::string_view new_value) {
                replaced = changed == key;
                return going = each(changed, new_value);
            });
            return going = going && (replaced || is_erased(key) || each(key, value));
        });
        if (going) changes_.scan(next, to, each);
    }

    void apply(std::span<const storage_write> writes) {
        changes_.apply(writes);
        auto& erased = *erased_;
        for (const storage_write& write : writes) {
            if (write.what == storage_write::action::erase) erased.emplace_back(write.key, write.end_key);
        }
        // Each end becomes the highest so far, so that one look-up decides.
        std::ranges::sort(erased);
        for (std::size_t index = 1; index < erased.size(); ++index)
            erased[index].second = std::max(erased[index].second, erased[index - 1].second);
    }

private:
    using key_ranges = std::vector<std::pair<std::string, std::string>>;

    [[nodiscard]] bool is_erased(std::string_view key) const {
        const auto after = std::partition_point(erased_->begin(), erased_->end(),
                                                [key](const auto& range) { return range.first <= key; });
        return after != erased_->begin() && key < after[-1].second;
    }

    std::shared_ptr<const checked_storage> base_;
    std::string scratch_;
    memory_storage changes_;
    std::shared_ptr<key_ranges> erased_ = std::make_shared<key_ranges>();
};

} // namespace duraq::detail
