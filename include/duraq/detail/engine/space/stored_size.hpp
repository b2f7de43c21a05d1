#pragma once

#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/format/operations.hpp>
#include <duraq/detail/function_ref.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::detail {

/// What one queue's blocks take in storage. Only a commit changes it.
struct stored_size {
    /// Of the values of their records.
    std::uint64_t bytes = 0;
    /// The oldest value that the queue needed then. The first record holds it.
    std::uint64_t from = 0;
};

/// The sizes that one commit adds to the stored journal. The journal is trimmed to a queue's latest snapshot, so a
/// commit repeats the size of each queue that it has a snapshot of.
class stored_sizes {
public:
    void repeat(std::uint64_t queue, stored_size size) {
        if (size.bytes != 0) sizes_[queue] = size;
    }

    void change(std::uint64_t queue, stored_size size) { sizes_[queue] = size; }

    [[nodiscard]] std::string as_operation() const {
        std::string body;
        std::uint64_t previous = 0;
        for (const auto& [queue, size] : sizes_) {
            for (const std::uint64_t field : {queue - previous, size.bytes, size.from}) put_varint(body, field);
            previous = queue;
        }
        std::string operation;
        if (!body.empty()) operation_writer{}.append(operation, opcode::stored_sizes, 0, body);
        return operation;
    }

    static void load(std::string_view body, function_ref<void(std::uint64_t, stored_size)> each) {
        std::uint64_t queue = 0;
        for (byte_reader in{body}; !in.empty();) {
            queue += in.varint();
            each(queue, {in.varint(no_index / 2), in.varint()});
        }
    }

private:
    std::map<std::uint64_t, stored_size> sizes_;
};

/// Measures one queue's records in storage, and decodes no block. Damage is left for the queue's reader to report.
class block_counter {
public:
    block_counter(const checked_storage& storage, std::uint64_t queue) noexcept : storage_{&storage}, queue_{queue} {}

    /// Of the records that end after `index`.
    [[nodiscard]] std::uint64_t bytes_after(std::uint64_t index) const {
        std::uint64_t bytes = 0;
        scan_after(index, [&](std::uint64_t /*end*/, std::string_view value) {
            bytes += value.size();
            return true;
        });
        return bytes;
    }

    /// As bytes_after(), but it visits only the records up to `index` if `known` still describes the storage. That is
    /// not so once blocks have been erased ahead of a commit.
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
        try {
            storage_->scan_unchecked(keys::block(queue_, index + 1), keys::block(queue_, no_index),
                                     [&](std::string_view key, std::string_view value) {
                                         return each(keys::number_in(key.substr(sizeof queue_)), value);
                                     });
            return true;
        } catch (const error& failure) {
            if (failure.code() != errc::damaged) throw;
            return false;
        }
    }

private:
    [[nodiscard]] static std::uint64_t first_index_in(std::string_view value) {
        const std::optional<run_piece> piece = run_piece::load(value);
        byte_reader in{piece ? piece->bytes : value};
        if (!piece) return block::load(in).first;
        return piece->offset == 0 ? in.varint() : no_index;
    }

    const checked_storage* storage_;
    std::uint64_t queue_;
};

} // namespace duraq::detail
