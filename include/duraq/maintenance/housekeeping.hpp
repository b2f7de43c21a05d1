#pragma once

#include <duraq/engine/engine.hpp>
#include <duraq/storage/lmdb.hpp>
#include <duraq/subscription/detail/record_change.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <cstdint>
#include <string>

// Changes to an LMDB store that is not in use.
namespace duraq {
namespace detail {

template <std::predicate<engine&> Erase>
bool drop_from(const std::string& path, const Erase& erase) {
    engine target{lmdb_storage{lmdb::existing_store(path)}, store_options{.commits = commit_mode::manual}};
    const bool found = erase(target);
    target.close();
    return found;
}

} // namespace detail

/// Rewrites the data file without its free pages, which needs room for the copy. If it is interrupted, the store is as
/// it was.
inline void compact_store(const std::string& path) {
    using namespace detail;
    const lmdb::directory place{lmdb::existing_store(path)};
    place.replace_data_file([&](const std::string& draft) {
        const lmdb::environment database{place.data_path(), MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY,
                                         lmdb::small_map_bytes};
        const os::file copy = os::file::created(draft);
        database.check(mdb_env_copyfd2(database.get(), copy.descriptor(), MDB_CP_COMPACT), "copy");
        copy.sync_all();
    });
}

/// Erases a queue that belongs to no subscription. Says whether there was one.
inline bool drop_queue(const std::string& path, std::uint32_t id) {
    return detail::drop_from(path, [id](detail::engine& target) {
        const detail::engine::access held{target};
        detail::ledger& state = held.state();
        detail::slot* queue = state.queues.find({0, id});
        if (queue != nullptr) state.erase(*queue);
        return queue != nullptr;
    });
}

/// Erases a subscription with its items, queues and messages, even one that cannot be restored. Says whether there was
/// one.
inline bool drop_subscription(const std::string& path, std::uint32_t id) {
    return detail::drop_from(path, [id](detail::engine& target) {
        if (!detail::stored_subscriptions{target}.by_id.contains(id)) return false;
        detail::record_change change{id};
        change.erase_subscription();
        const detail::engine::access held{target};
        held.state().transact([&] { change.write_records(held.state()), change.erase_queues(held.state()); });
        return true;
    });
}

} // namespace duraq
