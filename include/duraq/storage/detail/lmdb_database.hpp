#pragma once

#include <duraq/core/detail/assert.hpp>
#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/lmdb_directory.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

namespace duraq::detail::lmdb {

/// An inspected directory's records. LMDB sees a page only once it has been checked, and its map grows with the file.
/// One thread may write while any others read.
class database {
public:
    /// The map grows to at most `most_bytes`.
    database(std::string path, page_check pages, std::uint64_t most_bytes)
        : path_{std::move(path)}, most_bytes_{most_bytes}, pages_{std::move(pages)},
          file_{os::file::existing(path_ + "/data.mdb")} {
        open(0);
        grow_map(0, false);
    }

    struct extent {
        std::size_t page_bytes = 0;
        std::uint64_t used = 0;
        /// The bytes of all pages, in use or free.
        std::uint64_t claimed = 0;
        /// The size to which the map can grow.
        std::uint64_t limit = 0;
    };

    [[nodiscard]] const os::file& file() const noexcept { return file_; }

    [[nodiscard]] extent measure() const {
        const auto reading = hold_open();
        const std::size_t page_bytes = opened().page_bytes();
        const std::uint64_t claimed = opened().page_count() * page_bytes;
        return {page_bytes, std::min(opened().pages_in_use() * page_bytes, claimed), claimed, map_limit()};
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        const auto reading = hold_open();
        transaction view{opened(), MDB_RDONLY};
        scan_checked(view, from, to, each, [this](auto first, auto last) { return check_around(first, last); });
    }

    void apply(std::span<const storage_write> writes) {
        std::uint64_t bytes = 0;
        for (const storage_write& step : writes) bytes += step.key.size() + step.value.size();
        hold_open().unlock();
        grow_map(bytes, false);
        opened().clear_dead_readers();
        try {
            write(writes, bytes);
        } catch (const error& failure) {
            // A failed write of the meta page leaves the handle unusable.
            if (!attempt([this] { open(opened().map_bytes()); }) || failure.code() != errc::no_space) throw;
            grow_map(bytes, true);
            // Pages that were freed can be used again only two commits later.
            const storage_write marker{.key = marker_key, .value = "duraq"};
            for (int commits = 0; commits < 2; ++commits) write({&marker, 1}, bytes);
            write(writes, bytes);
        }
    }

private:
    /// If the writer has lost the handle, as it can when memory is short, whoever needs it next opens it again.
    [[nodiscard]] std::shared_lock<std::shared_mutex> hold_open() const {
        for (;;) {
            if (std::shared_lock reading{remapping_}; opened_) return reading;
            if (const std::unique_lock alone{remapping_}; !opened_) open_locked(0);
        }
    }

    [[nodiscard]] const environment& opened() const noexcept {
        DURAQ_ASSERT(opened_.has_value());
        return *opened_; // NOLINT(bugprone-unchecked-optional-access): hold_open() comes first
    }

    /// The map leaves as much address space to the rest of the process as it takes itself.
    [[nodiscard]] std::uint64_t map_limit() const {
        const std::uint64_t mapped = opened().map_bytes();
        const std::uint64_t share = commits_until_retry_ != 0 ? 0 : (os::free_address_space() + mapped) / 2;
        return std::min(most_bytes_, std::max(mapped, share));
    }

    /// Grows the map well before it is full, since accepted changes must fit. With `is_full`, the map grows a little
    /// beyond its share of the address space, so that the store can be drained.
    void grow_map(std::uint64_t batch_bytes, bool is_full) {
        constexpr std::uint64_t mebibyte = 1U << 20U;
        const std::uint64_t claimed = opened().page_count() * opened().page_bytes();
        const std::uint64_t needed = claimed + (2 * batch_bytes) + mebibyte;
        const std::size_t mapped = opened().map_bytes();
        if (commits_until_retry_ != 0) --commits_until_retry_;
        if (needed + (needed / 2) <= mapped) return;
        const std::uint64_t least = is_full ? std::min(needed + (claimed / 16), most_bytes_) : 0;
        const std::uint64_t ample = std::max(2 * needed, os::first_map_bytes);
        const auto wanted = static_cast<std::size_t>(std::max(std::min(ample, map_limit()), least) / 65536 * 65536);
        if (wanted <= mapped + (is_full ? 0 : std::min<std::uint64_t>(mapped / 16, most_bytes_ - mapped) / 2)) return;
        const std::unique_lock alone{remapping_};
        if (!opened().remap(wanted)) {
            commits_until_retry_ = 64;
            return open_locked(mapped);
        }
        find_map();
    }

    void open(std::size_t map_bytes) {
        const std::unique_lock alone{remapping_};
        open_locked(map_bytes);
    }

    void open_locked(std::size_t map_bytes) const {
        if (os::file::for_reading(path_ + "/data.mdb").identity() != file_.identity())
            fail(errc::bad_path, "'{}' was moved or replaced while it was open; close the store, and open it anew",
                 path_);
        opened_.emplace(path_, 0, std::max<std::size_t>(map_bytes, 65536));
        find_map();
    }

    /// LMDB does not say where its map is. The marker lies in it, and the marker's page knows its own number.
    void find_map() const {
        try {
            transaction view{opened(), MDB_RDONLY};
            if (!view.find(marker_key)) fail_without_marker(path_);
            page_bytes_ = opened().page_bytes();
            map_ = page_file::start_of_file(view.key().data(), page_bytes_);
        } catch (...) {
            opened_.reset();
            throw;
        }
    }

    /// As page_check::check_around(), but returns nothing once all pages have been checked.
    std::optional<std::string> check_around(std::string_view from, std::string_view to) const {
        if (!has_unchecked_) return std::nullopt;
        const std::lock_guard turn{checking_};
        std::string safe_below = naming_damage(path_, [&] { return pages_.check_around(mapped_pages(), from, to); });
        has_unchecked_ = !pages_.is_complete();
        return safe_below;
    }

    /// The map may exceed the file, so read only pages that a checked page leads to.
    [[nodiscard]] page_file mapped_pages() const { return {{map_, opened().map_bytes()}, page_bytes_}; }

    /// Checks the pages of the value at the cursor, before LMDB frees them.
    void check_before_freeing(const transaction& batch) const {
        const std::string_view value = batch.value();
        const auto offset = reinterpret_cast<std::uintptr_t>(value.data()) - reinterpret_cast<std::uintptr_t>(map_);
        if (offset % page_bytes_ != page_file::header_bytes || offset >= opened().map_bytes()) return;
        const std::size_t page = offset / page_bytes_;
        const page_file pages = mapped_pages();
        if (pages.overflow_pages(page) == pages.pages_for(value.size()) && !pages.is_later_than(page, batch.number()))
            return;
        const page_file present{
            {map_, static_cast<std::size_t>(std::min<std::uint64_t>(file_.size(), opened().map_bytes()))}, page_bytes_};
        naming_damage(path_, [&] { page_check::check_long_value(present, page, value.size(), batch.number()); });
    }

    /// Before 0.9.30, LMDB can fail to split a large page for a value below a sixteenth of the page. So a longer dummy
    /// value is put first, to make the room.
    void put(transaction& batch, std::string_view key, std::string_view value) const {
        const bool needs_padding = page_bytes_ > 4096 && value.size() <= page_bytes_ / 16;
        const std::string padding(needs_padding ? (page_bytes_ / 16) + 1 : 0, '\0');
        if (const std::string_view first = needs_padding ? padding : value; !batch.put(key, first, MDB_NOOVERWRITE)) {
            check_before_freeing(batch);
            batch.put(key, first);
        }
        if (needs_padding) batch.put(key, value);
    }

    void write(std::span<const storage_write> writes, std::uint64_t batch_bytes) const {
        transaction batch{opened(), 0};
        for (const storage_write& step : writes) {
            check_around(step.key, step.end_key);
            if (step.what == storage_write::action::erase) {
                // Seeks anew each time: a cursor's place after a delete differs between LMDB releases.
                while (batch.seek(step.key) && batch.key() < step.end_key) {
                    check_before_freeing(batch);
                    batch.erase();
                }
            } else {
                put(batch, step.key, step.value);
            }
        }
        try {
            batch.commit();
        } catch (const error& failure) {
            // LMDB reports a write that the disk has cut short as an I/O error.
            const std::uint64_t needed = (2 * batch_bytes) + (256U << 10U);
            if (failure.code() == errc::damaged || os::space_of(file_).value_or(os::disk_space{}).free_bytes >= needed)
                throw;
            fail(errc::no_space, "cannot write '{}': its disk seems full; free {} MiB there", path_,
                 (needed >> 20U) + 1);
        }
    }

    std::string path_;
    std::uint64_t most_bytes_;
    mutable std::mutex checking_;
    mutable page_check pages_;
    mutable std::atomic<bool> has_unchecked_ = true;
    os::file file_;
    /// After the map has failed to grow: the commits left until the next try.
    std::atomic<unsigned> commits_until_retry_ = 0;

    /// Held exclusively to change the members below. While the handle is open only the writer changes them, so the
    /// writer needs no lock to read them.
    mutable std::shared_mutex remapping_;
    mutable std::optional<environment> opened_;
    mutable const char* map_ = nullptr;
    mutable std::size_t page_bytes_ = 0;
};

} // namespace duraq::detail::lmdb
