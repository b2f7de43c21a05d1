#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/crc32c.hpp>
#include <duraq/core/detail/platform/files.hpp>
#include <duraq/detail/format/operations.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

/// The start of a segment, with its running checksum.
struct segment_prefix {
    std::size_t size = 0;
    std::uint32_t crc = 0;
};

/// The buffer of one uncommitted journal segment. Mapped from a file, it outlives a killed process at no cost.
/// Where writing through a mapping is unsafe, publish() and set() write to the file. Without a path it is plain memory.
class side_file {
public:
    /// Words of the header. Each is stored at once, so a kill leaves it old or new.
    enum class field : std::uint8_t { boot, commit, published, place, quota, refused, commits, commit_failures };

    static constexpr std::size_t header_bytes = 64;

    side_file() = default;

    /// Maps the file if it is there, and changes nothing.
    explicit side_file(std::string path) : path_{std::move(path)} {
        const auto found = os::status_of(path_);
        if (!found || found->size < header_bytes) return;
        file_ = std::make_shared<shared_file>(os::file::existing(path_));
        memory_ = map(static_cast<std::size_t>(found->size));
    }

    [[nodiscard]] const os::file& file() const noexcept { return file_->file; }
    [[nodiscard]] bool on_disk() const noexcept { return !path_.empty(); }
    [[nodiscard]] bool is_mapped() const noexcept { return memory_.data() != nullptr; }
    [[nodiscard]] char* data() const noexcept { return memory_.data() + header_bytes; }
    [[nodiscard]] std::size_t capacity() const noexcept { return is_mapped() ? memory_.size() - header_bytes : 0; }

    /// Creates or grows the buffer to hold at least `bytes`. The contents may move.
    void reserve(std::size_t bytes) {
        constexpr std::size_t step = std::size_t{16} << 10U;
        const std::size_t total = (header_bytes + std::max(bytes, capacity()) + step - 1) / step * step;
        if (!file_) file_ = std::make_shared<shared_file>(on_disk() ? os::file::created(path_) : os::file{});
        const std::lock_guard turn{file_->resizing};
        if (on_disk()) file().allocate(total);
        file_->longest = std::max(file_->longest.load(), total);
        os::mapping larger = map(total);
        larger.forbid_read_ahead();
        if (!shares_memory() && is_mapped()) std::memcpy(larger.data(), memory_.data(), memory_.size());
        memory_ = std::move(larger);
    }

    /// The same file with no mapping. reserve() on the result needs no lock, since it leaves this object alone.
    [[nodiscard]] side_file unmapped() const {
        side_file other;
        other.path_ = path_;
        other.file_ = file_;
        return other;
    }

    /// Unmaps the file, and cuts it to at most `bytes`.
    void cut_to(std::size_t bytes) noexcept {
        // Windows cannot shorten a file that is mapped.
        memory_ = {};
        if (on_disk() && file_bytes() > bytes) file().truncate(bytes);
    }

    /// Exchanges mappings with another side_file of the same file. If need be, the first `used` bytes are copied.
    void swap_mapping(side_file& other, std::size_t used) noexcept {
        DURAQ_ASSERT(other.file_ == file_ && other.capacity() >= used);
        if (!shares_memory()) std::memcpy(other.memory_.data(), memory_.data(), header_bytes + used);
        std::swap(memory_, other.memory_);
    }

    /// The file's length. It exceeds the mapping if the file grew but the larger mapping was not used.
    [[nodiscard]] std::size_t file_bytes() const noexcept { return file_->longest; }

    /// Gives back the disk space beyond the mapping.
    void trim() const {
        const std::lock_guard turn{file_->resizing};
        if (on_disk()) file().truncate(memory_.size());
        file_->longest = memory_.size();
    }

    void sync() const { file().sync_data(); }
    /// Syncs only these bytes of the segment.
    void sync(std::size_t start, std::size_t end) const { file().sync_range(header_bytes + start, header_bytes + end); }

    [[nodiscard]] std::uint64_t get(field which) const noexcept { return is_mapped() ? little(*address(which)) : 0; }

    void set(field which, std::uint64_t value) const noexcept {
        store(which, value);
        // A failed write is ignored: an old header causes at worst a needless gap mark.
        if (writes_by_call_) attempt([&] { write_word(which); });
    }

    /// Stores the segment's length and checksum. False if the write to the file failed.
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool publish(segment_prefix whole) noexcept {
        store(field::published, (std::uint64_t{whole.size} << 32U) | whole.crc);
        return !writes_by_call_ || write_published(whole.size);
    }

    /// Replaces the start of the segment.
    void restore(std::string_view bytes) const {
        bytes.copy(data(), bytes.size());
        if (writes_by_call_) file().write_at(header_bytes, bytes);
    }

    /// What the writer had published last, if the bytes agree with it.
    [[nodiscard]] std::optional<segment_prefix> published(std::uint32_t seed) const noexcept {
        const std::uint64_t word = get(field::published);
        const segment_prefix claim{static_cast<std::size_t>(word >> 32U), static_cast<std::uint32_t>(word)};
        if (!is_mapped() || claim.size > capacity() || crc32c(seed, {data(), claim.size}) != claim.crc)
            return std::nullopt;
        return claim;
    }

    /// The prefix up to the last sync point that agrees with the bytes before it. This needs no intact header.
    [[nodiscard]] std::optional<segment_prefix> up_to_last_sync_point(std::uint32_t seed) const {
        if (!is_mapped()) return std::nullopt;
        segment_prefix good{0, seed};
        try {
            for (operation_reader in{{data(), capacity()}}; !in.done();) {
                const char* start = data() + capacity() - in.bytes_left();
                const operation next = in.next();
                if (next.code != opcode::sync_point) continue;
                const std::uint32_t crc = crc32c(good.crc, {data() + good.size, start});
                if (next.body.size() < sizeof crc || load_little<std::uint32_t>(next.body.data()) != crc) break;
                good.size = capacity() - in.bytes_left();
                good.crc = crc32c(crc, {start, data() + good.size});
            }
        } catch (const error&) { // NOLINT(bugprone-empty-catch): torn or stale bytes end the prefix
        }
        if (good.size == 0) return std::nullopt;
        return good;
    }

private:
    struct shared_file {
        explicit shared_file(os::file opened) noexcept : file{std::move(opened)} {}

        os::file file;
        std::mutex resizing;
        std::atomic<std::size_t> longest = 0;
    };

    [[nodiscard]] bool shares_memory() const noexcept { return on_disk() && !writes_by_call_; }

    os::mapping map(std::size_t bytes) {
        writes_by_call_ = on_disk() && !file().can_be_written_through_mapping();
        return {file(), bytes, writes_by_call_ ? os::mapping::access::write_own_copy : os::mapping::access::write};
    }

    void store(field which, std::uint64_t value) const noexcept {
        std::atomic_ref{*address(which)}.store(little(value), std::memory_order_release);
    }

    void write_word(field which) const {
        const std::size_t offset = static_cast<std::size_t>(which) * sizeof(std::uint64_t);
        file().write_at(offset, {memory_.data() + offset, sizeof(std::uint64_t)});
    }

    DURAQ_NOINLINE bool write_published(std::size_t size) noexcept {
        written_ = std::min(written_, size);
        return attempt([&] {
            file().write_at(header_bytes + written_, {data() + written_, size - written_});
            written_ = size;
            write_word(field::published);
        });
    }

    static std::uint64_t little(std::uint64_t word) noexcept {
        return std::endian::native == std::endian::little ? word : reverse_bytes(word);
    }

    [[nodiscard]] std::uint64_t* address(field which) const noexcept {
        return reinterpret_cast<std::uint64_t*>(memory_.data()) + static_cast<std::size_t>(which);
    }

    std::string path_;
    std::shared_ptr<shared_file> file_;
    os::mapping memory_;
    bool writes_by_call_ = false;
    /// How much of the segment write_published() has written to the file.
    std::size_t written_ = 0;
};

} // namespace duraq::detail
