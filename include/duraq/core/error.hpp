#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace duraq {

/// The cause of a duraq::error.
enum class errc : std::uint8_t {
    invalid_argument = 1, ///< An option or argument makes no sense.
    invalid_state,        ///< The call is not allowed now, as on an erased queue.
    bad_path,             ///< The path is not a directory that can be written.
    in_use,               ///< The store or queue is already open, or the place holds another store.
    not_a_store,          ///< The storage holds someone else's data.
    unsupported_format,   ///< Written by a newer release, or an incompatible build.
    type_mismatch,        ///< A queue was opened as another kind, type or serializer.
    too_large,            ///< A stated limit was exceeded.
    not_supported,        ///< The storage policy or the file system cannot do this.
    closed,               ///< The store has been closed.
    busy,                 ///< The disk is behind, and the store is set to refuse.
    no_space,             ///< The disk or the quota is full.
    not_synced,           ///< The change was made, but its sync failed, or the mirror has not confirmed it.
    damaged,              ///< Stored data is missing or fails its checks.
    storage_failure,      ///< The storage policy or the operating system failed.
    serializer_failure,   ///< A value could not be saved or loaded.
    access_denied,        ///< A password or an encryption key is wrong or missing.
    fenced,               ///< Another server has taken over the shared storage.
};

[[nodiscard]] constexpr std::string_view to_string(errc code) noexcept {
    switch (code) {
    case errc::invalid_argument: return "invalid_argument";
    case errc::invalid_state: return "invalid_state";
    case errc::bad_path: return "bad_path";
    case errc::in_use: return "in_use";
    case errc::not_a_store: return "not_a_store";
    case errc::unsupported_format: return "unsupported_format";
    case errc::type_mismatch: return "type_mismatch";
    case errc::too_large: return "too_large";
    case errc::not_supported: return "not_supported";
    case errc::closed: return "closed";
    case errc::busy: return "busy";
    case errc::no_space: return "no_space";
    case errc::not_synced: return "not_synced";
    case errc::damaged: return "damaged";
    case errc::storage_failure: return "storage_failure";
    case errc::serializer_failure: return "serializer_failure";
    case errc::access_denied: return "access_denied";
    case errc::fenced: return "fenced";
    }
    return "unknown";
}

/// Every failure but std::bad_alloc. The text names the store, the cause and the remedy. A policy may throw one too.
class error : public std::runtime_error {
public:
    error(errc code, const std::string& text) : std::runtime_error{text}, code_{code} {}

    [[nodiscard]] errc code() const noexcept { return code_; }

private:
    errc code_;
};

} // namespace duraq
