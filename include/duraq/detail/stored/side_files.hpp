#pragma once

#include <duraq/detail/platform/machine.hpp>
#include <duraq/detail/stored/side_file.hpp>

#include <array>

namespace duraq::detail {

/// The two side files, then their synced copies.
inline constexpr std::array side_file_names{"/side.0", "/side.1", "/synced.0", "/synced.1"};

/// A store's two side files. The first one's header names the session in which they were last written: the boot of the
/// machine, and the mount of the disk.
class side_files {
public:
    static constexpr std::uint64_t unknown_session = 0;
    static constexpr std::uint64_t closed_session = 1;

    /// In memory.
    side_files() = default;
    /// Maps those of the two names from `first_name` on that exist, and changes nothing.
    explicit side_files(const std::string& directory, std::size_t first_name = 0)
        : files_{side_file{directory + side_file_names.at(first_name)},
                 side_file{directory + side_file_names.at(first_name + 1)}} {}

    static void remove(const std::string& directory) {
        if (directory.empty()) return;
        for (const char* name : side_file_names) os::remove(directory + name);
    }

    /// Gives back the disk space of a closed store's files.
    static void shrink(const std::string& directory) {
        constexpr std::uint64_t kept_bytes = 256U << 10U;
        for (const char* name : {side_file_names[0], side_file_names[1]}) {
            if (const os::file file = os::file::existing(directory + name); file.size() > kept_bytes)
                file.truncate(kept_bytes);
        }
    }

    /// The next recovery then marks a gap, as after a reboot.
    static void distrust(const std::string& directory) {
        if (directory.empty()) return;
        if (const side_files found{directory}; found.of(0).is_mapped()) found.write_session(unknown_session);
    }

    /// Lets copies of the side files in `original` count as current wherever they lie, if those do.
    static void vouch_for_copies(const std::string& copies, const std::string& original) {
        const side_files found{copies};
        if (!found.of(0).is_mapped()) return;
        const bool same = found.were_written_on(os::file::for_reading(original + side_file_names[0]));
        found.of(0).set(side_file::field::disk, same ? any_disk : no_disk);
    }

    [[nodiscard]] static std::uint64_t this_session() {
        const std::string boot = os::boot_id();
        return boot.empty() ? unknown_session : word_for(boot);
    }

    /// The file that takes the segment of this commit.
    [[nodiscard]] side_file& of(std::uint64_t commit) noexcept { return files_[commit % 2]; }
    [[nodiscard]] const side_file& of(std::uint64_t commit) const noexcept { return files_[commit % 2]; }

    [[nodiscard]] bool found_none() const noexcept { return !of(0).is_mapped() && !of(1).is_mapped(); }
    [[nodiscard]] bool found_both() const noexcept { return of(0).is_mapped() && of(1).is_mapped(); }
    [[nodiscard]] bool were_closed() const noexcept { return !of(0).is_mapped() || session() == closed_session; }

    /// Whether the last writer closed the files or ran in this session, so that they lack nothing it wrote.
    [[nodiscard]] bool are_current() const {
        return found_both() && session() != unknown_session &&
               (session() == closed_session || (session() == this_session() && were_written_on(of(0).file())));
    }

    [[nodiscard]] std::uint64_t newest_commit() const noexcept {
        return std::max(of(0).get(side_file::field::commit), of(1).get(side_file::field::commit));
    }

    void write_session(std::uint64_t session) const {
        of(0).set(side_file::field::disk, session == closed_session ? any_disk : word_for(os::disk_id(of(0).file())));
        of(0).set(side_file::field::session, session);
        of(0).sync();
    }

private:
    static constexpr std::uint64_t any_disk = 0;
    static constexpr std::uint64_t no_disk = 1;

    /// Never 0 or 1.
    [[nodiscard]] static std::uint64_t word_for(std::string_view text) {
        const std::size_t half = text.size() / 2;
        return (std::uint64_t{crc32c(0, text.substr(0, half))} << 32U) | crc32c(0, text.substr(half)) | 2U;
    }

    [[nodiscard]] bool were_written_on(const os::file& place) const {
        const std::uint64_t disk = of(0).get(side_file::field::disk);
        return disk == any_disk || disk == word_for(os::disk_id(place));
    }

    [[nodiscard]] std::uint64_t session() const noexcept { return of(0).get(side_file::field::session); }

    std::array<side_file, 2> files_;
};

} // namespace duraq::detail
