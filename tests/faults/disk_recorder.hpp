#pragma once

#include "../support/testing.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sys/stat.h>

namespace testing {

/// Records every write and sync in one directory, and builds what a power cut at any moment might have left.
/// interposers.cpp reports the system calls. Writes through mappings have none, so each report compares all files.
class disk_recorder {
public:
    static constexpr std::size_t sector_bytes = 512;
    static inline disk_recorder* active = nullptr;

    /// What is in the directory now counts as on disk.
    explicit disk_recorder(std::string directory) : directory_{std::move(directory)} {
        observe();
        for (const auto& [name, file] : names_) log_.push_back({event::sync, file});
        log_.push_back({event::sync_directory});
        start_ = now();
        active = this;
    }
    disk_recorder(const disk_recorder&) = delete;
    disk_recorder& operator=(const disk_recorder&) = delete;
    ~disk_recorder() { stop(); }

    static void stop() { active = nullptr; }

    /// While set, syncs promise nothing.
    bool ignores_syncs = false;
    /// While set, the device refuses writes: a sync fails with this number, and its pages are dropped.
    int refusal = 0;
    /// While set, the steady clock stands at this time.
    static inline std::optional<std::chrono::nanoseconds> steady_time;

    /// As the kernel does when its own write fails: unsynced pages go back to what the disk has, and the file's next
    /// sync reports that.
    void fail_writeback(const std::string& name, int number) {
        observe();
        drop_pages(names_.at(name));
        unreported_[names_.at(name)] = number;
    }

    [[nodiscard]] std::size_t start() const { return start_; }
    [[nodiscard]] std::size_t now() const { return log_.size(); }

    void observe() {
        names found;
        for (const auto& entry : fs::directory_iterator{directory_}) {
            // LMDB's lock file is rebuilt at each start, and closing it here would drop its locks.
            if (entry.path().filename() == "lock.mdb") continue;
            observe_file(found[entry.path().filename()] = identify(entry.path()), read_file(entry));
        }
        if (found == names_) return;
        // An inode's number may be used again for a new file.
        std::erase_if(files_, [&](const auto& known) {
            return std::ranges::none_of(found, [&](const auto& name) { return name.second == known.second; });
        });
        log_.push_back({event::rename, 0, 0, {}, names_ = found});
    }

    /// These two return the number of the sync's failure, or 0.
    int note_sync(int descriptor) {
        struct stat synced{};
        if (fstat(descriptor, &synced) != 0) return 0;
        if (!S_ISDIR(synced.st_mode)) return note_sync_of_range(synced.st_ino, 0, SIZE_MAX);
        observe();
        if (!ignores_syncs && fs::equivalent(fmt::format("/proc/self/fd/{}", descriptor), directory_))
            log_.push_back({event::sync_directory});
        return 0;
    }

    /// For msync(), which covers only the bytes from `start` up to `end`, and the file's length.
    int note_sync_of_range(ino_t inode, std::size_t start, std::size_t end) {
        observe();
        if (ignores_syncs || !files_.contains(inode)) return 0;
        const std::size_t file = files_.at(inode);
        if (refusal != 0) {
            drop_pages(file);
            return refusal;
        }
        log_.push_back({event::sync, file, start, {}, {}, end});
        return std::exchange(unreported_[file], 0);
    }

    /// Each unsynced sector is dropped, kept in any of its versions, or torn; lengths and names are any since their
    /// sync.
    void write_image(std::size_t moment, const std::string& target, dice& luck) const {
        std::map<std::size_t, file_history> files;
        std::vector<const names*> listings;
        for (const event& next : std::span{log_}.first(moment)) {
            if (next.what == event::rename) listings.push_back(&next.listing);
            if (next.what == event::sync_directory && !listings.empty()) listings = {listings.back()};
            if (next.what == event::sync_directory && listings.empty()) listings = {&no_names_};
            if (next.what == event::write || next.what == event::resize) files[next.file].unsynced.push_back(&next);
            if (next.what == event::sync) files[next.file].sync(next.position, next.end);
        }
        fs::remove_all(target);
        fs::create_directory(target);
        const std::uint32_t keep_percent = std::array{0U, 50U, 90U, 100U}[luck.below(4)];
        for (const auto& [name, file] : *listings[luck.below(listings.size())]) {
            files[file].settle([&] { return luck.below(100) < keep_percent; }, &luck);
            write_file(fs::path{target} / name, files[file].bytes);
        }
    }

private:
    using names = std::map<std::string, std::size_t>;

    struct event {
        enum kind : std::uint8_t { write, resize, sync, rename, sync_directory } what;
        std::size_t file = 0;
        /// An offset, or the new length.
        std::size_t position = 0;
        std::string bytes{};
        names listing{};
        std::size_t end = SIZE_MAX;
    };

    struct file_history {
        std::string bytes;
        std::vector<const event*> unsynced;

        void sync(std::size_t start, std::size_t end) {
            std::vector<const event*> left;
            for (const event* next : std::exchange(unsynced, {})) {
                const bool covered = next->what == event::resize || (start <= next->position && next->position < end);
                (covered ? unsynced : left).push_back(next);
            }
            settle([] { return true; }, nullptr);
            unsynced = std::move(left);
        }

        void settle(const std::function<bool()>& survives, dice* tearing) {
            std::size_t length = bytes.size();
            for (const event* next : std::exchange(unsynced, {})) {
                if (!survives()) continue;
                if (next->what == event::resize) length = next->position;
                // A device writes a sector from its start, so a torn one has a new beginning and an old end.
                const std::size_t count = tearing != nullptr && tearing->one_in(20)
                                              ? tearing->below(next->bytes.size() + 1)
                                              : next->bytes.size();
                bytes.resize(std::max(bytes.size(), next->position + count));
                bytes.replace(next->position, count, next->bytes, 0, count);
            }
            bytes.resize(length);
        }
    };

    /// Every third page is lucky, and stays.
    void drop_pages(std::size_t file) {
        constexpr std::size_t page = 4096;
        file_history disk;
        for (const event& next : log_) {
            if (next.file != file) continue;
            if (next.what == event::write || next.what == event::resize) disk.unsynced.push_back(&next);
            if (next.what == event::sync) disk.sync(next.position, next.end);
        }
        disk.bytes.resize(contents_[file].size());
        const auto name = std::ranges::find(names_, file, &names::value_type::second);
        std::fstream cache{fs::path{directory_} / name->first, std::ios::in | std::ios::out | std::ios::binary};
        for (std::size_t offset = 0; offset < disk.bytes.size(); offset += page) {
            if (disk.bytes.compare(offset, page, contents_[file], offset, page) == 0 || ++pages_ % 3 == 0) continue;
            cache.seekp(static_cast<std::streamoff>(offset)) << disk.bytes.substr(offset, page);
        }
        cache.close();
        observe();
    }

    std::size_t identify(const fs::path& path) {
        struct stat found{};
        stat(path.c_str(), &found);
        if (files_.emplace(found.st_ino, contents_.size()).second) contents_.emplace_back();
        return files_.at(found.st_ino);
    }

    void observe_file(std::size_t file, std::string bytes) {
        std::string& known = contents_[file];
        if (bytes.size() != known.size()) log_.push_back({event::resize, file, bytes.size()});
        known.resize(bytes.size());
        for (std::size_t offset = 0; offset < bytes.size(); offset += sector_bytes) {
            if (bytes.compare(offset, sector_bytes, known, offset, sector_bytes) == 0) continue;
            log_.push_back({event::write, file, offset, bytes.substr(offset, sector_bytes)});
        }
        known = std::move(bytes);
    }

    std::string directory_;
    std::vector<event> log_;
    std::size_t start_ = 0;
    names names_;
    names no_names_;
    std::map<ino_t, std::size_t> files_;
    std::vector<std::string> contents_;
    std::map<std::size_t, int> unreported_;
    std::size_t pages_ = 0;
};

} // namespace testing
