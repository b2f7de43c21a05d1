#pragma once

#include <duraq/detail/os_files.hpp>
#include <duraq/maintenance/verify.hpp>
#include <duraq/storage/lmdb.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// An archive is a store's records without a database around them. docs/format.md describes it.
namespace duraq {
namespace detail {

inline constexpr std::string_view archive_magic = "duraq archive\n";
inline constexpr std::size_t copy_batch_bytes = std::size_t{4} << 20U;

class archive_writer {
public:
    explicit archive_writer(const std::string& path) : file_{os::file::created(path)}, pending_{archive_magic} {
        put_little(pending_, format_version);
    }

    void add(std::string_view key, std::string_view value) {
        put_sized(pending_, key);
        put_sized(pending_, value);
        if (pending_.size() >= copy_batch_bytes) flush();
    }

    void finish() {
        flush();
        put_little(pending_, crc_);
        flush();
        file_.sync_all();
    }

private:
    void flush() {
        file_.write_at(size_, pending_);
        crc_ = crc32c(crc_, pending_);
        size_ += pending_.size();
        pending_.clear();
    }

    os::file file_;
    std::string pending_;
    std::size_t size_ = 0;
    std::uint32_t crc_ = 0;
};

/// The records of an archive, once its header and checksum hold.
[[nodiscard]] inline std::string_view archive_body(std::string_view bytes, const std::string& name) {
    if (!bytes.starts_with(archive_magic)) fail(errc::not_a_store, "'{}' is not a duraq archive", name);
    const std::size_t header = archive_magic.size() + sizeof format_version;
    const std::size_t end = bytes.size() - checksum_bytes;
    if (end < header || crc32c(0, bytes.substr(0, end)) != load_little<std::uint32_t>(bytes.data() + end)) {
        fail(errc::damaged, "archive '{}' is truncated or damaged: it fails its checksum", name);
    }
    if (const auto version = load_little<std::uint32_t>(bytes.data() + archive_magic.size());
        version != format_version) {
        fail(errc::unsupported_format,
             "archive '{}' has format {}, and this release of duraq reads format {}; use a newer release", name,
             version, format_version);
    }
    return bytes.substr(header, end - header);
}

inline void load_archive(std::string_view body, const checked_storage& target, const progress_sink& progress) {
    write_batch batch;
    for (byte_reader in{body}; !in.empty();) {
        const std::string_view key = in.sized();
        if (key < keys::first || key.size() > 64) malformed("a key is impossible");
        batch.put(key, in.sized());
        if (batch.bytes() < copy_batch_bytes && !in.empty()) continue;
        target.apply(std::exchange(batch, {}));
        if (progress) progress(body.size() - in.size(), body.size());
    }
}

/// For a store that is about to be copied or trusted: the first fault is an error.
inline void require_intact(engine& source, const progress_sink& progress) {
    verify_contents(source, {[&](std::string_view finding) { source.storage().fail_damaged(finding); }, progress, {}});
}

} // namespace detail

/// Writes an LMDB store, which may be in use, to a new file that any engine and machine can import. A damaged store
/// is refused. If the store was not closed, its imported queues get a gap mark, since it may have gone on.
inline void export_store(const std::string& path, const std::string& archive_path, const progress_sink& progress = {}) {
    using namespace detail;
    const os::temporary_directory scratch;
    const snapshot_storage snapshot{path, scratch.path()};
    const bool closed = was_closed(snapshot);
    const auto source = open_snapshot(snapshot);
    os::create_whole(archive_path, [&](const std::string& draft) {
        require_intact(*source, progress);
        archive_writer archive{draft};
        source->storage().scan(keys::first, keys::past_all, [&](std::string_view key, std::string_view value) {
            if (key != keys::last_commit) return archive.add(key, value), true;
            commit_record last = commit_record::load(value);
            last.closed = closed;
            return archive.add(key, last.save()), true;
        });
        archive.finish();
    });
}

/// Makes a new LMDB store from an archive. If that fails, there is nothing at `path`.
inline void import_store(const std::string& archive_path, const std::string& path, const progress_sink& progress = {}) {
    using namespace detail;
    const auto found = os::status_of(archive_path);
    if (!found || found->is_directory) fail(errc::bad_path, "'{}' is not a file; name an archive", archive_path);
    const auto size = static_cast<std::size_t>(found->size);
    const os::mapping bytes = size == 0 ? os::mapping{} : os::mapping{os::file::for_reading(archive_path), size, false};
    const std::string_view body = archive_body({bytes.data(), size}, archive_path);
    os::create_whole(path, [&](const std::string& draft) {
        load_archive(body, checked_storage{lmdb_storage{draft}}, progress);
        const os::temporary_directory scratch;
        require_intact(*open_snapshot({draft, scratch.path()}), {});
    });
}

} // namespace duraq
