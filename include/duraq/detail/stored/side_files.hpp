#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/detail/stored/side_file.hpp>

#include <array>
#include <chrono>

namespace duraq::detail {

inline constexpr std::array side_file_names{"/side.0", "/side.1"};
/// Formats 1 and 2 synced large segments to these copies of the side files. Opening a store reads and removes them.
inline constexpr std::array synced_copy_names{"/synced.0", "/synced.1"};
/// An empty file that exists from open to close. Nothing writes to it, so a change shows that a backup overwrote it.
/// Its time says how far the log has come, which shows a backup that overwrote only the other files.
inline constexpr const char* seal_name = "/running";

/// A store's two side files. The first one's header says where they were last written: in which boot of the
/// machine, on which mount of the disk, and in which files. Their unsynced bytes are sure to be there only while all
/// three are the same. The files are then *current*.
class side_files {
public:
    static constexpr std::uint64_t unknown_boot = 0;
    static constexpr std::uint64_t cleanly_closed = 1;

    /// Side files in memory only.
    side_files() = default;
    /// Maps the side files that exist, and changes nothing.
    explicit side_files(const std::string& directory)
        : directory_{directory},
          files_{side_file{directory + side_file_names[0]}, side_file{directory + side_file_names[1]}} {}

    static void remove(const std::string& directory) {
        if (directory.empty()) return;
        for (const char* name : side_file_names) os::remove(directory + name);
        for (const char* name : synced_copy_names) os::remove(directory + name);
        os::remove(directory + seal_name);
    }

    /// The next recovery then marks a gap, as after a reboot.
    static void distrust(const std::string& directory) {
        if (directory.empty()) return;
        const side_files found{directory};
        if (!found.of(0).is_mapped()) return;
        found.mark_stale();
        found.of(0).sync();
    }

    /// If the side files in `original` were written there, their copies in `copies` can be current in any place.
    static void vouch_for_copies(const std::string& copies, const std::string& original) {
        const side_files found{copies};
        if (found.of(0).is_mapped())
            found.of(0).set(field::place, found.were_written_in(original) ? any_place : nowhere);
    }

    /// The file that takes the segment of this commit.
    [[nodiscard]] side_file& of(std::uint64_t commit) noexcept { return files_[commit % 2]; }
    [[nodiscard]] const side_file& of(std::uint64_t commit) const noexcept { return files_[commit % 2]; }

    [[nodiscard]] const std::string& directory() const noexcept { return directory_; }
    [[nodiscard]] bool found_none() const noexcept { return !of(0).is_mapped() && !of(1).is_mapped(); }
    [[nodiscard]] bool found_both() const noexcept { return of(0).is_mapped() && of(1).is_mapped(); }
    [[nodiscard]] bool were_closed() const noexcept { return !of(0).is_mapped() || stored_boot() == cleanly_closed; }

    /// Whether the last writer closed the files, or left them as they are in this boot and place, so that they lack
    /// nothing it wrote.
    [[nodiscard]] bool are_current() const {
        if (!found_both() || stored_boot() == unknown_boot) return false;
        return were_closed() || (stored_boot() == this_boot() && were_written_in(directory_) && !are_behind_seal());
    }

    [[nodiscard]] std::uint64_t newest_commit() const noexcept {
        return std::max(of(0).get(field::commit), of(1).get(field::commit));
    }

    /// Gives back the disk space of a closed store's files, and ends their use.
    void shrink() noexcept {
        for (side_file& one : files_) one.cut_to(std::size_t{256} << 10U);
    }

    /// From here the files count as current after a kill.
    void mark_current() {
        if (was_moved()) return;
        // A seal that fits stays, since a kill between its removal and the new header would cause a false gap mark.
        if (!is_same_place(of(0).get(field::place), place_of(directory_))) renew_seal();
        of(0).set(field::place, place_of(directory_));
        of(0).set(field::boot, this_boot());
        seal_ = seal_with_time();
    }

    /// From here, files that lack these bytes of the segment of this commit are not current.
    void note_progress(std::uint64_t commit, std::size_t size) const noexcept {
        if (seal_.is_open()) os::set_spare_time_stamp(seal_, as_time(commit, size));
    }

    void mark_closed() const noexcept {
        of(0).set(field::place, any_place);
        of(0).set(field::boot, cleanly_closed);
        break_seal();
    }

    void mark_stale() const noexcept {
        of(0).set(field::boot, unknown_boot);
        break_seal();
    }

    /// As mark_stale(), but works without the mapping, and even if the kernel drops the header's page.
    void break_seal() const noexcept {
        // If the disk refuses this too, only the header and the checksums can still reveal a loss.
        attempt([this] {
            if (!was_moved()) os::remove(directory_ + seal_name);
        });
    }

private:
    using field = side_file::field;

    static constexpr std::uint64_t any_place = 0;
    static constexpr std::uint64_t nowhere = 1;

    /// Never 0 or 1, unless the system does not name its boot.
    [[nodiscard]] static std::uint64_t this_boot() {
        const std::string boot = os::boot_id();
        const std::size_t half = boot.size() / 2;
        if (boot.empty()) return unknown_boot;
        return (std::uint64_t{crc32c(0, boot.substr(0, half))} << 32U) | crc32c(0, boot.substr(half)) | 2U;
    }

    /// Each half is a hash of the files' identities and of one name of their mount, or 0 if there is no such name.
    [[nodiscard]] static std::uint64_t place_of(const std::string& directory) {
        std::string files;
        std::uint64_t place = 0;
        // A file may be missing, also because the store's writer is closing it just now.
        tolerate(errc::bad_path, [&] {
            for (const char* name : side_file_names) files += os::file_id(os::file::for_reading(directory + name));
            const os::file seal = os::file::for_reading(directory + seal_name);
            files += os::file_id(seal) + os::overwrite_stamp(seal);
            for (const std::string& mount : os::mount_ids(seal))
                place = (place << 32U) | (mount.empty() ? 0 : crc32c(0, files + mount) | 2U);
        });
        return place == 0 ? nowhere : place;
    }

    [[nodiscard]] static bool is_same_place(std::uint64_t first, std::uint64_t second) noexcept {
        const auto agree = [](std::uint32_t left, std::uint32_t right) { return left > nowhere && left == right; };
        return agree(static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(second)) ||
               agree(static_cast<std::uint32_t>(first >> 32U), static_cast<std::uint32_t>(second >> 32U));
    }

    [[nodiscard]] bool were_written_in(const std::string& directory) const {
        const std::uint64_t place = of(0).get(field::place);
        return place == any_place || is_same_place(place, place_of(directory));
    }

    /// A place in the log as a time that every file system can store. If one rounds it down, it is an earlier place.
    [[nodiscard]] static std::chrono::nanoseconds as_time(std::uint64_t commit, std::uint64_t size) noexcept {
        constexpr std::uint64_t cycle = std::uint64_t{1} << 29U;
        return std::chrono::seconds{cycle + (commit % cycle)} +
               std::chrono::nanoseconds{std::min<std::uint64_t>(size, std::nano::den - 1)};
    }

    /// Not open if there is no seal, or if its time cannot be used.
    [[nodiscard]] os::file seal_with_time() const {
        os::file seal;
        tolerate(errc::bad_path, [&] { seal = os::file::for_reading(directory_ + seal_name); });
        return seal.is_open() && os::spare_time_stamp(seal) ? std::move(seal) : os::file{};
    }

    [[nodiscard]] bool are_behind_seal() const {
        const os::file seal = seal_with_time();
        const std::uint64_t commit = newest_commit();
        return seal.is_open() && os::spare_time_stamp(seal) > as_time(commit, of(commit).get(field::published) >> 32U);
    }

    /// If the directory was renamed while the store ran, its old name may belong to another store now.
    [[nodiscard]] bool was_moved() const {
        const std::string path = directory_ + side_file_names[0];
        return !os::status_of(path) || os::file::for_reading(path).identity() != of(0).file().identity();
    }

    /// A store must open even on a disk that is too full for a new seal. A kill then causes a gap mark.
    void renew_seal() const {
        tolerate(errc::no_space, [this] {
            os::remove(directory_ + seal_name);
            const os::file seal = os::file::created(directory_ + seal_name);
            seal.copy_owner_and_mode(of(0).file());
            seal.set_aside(0, 1);
            os::set_spare_time_stamp(seal, as_time(0, 0));
        });
    }

    [[nodiscard]] std::uint64_t stored_boot() const noexcept { return of(0).get(field::boot); }

    std::string directory_;
    std::array<side_file, 2> files_;
    os::file seal_;
};

} // namespace duraq::detail
