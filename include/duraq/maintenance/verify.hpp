#pragma once

#include <duraq/maintenance/detail/examination.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace duraq {
namespace detail {

/// A page that is both free and in use would be overwritten by a later commit.
inline void verify_pages(const std::string& path, const examiner& report) {
    const lmdb::environment database{path, MDB_RDONLY, snapshot_storage::map_bytes};
    lmdb::transaction lists{database, MDB_RDONLY, lmdb::transaction::database::free_pages};
    std::vector<bool> is_free(database.page_count());
    bool sound = true;
    lmdb::for_each_free_page(lists, [&](std::size_t page) {
        sound = sound && page >= 2 && page < is_free.size() && !is_free[page];
        if (sound) is_free[page] = true;
    });
    if (!sound) report.found("LMDB's list of free pages is damaged; salvage the store");
}

inline void verify_contents(engine& source, const examiner& report) {
    const checked_storage& storage = source.storage();
    storage.scan_unchecked(keys::first, keys::past_all, [&](std::string_view key, std::string_view value) {
        if (!attempt([&] { std::ignore = storage.verified(key, value); }))
            report.found(keys::describe(key) + " fails its checksum");
        return true;
    });
    const std::vector<slot*> queues = queues_of(source);
    for (std::size_t done = 0; slot * queue : queues) {
        const std::uint64_t lost = walk_intact(storage, *queue, false, [](const entry& /*value*/) { return true; });
        if (lost != 0) report.found(fmt::format("{} values of {} cannot be read", lost, to_string(queue->about.key)));
        if (report.progress) report.progress(++done, queues.size());
    }
    const stored_subscriptions subscriptions{source};
    for (const queue_key key : subscriptions.leftovers) report.found(to_string(key) + " has no item");
    for (const auto& [id, one] : subscriptions.by_id) {
        if (!one.failure.empty()) report.found(fmt::format("subscription {}: {}", id, one.failure));
        for (const item_record& item : one.items) {
            if (engine::access{source}.find({id, item.id}) == nullptr)
                report.found(to_string(queue_key{id, item.id}) + " is missing");
        }
        for (const retained_message& message : one.record.unacknowledged) {
            if (storage.get_unchecked(keys::of(keys::messages, id, message.sequence_number))) continue;
            report.found(fmt::format("message {} of subscription {} is missing", message.sequence_number, id));
        }
    }
}

} // namespace detail

/// Reads all of an LMDB store, which may be in use, and returns a line for each fault. It forks, so that even damage
/// to LMDB's own pages is reported. It throws if there is no store that this release can read.
[[nodiscard]] inline std::vector<std::string> verify_store(const std::string& path,
                                                           const progress_sink& progress = {}) {
    const auto work = [&](const detail::examiner& report) {
        detail::verify_contents(*detail::open_snapshot({path, report.scratch}), report);
        detail::verify_pages(path, report);
    };
    return detail::examine(work, progress);
}

} // namespace duraq
