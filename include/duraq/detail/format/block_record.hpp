#pragma once

#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/keys.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// A parcel is a queue's consecutive packed blocks. It is one record, or is cut into pieces that each fill a page.
namespace duraq::detail {

/// One packed block of a parcel.
struct parcel_member {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    std::string_view packed;

    /// The caller adds the `more_bytes` that follow `packed`.
    void save(std::string& parcel, std::size_t more_bytes = 0) const {
        put_varint(parcel, first);
        put_varint(parcel, end - first);
        put_varint(parcel, packed.size() + more_bytes);
        parcel += packed;
    }

    [[nodiscard]] static parcel_member load(byte_reader& parcel) {
        const std::uint64_t first = parcel.varint(no_index / 4);
        return {first, first + parcel.varint<std::uint32_t>(), parcel.sized()};
    }
};

/// The value of a record in the family of blocks.
struct parcel_piece {
    static constexpr std::size_t header_bytes = 24;

    /// The end index of the parcel's last block.
    std::uint64_t end = 0;
    /// The low half of its commit's number, so that pieces of different parcels are never joined.
    std::uint32_t commit = 0;
    std::uint32_t parcel_bytes = 0;
    std::uint32_t offset = 0;
    std::string_view bytes;

    [[nodiscard]] bool is_whole_parcel() const noexcept { return bytes.size() == parcel_bytes; }

    [[nodiscard]] std::string key(std::uint64_t queue) const {
        std::string result = keys::block(queue, end);
        if (offset != 0) put_big(result, offset);
        return result;
    }

    /// `more` follows `bytes`, as a part of the piece.
    void save(std::string& out, std::string_view more = {}) const {
        std::array<char, header_bytes> header{};
        store_little(header.data(), end | format_2_bit);
        const auto size = static_cast<std::uint32_t>(bytes.size() + more.size());
        for (char* next = header.data() + sizeof end; const std::uint32_t field : {commit, parcel_bytes, offset, size})
            store_little(std::exchange(next, next + sizeof field), field);
        out.append(header.data(), header.size()).append(bytes).append(more);
    }

    /// Nothing for a record of format 1, which is one plain block.
    [[nodiscard]] static std::optional<parcel_piece> load(std::string_view value) {
        byte_reader in{value};
        const auto start = in.little<std::uint64_t>();
        if ((start & format_2_bit) == 0) return std::nullopt;
        return parcel_piece{start & ~format_2_bit, in.little<std::uint32_t>(), in.little<std::uint32_t>(),
                            in.little<std::uint32_t>(), in.take(in.little<std::uint32_t>())};
    }

private:
    static constexpr std::uint64_t format_2_bit = std::uint64_t{1} << 63U;
};

} // namespace duraq::detail
