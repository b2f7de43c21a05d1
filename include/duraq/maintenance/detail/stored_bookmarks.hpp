#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/subscription/detail/bookmarks.hpp>

#include <algorithm>
#include <optional>
#include <string_view>

namespace duraq::detail {

/// Empty if the recording has no such record, and nothing if that record is damaged.
[[nodiscard]] inline std::optional<bookmark_list> read_bookmarks(const checked_storage& storage, queue_key recording) {
    const auto key = keys::attachment(recording.subscription, recording.id);
    const auto stored = storage.get_unchecked(key);
    if (!stored) return bookmark_list{};
    try {
        return decode_record<bookmark_list>(storage.verified(key, *stored));
    } catch (const error&) {
        return std::nullopt;
    }
}

/// Null if the queue has no reader of that name.
[[nodiscard]] inline const reader_status* find_reader(const queue_image& queue, std::string_view name) noexcept {
    const auto found =
        std::ranges::find_if(queue.readers, [&](const reader_status& one) { return one.info.name == name; });
    return found != queue.readers.end() ? &*found : nullptr;
}

[[nodiscard]] inline bool has_bookmark(const bookmark_list& list, const reader_status& reader) {
    return std::ranges::any_of(
        list.all, [&](const bookmark& one) { return one.has_reader() && one.reader_name() == reader.info.name; });
}

/// Whether each reader has its bookmark, and each bookmark that has not expired has its reader.
[[nodiscard]] inline bool match(const bookmark_list& list, const queue_image& queue) {
    return std::ranges::all_of(queue.readers, [&](const reader_status& one) { return has_bookmark(list, one); }) &&
           std::ranges::all_of(list.all, [&](const bookmark& one) {
               return !one.has_reader() || find_reader(queue, one.reader_name()) != nullptr;
           });
}

} // namespace duraq::detail
