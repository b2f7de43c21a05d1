#pragma once

#include <duraq/detail/stored/side_file.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace duraq::detail {

/// What sync() has covered of the segment in one side file, at the same offsets in a file of its own.
/// Syncing the side file itself would write-protect its pages, and the faults cost more than this copy.
class synced_copy {
public:
    synced_copy() = default;
    explicit synced_copy(std::string path) : path_{std::move(path)} {}

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

    /// Makes the first `size` bytes of the segment of `commit` durable. It needs no lock: if `source` moves on to a
    /// later segment meanwhile, this one is in storage and its copy no longer matters.
    void extend(const side_file& source, std::uint64_t commit, std::size_t size) {
        constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
        if (std::exchange(commit_, commit) != commit) size_ = 0;
        if (size <= size_) return;
        if (!file_.is_open()) open(source.file().permissions());
        for (std::size_t done = size_; done < size; done += piece_.size()) {
            piece_.resize(std::min(piece_bytes, size - done));
            source.file().read_at(side_file::header_bytes + done, piece_);
            file_.write_at(side_file::header_bytes + done, piece_);
        }
        file_.sync_data();
        size_ = size;
    }

private:
    void open(std::uint32_t permissions) {
        os::file opened = os::file::created(path_);
        attempt([&] { os::set_permissions(path_, permissions); });
        os::file::directory(path_.substr(0, path_.rfind('/') + 1)).sync_all();
        file_ = std::move(opened);
    }

    std::string path_;
    os::file file_;
    std::uint64_t commit_ = 0;
    std::size_t size_ = 0;
    std::string piece_;
};

} // namespace duraq::detail
