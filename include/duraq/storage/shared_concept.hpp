#pragma once

#include <duraq/core/detail/text.hpp>
#include <duraq/storage/concept.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>

namespace duraq {

/// The right to write to a shared storage.
struct writer_claim {
    /// Random, and the same for an active and every standby that is promoted after it.
    std::uint64_t store_id = 0;
    /// From 1, and raised by each promotion.
    std::uint64_t epoch = 1;

    friend bool operator==(writer_claim, writer_claim) = default;
};

/// A storage that several machines can reach, and that lets one of them write. Each of these is one atomic step:
///
/// | Expression     | Meaning |
/// |----------------|---------|
/// | s.claim(claim) | Makes `s` the writer. Throws errc::in_use for another store_id, and errc::fenced for an old epoch. |
/// | s.promote()    | Raises the epoch, makes `s` the writer, and returns its claim. |
///
/// A claim at the present epoch is granted, and replaces the writer; the mirror tells a restart from a rival itself.
/// After either, every call throws errc::fenced once there is a later writer, and errc::damaged once the storage has
/// lost a batch that it had confirmed, until `s` claims again. Before, reads need no claim.
template <class S>
concept shared_storage_policy = storage_policy<S> && requires(S& storage, writer_claim claim) {
    storage.claim(claim);
    { storage.promote() } -> std::same_as<writer_claim>;
};

namespace detail {

inline void require_timeout(std::chrono::milliseconds timeout) {
    if (timeout < std::chrono::milliseconds{1} || timeout > std::chrono::hours{1})
        fail(errc::invalid_argument, "timeout is {} ms, but must be from 1 ms to 1 hour", timeout.count());
}

} // namespace detail
} // namespace duraq
