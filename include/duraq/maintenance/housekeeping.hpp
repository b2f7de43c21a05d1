#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/detail/engine.hpp>
#include <duraq/detail/stored/permissions.hpp>
#include <duraq/maintenance/detail/inspection.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/storage/lmdb.hpp>
#include <duraq/subscription/detail/record_change.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Changes to an LMDB store that is not in use. Each throws errc::in_use if the store is open.
namespace duraq {
namespace detail {

template <std::predicate<engine&> Erase>
bool drop_from(const std::string& path, const Erase& erase) {
    refuse_encrypted(checked_storage{lmdb::view{path}});
    engine target{openable(any_storage{lmdb_storage{path}}), store_options{.commits = commit_mode::manual}};
    const bool found = erase(target);
    target.close();
    return found;
}

/// Copies every record as it is, whoever wrote it, to a new data file that is not synced. Returns the length
/// of its pages.
[[nodiscard]] inline std::uint64_t copy_densely(const lmdb::environment& source, const std::string& path,
                                                const progress_sink& progress) {
    constexpr std::size_t batch_bytes = std::size_t{4} << 20U;
    const std::uint64_t used_bytes = source.pages_in_use() * source.page_bytes();
    const lmdb::environment target{path, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC,
                                   static_cast<std::size_t>(used_bytes + (used_bytes / 4)) + batch_bytes};
    progress_meter meter{progress, used_bytes};
    lmdb::transaction batch{target, 0};
    std::size_t pending = 0;
    for (lmdb::transaction records{source, MDB_RDONLY}; records.next();) {
        batch.put(records.key(), records.value(), MDB_APPEND);
        const std::size_t bytes = records.key().size() + records.value().size();
        meter.add(bytes);
        pending += bytes;
        if (pending < batch_bytes) continue;
        batch.commit();
        batch = lmdb::transaction{target, 0};
        pending = 0;
    }
    batch.commit();
    meter.finish();
    return target.page_count() * target.page_bytes();
}

} // namespace detail

/// Rewrites the data file without its free pages, which needs room for the copy. If it is interrupted, the store is as
/// it was. It does not decode the records, so it also serves a store that is encrypted or one half of a mirror.
inline void compact_store(const std::string& path, const progress_sink& progress = {}) {
    using namespace detail;
    const lmdb::directory place{lmdb::existing_store(path)};
    lmdb::inspect(path, true);
    // Windows replaces no file that is open.
    const auto data_file = [&] { return os::file::for_reading(place.data_path()); };
    place.replace_data_file([&](const std::string& draft) {
        const os::file copy = os::file::created(draft);
        copy.copy_owner_and_mode(data_file());
        const std::uint64_t bytes = copy_densely(
            {place.data_path(), MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY, lmdb::small_map_bytes}, draft, progress);
        // On Windows, LMDB has made the file as long as its map.
        if (copy.size() > bytes) copy.truncate(bytes);
        copy.sync_all();
    });
    const os::file original = data_file();
    // Otherwise it would belong to whoever reads the store next.
    os::file::created(place.path() + "/lock.mdb").copy_owner_and_mode(original);
    os::set_permissions(place.path() + "/lock.mdb", lock_file_permissions(original.permissions()));
    attempt([&] { lmdb::environment::allocate_lock_file(place.path()); });
}

/// Erases a queue that belongs to no subscription. Says whether there was one.
inline bool erase_queue(const std::string& path, std::uint32_t id) {
    return detail::drop_from(path,
                             [id](detail::engine& target) { return detail::transaction{target}.erase_queue({0, id}); });
}

/// Erases a subscription with its items, queues and messages, even one that cannot be restored. Says whether there was
/// one.
inline bool erase_subscription(const std::string& path, std::uint32_t id) {
    return detail::drop_from(path, [id](detail::engine& target) {
        if (!detail::stored_subscriptions{target}.by_id.contains(id)) return false;
        detail::record_change change{id};
        change.erase_subscription();
        const auto erase = [&] {
            const detail::transaction held{target};
            change.write_records(held);
            change.erase_queues(held);
        };
        target.atomically(erase, false);
        return true;
    });
}

} // namespace duraq
