#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/detail/format/block_packer.hpp>
#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::detail {

/// Reads one queue's blocks from parcels, or from the plain records of format 1.
class stored_blocks {
public:
    enum class on_damage : std::uint8_t { fail, skip };

    /// Blocks that lie wholly between a scan's index and `packed_through` may keep their columns.
    stored_blocks(const checked_storage& storage, std::uint64_t queue, on_damage rule,
                  std::uint64_t packed_through = 0) noexcept
        : storage_{&storage}, queue_{queue}, rule_{rule}, packed_through_{packed_through} {}

    /// Visits the blocks that end after `index`, in order, until `each` returns false. An incomplete parcel is skipped.
    void scan(std::uint64_t index, function_ref<bool(block&)> each) {
        storage_->scan_unchecked(keys::block(queue_, index + 1), keys::block(queue_, no_index),
                                 [&](std::string_view key, std::string_view stored) {
                                     std::optional<block> found = guarded([&] { return open_record(key, stored); });
                                     if (found && !each(*found)) return false;
                                     while ((found = guarded([&] { return next_of_parcel(index); }))) {
                                         if (!each(*found)) return false;
                                     }
                                     return true;
                                 });
    }

private:
    [[nodiscard]] std::optional<block> guarded(function_ref<std::optional<block>()> read) {
        try {
            return read();
        } catch (const error&) {
            if (rule_ == on_damage::fail) throw;
            parcel_ = byte_reader{{}};
            return std::nullopt;
        }
    }

    /// Returns a block of format 1. The last piece of a parcel sets `parcel_`.
    [[nodiscard]] std::optional<block> open_record(std::string_view key, std::string_view stored) {
        byte_reader in{storage_->verified(key, stored)};
        const std::optional<parcel_piece> piece = parcel_piece::load(stored.substr(0, in.size()));
        if (!piece) return block::load(in);
        if (piece->is_whole_parcel()) return parcel_ = byte_reader{piece->bytes}, std::nullopt;
        if (piece->offset == 0) joined_.clear(), first_piece_ = *piece;
        if (piece->offset != joined_.size() || piece->end != first_piece_.end || piece->commit != first_piece_.commit)
            return std::nullopt;
        joined_ += piece->bytes;
        if (joined_.size() == piece->parcel_bytes) parcel_ = byte_reader{joined_};
        return std::nullopt;
    }

    [[nodiscard]] std::optional<block> next_of_parcel(std::uint64_t index) {
        while (!parcel_.empty()) {
            const parcel_member member = parcel_member::load(parcel_);
            if (member.end > index)
                return packer_.unpack(member.packed, member.first, member.end,
                                      member.first >= index && member.end <= packed_through_);
        }
        return std::nullopt;
    }

    const checked_storage* storage_;
    std::uint64_t queue_;
    on_damage rule_;
    std::uint64_t packed_through_;
    block_packer packer_;
    /// What is left of the present parcel.
    byte_reader parcel_{{}};
    /// Only the header fields stay valid, and not `bytes`.
    parcel_piece first_piece_;
    std::string joined_;
};

} // namespace duraq::detail
