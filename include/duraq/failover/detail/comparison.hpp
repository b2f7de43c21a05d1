#pragma once

#include <duraq/failover/detail/records.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::mirror {

/// Compares two storages from the key `from` on, for a megabyte or so, and moves `from` to where it stopped.
/// Returns what would make `copy` equal to `original` in between.
template <storage_policy Original, storage_policy Copy>
[[nodiscard]] batch next_differences(Original& original, Copy& copy, std::string& from) {
    constexpr std::size_t slice_bytes = std::size_t{1} << 20U;
    batch slice;
    std::string end{keys::past_all};
    original.scan(from, keys::past_all, [&](std::string_view key, std::string_view value) {
        if (slice.bytes.size() >= slice_bytes) return end = key, false;
        slice.put(key, value);
        return true;
    });

    const std::vector<storage_write> wanted = slice.writes();
    auto next = wanted.begin();
    batch changes;
    const auto add_missing = [&](std::string_view before) {
        for (; next != wanted.end() && next->key < before; ++next) changes.put(next->key, next->value);
    };
    std::string erased_to;
    std::size_t obsolete_bytes = 0;
    copy.scan(from, std::string{end}, [&](std::string_view key, std::string_view value) {
        add_missing(key);
        if (next != wanted.end() && next->key == key) {
            // A record that the local disk has damaged must not replace a good one.
            if (next->value != value && (is_intact(key, next->value) || !is_intact(key, value)))
                changes.put(key, next->value);
            ++next;
            return true;
        }
        if (key >= erased_to) changes.erase(key, erased_to = next == wanted.end() ? end : std::string{next->key});
        // After many obsolete records it is quicker to start again behind them.
        obsolete_bytes += key.size() + value.size();
        if (obsolete_bytes < 4 * slice_bytes) return true;
        end = erased_to;
        return false;
    });
    add_missing(end);
    from = end;
    return changes;
}

} // namespace duraq::detail::mirror
