#pragma once

#include <duraq/detail/format/keys.hpp>

// Records that several layers above the engine share.
namespace duraq::detail {

namespace keys {

/// A promotion writes this record for the subscription layer.
inline constexpr std::string_view numbers_skipped = "rk";
inline constexpr std::string_view mirror_copy = "\377c";
inline constexpr std::string_view mirror_role = "\377r";

} // namespace keys

inline constexpr std::uint32_t max_numbers_skipped = 1U << 28U;

[[nodiscard]] inline std::uint32_t load_numbers_skipped(std::string_view bytes) {
    byte_reader in{bytes};
    const std::uint32_t count = in.varint(max_numbers_skipped);
    in.expect_end();
    return count;
}

} // namespace duraq::detail
