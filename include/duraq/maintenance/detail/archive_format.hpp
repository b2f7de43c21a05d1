#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// docs/format.md describes the bytes.
namespace duraq::detail {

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
    if (bytes.starts_with("duraq archive\r"))
        fail(errc::damaged, "archive '{}' has had its line ends changed; copy it again as a binary file", name);
    if (!bytes.starts_with(archive_magic))
        fail(errc::not_a_store, "'{}' is not a duraq archive; name a file that an export wrote, unpacked", name);
    const std::size_t header = archive_magic.size() + sizeof format_version;
    const std::size_t end = bytes.size() - checksum_bytes;
    if (end < header || crc32c(0, bytes.substr(0, end)) != load_little<std::uint32_t>(bytes.data() + end)) {
        fail(errc::damaged, "archive '{}' is truncated or damaged: it fails its checksum", name);
    }
    if (const auto version = load_little<std::uint32_t>(bytes.data() + archive_magic.size());
        !is_known_format(version)) {
        fail(errc::unsupported_format,
             "archive '{}' has format {}, and this release of duraq reads up to format {}; use a newer release", name,
             version, format_version);
    }
    return bytes.substr(header, end - header);
}

/// An archive that has passed its checksum.
class archive_file {
public:
    explicit archive_file(const std::string& path) : file_{existing(path)}, body_{archive_body(file_.bytes(), path)} {}

    [[nodiscard]] std::string_view body() const noexcept { return body_; }

private:
    static const std::string& existing(const std::string& path) {
        const auto found = os::status_of(path);
        if (!found || found->is_directory) fail(errc::bad_path, "'{}' is not a file; name an archive", path);
        return path; // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
    }

    os::mapped_file file_;
    std::string_view body_;
};

/// Stores every record but the format record, which it returns.
[[nodiscard]] inline write_batch load_archive(std::string_view body, checked_storage& target,
                                              const progress_sink& progress) {
    progress_meter meter{progress, body.size()};
    write_batch format;
    write_batch batch;
    for (byte_reader in{body}; !in.empty();) {
        const std::string_view key = in.sized();
        if (key < keys::first || key >= keys::past_all || key.size() > 64) malformed("an archive's key is impossible");
        (key == keys::format ? format : batch).put(key, in.sized());
        if (batch.bytes() < copy_batch_bytes && !in.empty()) continue;
        target.apply(batch);
        meter.add(std::exchange(batch, {}).bytes());
    }
    if (format.bytes() == 0) malformed("an archive lacks its format record");
    meter.finish();
    return format;
}

} // namespace duraq::detail
