#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/maintenance/detail/archive_format.hpp>
#include <duraq/maintenance/detail/content_check.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/storage/lmdb.hpp>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

// An archive is a store's records without a database around them.
namespace duraq {
namespace detail {

inline void write_archive(const working_copy& copied, const std::string& path, const progress_sink& progress) {
    const bool closed = was_closed(copied);
    const auto source = open_engine(copied);
    os::create_whole(path, [&](const std::string& draft) {
        require_intact(*source, half_of(progress, 0));
        progress_meter meter{half_of(progress, 1), count_values(queues_of(*source))};
        archive_writer archive{draft};
        source->storage().scan(keys::first, keys::past_all, [&](std::string_view key, std::string_view value) {
            meter.add(values_in_record(key, value));
            if (key != keys::last_commit) return archive.add(key, value), true;
            commit_record last = commit_record::load(value);
            last.closed = closed;
            return archive.add(key, last.save()), true;
        });
        archive.finish();
        meter.finish();
    });
}

inline void require_unused(const checked_storage& target) {
    bool used = !target.directory().empty() && os::status_of(target.directory() + side_file_names[0]);
    target.scan_unchecked(keys::first, keys::past_all, [&](auto, auto) { return used = true, false; });
    if (used) fail(errc::bad_path, "'{}' holds data, and is not overwritten; name an empty storage", target.name());
}

/// The format record goes in last, so that an import that was cut short never opens as a store.
inline void fill_from_archive(std::string_view body, const std::shared_ptr<checked_storage>& target,
                              const progress_sink& progress) {
    require_unused(*target);
    try {
        const write_batch format = load_archive(body, *target, half_of(progress, 0));
        const os::temporary_directory scratch;
        working_copy trial{target, scratch.path()};
        trial.apply(format.writes());
        const bool closed = was_closed(trial);
        require_intact(*open_engine(trial), half_of(progress, 1));
        target->apply(format);
        // Blank side files lead to the same gap marks as none, and do not look lost.
        if (closed || target->directory().empty()) return;
        for (const char* name : side_file_names) side_file{target->directory() + name}.reserve(0);
    } catch (...) {
        write_batch undo;
        undo.erase(keys::first, keys::past_all);
        attempt([&] { target->apply(undo); });
        throw;
    }
}

} // namespace detail

/// Writes a store on any storage, which nothing else may be using, to a new file that any storage and machine can
/// import. A damaged store is refused. If the store was not closed, its imported queues get a gap mark.
/// The archive is not encrypted, even if the storage is. Throws errc::bad_path if the archive exists already.
template <storage_policy Storage>
void export_store(Storage storage, const std::string& archive_path, const progress_sink& progress = {}) {
    const detail::os::temporary_directory scratch;
    detail::write_archive(detail::working_copy_of(std::move(storage), scratch.path()), archive_path, progress);
}

/// The same for an LMDB store, which may be in use.
inline void export_store(const std::string& path, const std::string& archive_path, const progress_sink& progress = {}) {
    export_store(detail::lmdb::view{path}, archive_path, progress);
}

/// Makes a store from an archive, in any storage that is empty. After an error the storage is empty again.
/// Throws errc::bad_path if the archive is missing or the storage holds data, and errc::not_a_store for another file.
template <storage_policy Storage>
void import_store(const std::string& archive_path, Storage storage, const progress_sink& progress = {}) {
    const detail::archive_file archive{archive_path};
    detail::fill_from_archive(archive.body(), std::make_shared<detail::checked_storage>(std::move(storage)), progress);
}

/// Makes a new LMDB store from an archive. If that fails, there is nothing at `path`.
inline void import_store(const std::string& archive_path, const std::string& path, const progress_sink& progress = {}) {
    using namespace detail;
    const archive_file archive{archive_path};
    os::create_whole(path, [&](const std::string& draft) {
        fill_from_archive(archive.body(), std::make_shared<checked_storage>(lmdb_storage{draft}), progress);
    });
}

} // namespace duraq
