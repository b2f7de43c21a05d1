#pragma once

#include <duraq/detail/engine/state/store_state.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::detail {

/// The only way from a side file to the storage. The file's pages can change at any time, so the segment is copied
/// first, and the copy is given out only if it matches the journal's checksum in memory.
class segment_copy {
public:
    segment_copy() = default;
    /// `bytes` are the first bytes of the segment.
    explicit segment_copy(std::string bytes) noexcept : bytes_{std::move(bytes)} {}

    /// Copies most of the open segment, and lets go of the store's lock between pieces. No other thread may rotate the
    /// journal meanwhile.
    void read_ahead(store_state& from) {
        constexpr std::size_t piece_bytes = std::size_t{128} << 10U;
        const journal& log = from.log();
        while (log.size() > bytes_.size() + piece_bytes) {
            const std::size_t start = bytes_.size();
            from.unlocked([&, room = log.size() + (2 * piece_bytes), seed = log.segment().seed] {
                add_to_checksum(seed);
                if (start == 0) bytes_.reserve(room);
                bytes_.resize(start + piece_bytes);
            });
            log.bytes().copy(&bytes_[start], piece_bytes, start);
        }
    }

    /// The whole segment, or nothing if it is damaged.
    [[nodiscard]] std::optional<std::string> finish(const journal& log) && {
        DURAQ_ASSERT(bytes_.size() <= log.size());
        if (bytes_.size() < log.size()) bytes_ += log.bytes().substr(bytes_.size());
        add_to_checksum(log.segment().seed);
        if (log.on_disk() && summed_.crc != log.crc()) return std::nullopt;
        return std::move(bytes_);
    }

private:
    void add_to_checksum(std::uint32_t seed) noexcept {
        const std::string_view rest = std::string_view{bytes_}.substr(summed_.size);
        summed_ = {bytes_.size(), crc32c(summed_.size == 0 ? seed : summed_.crc, rest)};
    }

    std::string bytes_;
    segment_prefix summed_;
};

} // namespace duraq::detail
