#pragma once

#include <duraq/maintenance/detail/examination.hpp>
#include <duraq/maintenance/detail/inspection.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/detail/stored_bookmarks.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

namespace duraq::detail {

inline void verify_item(engine& source, const subscription_record& owner, queue_key key, const finding_sink& found) {
    if (reads_recordings(owner)) return;
    const std::vector<queue_image> queue = transaction{source}.queues(key, key);
    if (queue.empty()) return found(to_string(key) + " is missing");
    if (!has_role(owner, keep_role::recordings)) return;
    const std::optional<bookmark_list> list = read_bookmarks(source.storage(), key);
    if (list && match(*list, queue.front())) return;
    found(fmt::format("the bookmarks of recording {}/{} {}", key.subscription, key.id,
                      list ? "do not match its readers" : "cannot be read"));
}

inline void verify_subscriptions(engine& source, const finding_sink& found) {
    const stored_subscriptions subscriptions{source};
    for (const queue_key key : subscriptions.leftovers) {
        // The queues of a large subscription are erased a little later than its records.
        if (subscriptions.by_id.contains(key.subscription)) found(to_string(key) + " has no item");
    }
    for (const auto& [id, one] : subscriptions.by_id) {
        if (!one.failure.empty()) found(fmt::format("subscription {}: {}", id, one.failure));
        for (const item_record& item : one.items) verify_item(source, one.record, {id, item.id}, found);
        for (const retained_message& message : one.record.unacknowledged) {
            if (source.storage().get_unchecked(keys::of(keys::messages, id, message.sequence_number))) continue;
            found(fmt::format("message {} of subscription {} is missing", message.sequence_number, id));
        }
    }
}

/// Checks every record's checksum, decodes every value, and looks for what the subscriptions refer to.
inline void verify_contents(engine& source, const finding_sink& found, const progress_sink& progress) {
    const checked_storage& storage = source.storage();
    const std::vector<queue_image> queues = queues_of(source);
    progress_meter meter{progress, 2 * count_values(queues)};
    storage.scan_unchecked(keys::first, keys::past_all, [&](std::string_view key, std::string_view value) {
        if (!is_intact(key, value)) found(keys::describe(key) + " fails its checksum");
        return meter.add(values_in_record(key, value)), true;
    });
    for (const queue_image& queue : queues) {
        const std::uint64_t lost =
            walk_intact(storage, queue, [&](const entry& /*value*/) { return meter.add(1), true; });
        if (lost != 0) found(fmt::format("{} values of {} cannot be read", lost, to_string(queue.about.key)));
    }
    verify_subscriptions(source, found);
    meter.finish();
}

/// For a store that is about to be copied or trusted: the first fault is an error.
inline void require_intact(engine& source, const progress_sink& progress) {
    verify_contents(source, [&](std::string_view finding) { source.storage().fail_damaged(finding); }, progress);
}

} // namespace duraq::detail
