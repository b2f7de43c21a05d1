#pragma once

#include <duraq/detail/stored/side_file.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace duraq::detail {

/// Puts the segment of one side file on disk. It needs no lock: if the file moves on to a later segment meanwhile, this
/// one is in storage and no longer matters.
///
/// Syncing the side file itself writes each byte once. But it write-protects the pages, and under a flood of values
/// their faults cost more than a copy. So those go to the *synced copy*, a file with the same offsets.
class segment_syncer {
public:
    segment_syncer() = default;
    explicit segment_syncer(std::string copy_path) : path_{std::move(copy_path)} {}

    [[nodiscard]] const std::string& copy_path() const noexcept { return path_; }

    /// Covers the first `size` bytes of the segment of `commit`. From `flood_bytes` new ones, the segment is copied.
    void sync(const side_file& source, std::uint64_t commit, std::size_t size, std::uint64_t flood_bytes) {
        if (std::exchange(commit_, commit) != commit) synced_ = copied_ = 0;
        if (size <= synced_) return;
        if (copied_ != 0 || size - synced_ >= flood_bytes) {
            copy(source, size);
        } else {
            source.file().sync_range(side_file::header_bytes + synced_, side_file::header_bytes + size);
        }
        synced_ = size;
    }

private:
    void copy(const side_file& source, std::size_t size) {
        constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
        if (!file_.is_open()) open(source.file().permissions());
        for (std::size_t done = copied_; done < size; done += piece_.size()) {
            piece_.resize(std::min(piece_bytes, size - done));
            source.file().read_at(side_file::header_bytes + done, piece_);
            file_.write_at(side_file::header_bytes + done, piece_);
        }
        file_.sync_data();
        copied_ = size;
    }

    void open(std::uint32_t permissions) {
        os::file opened = os::file::created(path_);
        attempt([&] { os::set_permissions(path_, permissions); });
        os::file::directory(path_.substr(0, path_.rfind('/') + 1)).sync_all();
        file_ = std::move(opened);
    }

    std::string path_;
    os::file file_;
    std::uint64_t commit_ = 0;
    std::size_t synced_ = 0;
    std::size_t copied_ = 0;
    std::string piece_;
};

} // namespace duraq::detail
