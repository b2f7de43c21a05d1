#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/detail/format/byte_buffer.hpp>
#include <duraq/detail/format/entry.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>

namespace duraq::detail {

/// Values are numbered from 0 in the order of their queue. This number is past them all.
inline constexpr std::uint64_t no_index = std::numeric_limits<std::uint64_t>::max();

/// The encoded entries numbered from `first` up to `end`. It decodes without its neighbours.
struct block {
    static constexpr std::size_t header_bytes = 49;

    byte_buffer bytes;
    std::uint64_t end = 0;
    std::uint64_t first = 0;
    context base;
    /// If not 0, `bytes` are still packed columns, for entries of this size. No cursor can read them.
    std::uint32_t unpacked_bytes = 0;

    [[nodiscard]] bool empty() const noexcept { return first == end; }
    [[nodiscard]] bool holds(std::uint64_t index) const noexcept { return first <= index && index < end; }

    void save(std::string& out) const {
        for (const std::uint64_t field : {end, base.source_time, base.step, base.lag, base.word})
            put_little(out, field);
        put_little(out, static_cast<std::uint32_t>(end - first));
        put_little(out, base.status);
        put_varint(out, base.gap ? 1 : 0);
        out += bytes.view();
    }

    /// Takes the rest of `in`.
    [[nodiscard]] static block load(byte_reader& in) {
        block loaded;
        context& start = loaded.base;
        for (std::uint64_t* field : {&loaded.end, &start.source_time, &start.step, &start.lag, &start.word}) {
            *field = in.little<std::uint64_t>();
        }
        const auto count = in.little<std::uint32_t>();
        start.status = in.little<std::uint32_t>();
        start.gap = in.flag();
        if (count > loaded.end || count > in.size() || loaded.end > no_index / 2)
            malformed("a block's count is impossible");
        loaded.first = loaded.end - count;
        loaded.bytes = byte_buffer{in.rest()};
        return loaded;
    }
};

/// The size of packed entries, in 256ths of their size in memory.
using packed_share = std::uint16_t;
inline constexpr packed_share unpacked = 256;

using shared_block = std::shared_ptr<const block>;

/// The block in the ordered `blocks` that holds `index`, or null.
[[nodiscard]] inline const shared_block* find_block(std::span<const shared_block> blocks,
                                                    std::uint64_t index) noexcept {
    if (!blocks.empty() && blocks.front()->holds(index)) return blocks.data();
    const auto found = std::partition_point(blocks.begin(), blocks.end(),
                                            [index](const shared_block& one) { return one->end <= index; });
    return found != blocks.end() && (*found)->holds(index) ? &*found : nullptr;
}

/// A place in a block. It stays valid while the block grows, is sealed, or is dropped and loaded again.
struct cursor {
    std::uint64_t block_first = no_index;
    std::uint64_t index = 0;
    std::size_t offset = 0;
    context state;

    DURAQ_ALWAYS_INLINE entry next(const block& source) {
        const std::string_view bytes = source.bytes.view();
        byte_reader in{bytes};
        in.take(offset);
        const entry value = decode_entry(in, state);
        offset = bytes.size() - in.size();
        ++index;
        return value;
    }

    /// Moves to `target`: forwards from the present place if possible, and otherwise from the block's start.
    DURAQ_ALWAYS_INLINE void seek(const block& source, std::uint64_t target) {
        if (block_first != source.first || index > target) *this = {source.first, source.first, 0, source.base};
        if (index < target) skip_to(source, target);
    }

    DURAQ_NOINLINE void skip_to(const block& source, std::uint64_t target) {
        while (index < target) next(source);
    }
};

} // namespace duraq::detail
