#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/core/limits.hpp>
#include <duraq/detail/format/keys.hpp>
#include <duraq/detail/stored/side_files.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

/// The uncommitted end of the journal. One side file takes operations while the other's segment is being committed.
class journal {
public:
    /// A point that rewind() can go back to, as long as nothing after it is published.
    struct position {
        std::size_t size = 0;
        operation_writer writer;
        segment_prefix summed;
    };

    /// Without a directory the segments stay in memory.
    void attach(const std::string& directory) {
        if (!directory.empty()) files_ = side_files{directory};
        on_disk_ = !directory.empty();
    }

    [[nodiscard]] bool on_disk() const noexcept { return on_disk_; }
    [[nodiscard]] const side_files& files() const noexcept { return files_; }

    /// For recovery: if this run ends before mark_current(), the next start finds the same loss.
    void mark_stale() {
        if (!files_.of(0).is_mapped()) return;
        // A write to a file without disk space of its own can raise SIGBUS.
        reserve_file(0, 0);
        files_.mark_stale();
    }

    /// For recovery: writes the start of a segment anew.
    void rewrite(std::uint64_t commit, std::string_view bytes) {
        reserve_file(commit, bytes.size());
        files_.of(commit).restore(bytes);
    }

    /// Sets the journal's position to the end of `found`, and writes nothing.
    void stand_at(segment_id segment, segment_prefix found, operation_writer writer) noexcept {
        segment_ = segment;
        summed_ = found;
        size_ = published_size_ = found.size;
        size_at_sync_point_ = sync_point_bytes_ = 0;
        writer_ = writer;
    }

    /// Creates missing side files, and continues the segment after `found`. Views into the files become invalid.
    void resume(segment_id segment, segment_prefix found, operation_writer writer) {
        reserve_file(segment.commit, found.size);
        reserve_file(segment.commit + 1, 0);
        start(segment, found, writer);
    }

    /// From now on the next start detects a power cut. Any mark for an earlier loss must be in the journal first.
    void mark_current() {
        change_header([this] { files_.mark_current(); });
    }

    /// Everything must be committed.
    void mark_closed() {
        DURAQ_ASSERT(size_ == 0 && !distrusted_);
        change_header([this] { files_.mark_closed(); });
    }

    /// For when the storage has all that the faulty side files held. From now on, a kill no longer causes a gap mark.
    void mark_current_again() {
        if (distrusted_) return;
        write_header();
        files_.mark_current();
    }

    /// Something could not be journalled. From here the next start marks a gap, as after a power cut.
    DURAQ_COLD void distrust() noexcept {
        distrusted_ = true;
        if (on_disk() && active_ != nullptr) files_.mark_stale();
    }
    [[nodiscard]] bool is_distrusted() const noexcept { return distrusted_; }

    /// The files are closed when the result is destroyed.
    side_files detach() noexcept {
        active_ = nullptr;
        return std::exchange(files_, {});
    }

    [[nodiscard]] segment_id segment() const noexcept { return segment_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    /// The segment as the side file has it now, unchecked. Only segment_copy may use these bytes.
    [[nodiscard]] std::string_view bytes() const noexcept { return {data_, size_}; }
    /// The capacity of the smaller side file.
    [[nodiscard]] std::size_t least_capacity() const noexcept {
        return std::min(files_.of(0).capacity(), files_.of(1).capacity());
    }
    /// The size of the previous segment.
    [[nodiscard]] std::size_t previous_size() const noexcept { return previous_size_; }
    /// The bytes of all segments since the store was opened.
    [[nodiscard]] std::uint64_t total_size() const noexcept { return earlier_sizes_ + size_; }
    [[nodiscard]] std::uint32_t crc() const noexcept { return summed_.crc; }
    [[nodiscard]] operation_writer writer() const noexcept { return writer_; }

    /// Whether the side file should grow before `bytes` more, so that reserve() need not grow it under the lock.
    [[nodiscard]] bool is_filling(std::size_t bytes = 0) const noexcept { return size_ + bytes >= grow_from_; }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
    /// is_filling() is then false until the file is really full.
    void postpone_growth() noexcept { grow_from_ = capacity_; }

    /// Swaps in a larger mapping of the side file of `commit`, unless that is too late. `larger` gets the old mapping.
    void use_mapping(std::uint64_t commit, side_file& larger) noexcept {
        if (active_ == nullptr || commit != segment_.commit || larger.capacity() <= capacity_) return;
        active_->swap_mapping(larger, size_);
        note_mapping();
    }

    /// Swaps in a smaller mapping of the idle side file. `smaller` gets the old mapping.
    void use_idle_mapping(side_file& smaller) noexcept { files_.of(segment_.commit + 1).swap_mapping(smaller, 0); }

    /// Makes the next few operations, with bodies of `bytes` in all, unable to fail.
    void reserve(std::size_t bytes) {
        if (!has_room(bytes)) [[unlikely]] {
            grow(size_ + bytes + reserved_bytes);
        }
    }

    [[nodiscard]] bool has_ample_room(std::size_t bytes) const noexcept {
        return !is_filling(bytes) && size_ + bytes + (2 * reserved_bytes) <= capacity_;
    }

    /// Whether an entry with a payload of `bytes` needs no reservation.
    [[nodiscard]] bool has_room(std::size_t bytes) const noexcept {
        return size_ + bytes + reserved_bytes <= capacity_;
    }

    /// While the journal is calm, a short operation needs no wait, no room and no commit. See
    /// engine_core::renew_calm().
    [[nodiscard]] bool is_calm() const noexcept { return size_ < calm_until_; }
    /// No short operation may reach `limit` while the journal is calm.
    void set_calm_before(std::size_t limit) noexcept { calm_until_ = calm_before(limit); }
    [[nodiscard]] bool is_calm_within(std::size_t limit) const noexcept { return calm_until_ <= calm_before(limit); }
    /// Call this after anything that can lower the limit given to set_calm_before().
    void end_calm() noexcept { calm_until_ = 0; }

    /// Returns where the body goes.
    DURAQ_ALWAYS_INLINE char* begin(opcode code, std::uint64_t queue, std::size_t body_bytes) noexcept {
        DURAQ_ASSERT(size_ + max_operation_header_bytes + body_bytes <= capacity_);
        char* body = writer_.begin(data_ + size_, code, queue, body_bytes);
        size_ = static_cast<std::size_t>(body - data_) + body_bytes;
        return body;
    }

    /// To add operations on the same queue as the latest operation, write them at end() and then call extend_to().
    [[nodiscard]] char* end() noexcept { return data_ + size_; }
    void extend_to(const char* new_end) noexcept {
        size_ = static_cast<std::size_t>(new_end - data_);
        DURAQ_ASSERT(size_ <= capacity_);
    }

    void put(opcode code, std::uint64_t queue, std::string_view body = {}) noexcept {
        body.copy(begin(code, queue, body.size()), body.size());
    }

    /// Makes everything written so far survive a kill, as one step. Says whether there was anything new.
    DURAQ_ALWAYS_INLINE bool publish() noexcept {
        if (published_size_ == size_) return false;
        published_size_ = size_;
        if (!on_disk()) return true;
        sum_new_bytes();
        if (!active_->publish(summed_)) [[unlikely]]
            distrust();
        return true;
    }

    /// Bytes must not wait in the file without a checksum, as they would while a group runs the host's code.
    DURAQ_ALWAYS_INLINE void add_to_checksum() noexcept {
        if (on_disk() && summed_.size != size_) sum_new_bytes();
    }

    /// Puts the checksum into the segment itself, so that this much can be proved intact after a power cut.
    /// With `may_pad`, it fills up the page if as many bytes again would cross into the next: a sync writes whole
    /// pages.
    void add_sync_point(bool may_pad = false) noexcept {
        DURAQ_ASSERT(published_size_ == size_);
        if (size_ == size_at_sync_point_ || !on_disk()) return;
        constexpr std::size_t page = 4096;
        constexpr std::size_t least = 2 + sizeof summed_.crc;
        const std::size_t added = size_ - size_at_sync_point_ + least;
        const std::size_t left = page - ((side_file::header_bytes + size_) % page);
        const bool pads = may_pad && added <= page && left > least && left < added + least && has_ample_room(left);
        const std::size_t bytes = pads ? left - 1 - varint_bytes(left - 2) : sizeof summed_.crc;
        char* body = begin(opcode::sync_point, writer_.previous_queue(), bytes);
        std::memset(body, 0, bytes);
        store_little(body, summed_.crc);
        publish();
        files_.note_progress(segment_.commit, size_);
        size_at_sync_point_ = size_;
        sync_point_bytes_ += bytes;
    }

    /// The bytes that sync points take in this segment.
    [[nodiscard]] std::size_t sync_point_bytes() const noexcept { return sync_point_bytes_; }

    [[nodiscard]] position tell() const noexcept { return {size_, writer_, summed_}; }

    void rewind(const position& to) noexcept {
        DURAQ_ASSERT(published_size_ <= to.size && to.size <= size_);
        size_ = to.size;
        writer_ = to.writer;
        summed_ = to.summed;
    }

    /// Starts the next segment in the other side file. The storage must already have that file's old segment.
    void rotate() noexcept {
        DURAQ_ASSERT(published_size_ == size_);
        previous_size_ = size_;
        earlier_sizes_ += size_;
        const segment_id following = segment_.next(summed_.crc);
        start(following, {0, following.seed}, operation_writer{});
    }

private:
    /// Room for the headers of a few operations, a sync point, and the overrun of an entry_encoding or a checksum.
    static constexpr std::size_t reserved_bytes = 160;

    [[nodiscard]] std::size_t calm_before(std::size_t limit) const noexcept {
        return std::max(std::min(limit, grow_from_), reserved_bytes) - reserved_bytes;
    }

    DURAQ_ALWAYS_INLINE void sum_new_bytes() noexcept {
        summed_ = {size_, crc32c_padded(summed_.crc, {data_ + summed_.size, size_ - summed_.size})};
    }

    void reserve_file(std::uint64_t commit, std::size_t bytes) {
        const bool creates = on_disk() && !files_.of(commit).is_mapped();
        files_.of(commit).reserve(bytes + reserved_bytes);
        if (creates) os::file::directory(files_.directory()).sync_all();
    }

    void change_header(function_ref<void()> change) {
        if (!on_disk()) return;
        write_header();
        try {
            // Sync first, so that the header on disk never calls the files current before their bytes are there.
            files_.of(0).sync();
            files_.of(1).sync();
        } catch (const error&) {
            // The kernel reports a failed write once, and may drop its pages.
            files_.break_seal();
            throw;
        }
        change();
        files_.of(0).sync();
    }

    void start(segment_id segment, segment_prefix found, operation_writer writer) noexcept {
        stand_at(segment, found, writer);
        active_ = &files_.of(segment.commit);
        note_mapping();
        write_header();
    }

    void write_header() noexcept {
        DURAQ_ASSERT(published_size_ == size_);
        if (!active_->publish(summed_)) distrust();
        active_->set(side_file::field::commit, segment_.commit);
        // A later segment from an abandoned history would look like a loss at every start, so its number is cleared.
        const side_file& other = files_.of(segment_.commit + 1);
        if (other.get(side_file::field::commit) > segment_.commit) other.set(side_file::field::commit, 0);
    }

    DURAQ_NOINLINE void grow(std::size_t bytes) {
        if (bytes - published_size_ > max_atomic_bytes || bytes > 3 * max_atomic_bytes) {
            fail(errc::too_large, "one atomic change may write at most {} bytes; split it", max_atomic_bytes);
        }
        // Doubling may not fit on a disk that still has room for this one change.
        if (!tolerate(errc::no_space,
                      [&] { active_->reserve(std::max(bytes, std::min(2 * capacity_, max_atomic_bytes))); }))
            active_->reserve(bytes);
        note_mapping();
    }

    void note_mapping() noexcept {
        data_ = active_->data();
        capacity_ = active_->capacity();
        grow_from_ = capacity_ / 4 * 3;
        end_calm();
    }

    char* data_ = nullptr;
    std::size_t size_ = 0;
    std::size_t calm_until_ = 0;
    std::size_t capacity_ = 0;
    std::size_t grow_from_ = std::numeric_limits<std::size_t>::max();
    operation_writer writer_;
    /// The bytes that the running checksum covers. It is never read back from the file.
    segment_prefix summed_;
    std::size_t published_size_ = 0;
    side_file* active_ = nullptr;
    bool on_disk_ = false;
    bool distrusted_ = false;
    std::size_t size_at_sync_point_ = 0;
    std::size_t sync_point_bytes_ = 0;
    std::size_t previous_size_ = 0;
    std::uint64_t earlier_sizes_ = 0;
    segment_id segment_;
    side_files files_;
};

} // namespace duraq::detail
