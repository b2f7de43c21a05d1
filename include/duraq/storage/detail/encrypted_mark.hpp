#pragma once

#include <duraq/core/detail/text.hpp>

#include <string_view>

namespace duraq::detail {

/// Starts every value that encrypted_storage writes.
inline constexpr std::string_view encrypted_magic = "\xE5\x01";

/// Throws if an unreadable value turns out to be encrypted.
inline void require_plain(std::string_view value, std::string_view storage_name) {
    if (value.starts_with(encrypted_magic))
        fail(errc::access_denied, "'{}' is encrypted; a program must open it through encrypted_storage, with its key",
             storage_name);
}

} // namespace duraq::detail
