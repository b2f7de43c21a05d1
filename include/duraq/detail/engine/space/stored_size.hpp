#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::detail {

/// What one queue's blocks take in storage. Only a commit changes it.
struct stored_size {
    /// The total size of the records' values.
    std::uint64_t bytes = 0;
    /// The oldest index that the queue needed at that commit. The first record holds this index.
    std::uint64_t from = 0;

    void save(std::string& out, std::uint64_t queue) const {
        for (const std::uint64_t field : {queue, bytes, from}) put_varint(out, field);
    }

    /// The caller has already read the queue's number.
    [[nodiscard]] static stored_size load(byte_reader& in) { return {in.varint(no_index / 2), in.varint()}; }
};

/// Measures one queue's records in storage, and decodes no block. Damage is left for the queue's reader to report.
class block_counter {
public:
    block_counter(const checked_storage& storage, std::uint64_t queue) noexcept : storage_{&storage}, queue_{queue} {}

    /// The bytes of the records that end after `index`.
    [[nodiscard]] std::uint64_t bytes_after(std::uint64_t index) const {
        std::uint64_t bytes = 0;
        scan_after(index, [&](std::uint64_t /*end*/, std::string_view value) {
            bytes += value.size();
            return true;
        });
        return bytes;
    }

    /// As bytes_after(), but if `known` still describes the storage, only the records up to `index` are visited.
    /// `known` is out of date once blocks have been erased ahead of a commit.
    [[nodiscard]] std::uint64_t bytes_after(std::uint64_t index, stored_size known) const {
        std::optional<std::uint64_t> passed;
        const bool is_intact = scan_after(0, [&](std::uint64_t end, std::string_view value) {
            if (!passed && first_index_in(value) > known.from) return false;
            passed = passed.value_or(0) + (end <= index ? value.size() : 0);
            return end <= index;
        });
        return is_intact && passed && *passed < known.bytes ? known.bytes - *passed : bytes_after(index);
    }

    /// Calls `each` with the end index and the value of the records that end after `index`. False if it met damage.
    bool scan_after(std::uint64_t index, function_ref<bool(std::uint64_t, std::string_view)> each) const {
        return tolerate(errc::damaged, [&] {
            storage_->scan_unchecked(keys::block(queue_, index + 1), keys::block(queue_, no_index),
                                     [&](std::string_view key, std::string_view value) {
                                         return each(keys::number_in(key.substr(sizeof queue_)), value);
                                     });
        });
    }

private:
    [[nodiscard]] static std::uint64_t first_index_in(std::string_view value) {
        const std::optional<parcel_piece> piece = parcel_piece::load(value);
        byte_reader in{piece ? piece->bytes : value};
        if (!piece) return block::load(in).first;
        return piece->offset == 0 ? in.varint() : no_index;
    }

    const checked_storage* storage_;
    std::uint64_t queue_;
};

} // namespace duraq::detail
