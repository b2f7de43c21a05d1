#pragma once

#include <duraq/detail/engine/space/stored_size.hpp>
#include <duraq/detail/format/block_packer.hpp>
#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/format/write_batch.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

/// What one commit does to one queue's stored blocks.
struct block_changes {
    std::uint64_t queue_number = 0;
    /// Values before this index are not needed any more.
    std::uint64_t needed_from = 0;
    bool erases_consumed = false;
    /// Blocks that end after this index are erased.
    std::uint64_t erase_after = no_index;
    std::vector<shared_block> added;
    /// The size of the queue's newest stored parcel, or 0 if unknown. block_writer updates it.
    std::size_t newest_parcel_bytes = 0;
    stored_size stored_before{};
    /// The values from this index on are not in storage.
    std::uint64_t stored_end = 0;
    /// Set by block_writer: the bytes that the newest added block takes in its parcel.
    std::size_t packed_bytes = 0;
    /// Set by block_writer.
    stored_size stored_after{};
};

/// Packs blocks into parcels, and adds those to a batch. A local storage gets records that fill one page each: small
/// blocks join the queue's newest parcel, and a large one is cut, so that any free pages can take it.
class block_writer {
public:
    block_writer(const checked_storage& storage, write_batch& batch, std::uint64_t commit) noexcept
        : storage_{&storage}, batch_{&batch}, commit_{static_cast<std::uint32_t>(commit)},
          page_bytes_{storage.ideal_value_bytes() - piece_overhead}, has_pages_{!storage.directory().empty()} {}

    /// Reads the storage, so the storage must not have this commit yet.
    void write(block_changes& changes) {
        queue_ = changes.queue_number;
        stored_bytes_ = bytes_that_stay(changes);
        if (changes.erases_consumed)
            batch_->erase(keys::block(queue_, 0), keys::block(queue_, changes.needed_from + 1));
        const bool cuts = changes.erase_after != no_index;
        if (cuts) {
            if (changes.erase_after > changes.needed_from) reopen_parcel(changes.erase_after + 1, changes.erase_after);
            batch_->erase(keys::block(queue_, changes.erase_after + 1), keys::block(queue_, no_index));
        }
        for (const shared_block& added : changes.added) {
            packed_.clear();
            const std::string_view plain = packer_.pack(*added, packed_);
            member_.clear();
            parcel_member{added->first, added->end, packed_}.save(member_, plain.size());
            changes.packed_bytes = member_.size() + plain.size();
            if (added == changes.added.front() && !cuts) join_newest_parcel(changes);
            if (parcel_bytes() + changes.packed_bytes > page_bytes_) put_parcel();
            parcel_.append(plain_end_).append(member_);
            plain_end_ = plain;
            parcel_end_ = added->end;
        }
        if (cuts || !parcel_.empty()) changes.newest_parcel_bytes = parcel_bytes();
        put_parcel();
        changes.stored_after = {stored_bytes_, changes.needed_from};
    }

private:
    static constexpr std::size_t piece_overhead = parcel_piece::header_bytes + checksum_bytes;

    [[nodiscard]] std::uint64_t bytes_that_stay(const block_changes& changes) const {
        if (changes.needed_from >= changes.stored_end) return 0;
        const block_counter counter{*storage_, queue_};
        const std::uint64_t bytes = changes.erases_consumed
                                        ? counter.bytes_after(changes.needed_from, changes.stored_before)
                                        : changes.stored_before.bytes;
        if (changes.erase_after == no_index) return bytes;
        return bytes - std::min(bytes, counter.bytes_after(std::max(changes.erase_after, changes.needed_from)));
    }

    void join_newest_parcel(const block_changes& changes) {
        const std::uint64_t end = changes.added.front()->first;
        const std::size_t added = changes.packed_bytes;
        if (!has_pages_ || end <= changes.needed_from || changes.newest_parcel_bytes + added > page_bytes_) return;
        reopen_parcel(end, end);
        if (parcel_.size() + added > page_bytes_) parcel_.clear();
        if (parcel_.empty()) return;
        batch_->erase(keys::block(queue_, parcel_end_), keys::after(keys::block(queue_, parcel_end_)));
        stored_bytes_ -= std::min<std::uint64_t>(stored_bytes_, parcel_.size() + piece_overhead);
    }

    /// Takes the blocks that end at or before `end` from the first parcel that ends at or after `from`.
    /// A damaged parcel gives none, and is left for its reader to report.
    void reopen_parcel(std::uint64_t from, std::uint64_t end) {
        const auto take = [&](std::string_view key, std::string_view stored) {
            const auto piece = is_intact(key, stored) ? parcel_piece::load(stored) : std::nullopt;
            if (!piece || !piece->is_whole_parcel() || (from == end && piece->end != end)) return false;
            for (byte_reader in{piece->bytes}; !in.empty();) {
                const parcel_member member = parcel_member::load(in);
                if (member.end <= end) member.save(parcel_), parcel_end_ = member.end;
            }
            return false;
        };
        storage_->scan_unchecked(keys::block(queue_, from), keys::block(queue_, no_index), take);
    }

    [[nodiscard]] std::size_t parcel_bytes() const noexcept { return parcel_.size() + plain_end_.size(); }

    void put_parcel() {
        const std::size_t total = parcel_bytes();
        const std::size_t step = has_pages_ ? page_bytes_ : total;
        std::string_view start = parcel_;
        for (std::size_t offset = 0; offset < total; offset += step) {
            const parcel_piece piece{parcel_end_, commit_, static_cast<std::uint32_t>(total),
                                     static_cast<std::uint32_t>(offset), start.substr(0, step)};
            const std::string_view more = plain_end_.substr(0, step - piece.bytes.size());
            batch_->put(piece.key(queue_), [&](std::string& out) { piece.save(out, more); });
            stored_bytes_ += piece.bytes.size() + more.size() + piece_overhead;
            start.remove_prefix(piece.bytes.size());
            plain_end_.remove_prefix(more.size());
        }
        parcel_.clear();
    }

    const checked_storage* storage_;
    write_batch* batch_;
    std::uint32_t commit_;
    /// The bytes of a parcel that fill one ideal value.
    std::size_t page_bytes_;
    bool has_pages_;
    std::uint64_t queue_ = 0;
    std::uint64_t stored_bytes_ = 0;
    /// The parcel is `parcel_` and then `plain_end_`, a view that saves copying the entries of a plain last block.
    std::string parcel_;
    std::string_view plain_end_;
    std::uint64_t parcel_end_ = 0;
    block_packer packer_;
    std::string packed_;
    std::string member_;
};

} // namespace duraq::detail
