#pragma once

#include <duraq/storage/confirmations.hpp>

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace duraq {

/// One step of a batch. The views live until apply() returns.
struct storage_write {
    enum class action : std::uint8_t { put, erase };

    action what = action::put;
    std::string_view key{};
    /// For a put.
    std::string_view value{};
    /// An erase removes every key from `key` up to, but without, this one.
    std::string_view end_key{};
};

/// What reserve() reports.
struct storage_space {
    std::uint64_t used_bytes = 0;
    /// Room that no one else can take.
    std::uint64_t reserved_bytes = 0;
    /// Room beyond that.
    std::uint64_t free_bytes = 0;
};

/// Gets each key and value of a scan, which live until it returns. It returns false to stop, and may throw.
using scan_visitor = std::function<bool(std::string_view key, std::string_view value)>;

/// A map of byte keys, ordered as by memcmp. Keys have 1 to 64 bytes and never start with a zero byte. A store uses
/// none that starts with 0xff, but a policy must keep those too: mirror_storage reserves them for its own records.
///
/// | Expression             | Meaning |
/// |------------------------|---------|
/// | S::durable             | Whether the contents outlive the process. |
/// | s.name()               | Names the storage in errors and logs. It must hold no secret. |
/// | s.get(key)             | The value, or nothing if there is none. A read that fails throws. |
/// | s.scan(from, to, each) | Visits the keys from `from` up to, but without, `to`, in order. |
/// | s.apply(writes)        | Performs the steps in order, all or none, and returns once they are on disk. |
///
/// If apply() throws, either outcome is allowed, and the store repeats the batch. Any thread may call, one at a time.
/// A member may throw anything: a duraq::error keeps its code, std::bad_alloc passes, and the rest become
/// errc::storage_failure. A storage should refuse to be opened twice.
/// conformance::check_storage() tests all this.
///
/// Optional members:
///
/// | Expression            | Meaning |
/// |-----------------------|---------|
/// | S::concurrent_reads   | If true, get(), scan() and reserve() may overlap each other and apply(). |
/// | s.directory()         | An existing local directory for the side files, with which a kill loses nothing. |
/// | s.ideal_value_bytes() | The value size that is stored best, taken as 128 bytes to 1 MiB. The default is 4,096. |
/// | s.reserve(bytes)      | Sets aside up to that much room, and returns the storage_space. A quota needs it. |
/// | s.confirmations()     | Always the same std::shared_ptr<storage_confirmations>, or null. A decorator forwards it. |
///
/// A member with one of these names and another signature is a compile error.
template <class S>
concept storage_policy =
    requires(S& storage, std::string_view key, const scan_visitor& each, std::span<const storage_write> writes) {
        { std::bool_constant<S::durable>::value } -> std::convertible_to<bool>;
        { storage.name() } -> std::convertible_to<std::string>;
        { storage.get(key) } -> std::same_as<std::optional<std::string>>;
        storage.scan(key, key, each);
        storage.apply(writes);
    } && std::move_constructible<S>;

} // namespace duraq
