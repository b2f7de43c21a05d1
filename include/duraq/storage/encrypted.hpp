#pragma once

#include <duraq/storage/detail/cipher.hpp>
#include <duraq/storage/detail/optional_members.hpp>
#include <duraq/storage/shared_concept.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq {

inline constexpr std::size_t encryption_key_bytes = detail::cipher::key_bytes;

/// Encrypts and authenticates each value of another storage, together with its key. Link duraq::sodium.
/// Another key throws errc::access_denied, and an altered record errc::damaged. Other errors and the thread rule are
/// those of the inner storage.
///
/// It has no directory(), since side files would hold plain values. So a kill loses what was not yet committed.
template <storage_policy Inner>
class encrypted_storage {
    static_assert(
        !requires(Inner& inner) { mirror_status{inner.status()}; },
        "duraq: encrypt the local or the shared storage of a mirror, not the mirror itself.");
    static_assert(detail::check_optional_members<Inner>());

public:
    static constexpr bool durable = Inner::durable;
    static constexpr bool concurrent_reads = detail::reads_concurrently<Inner>;

    /// `key` is 32 random bytes, not a password. The caller may wipe it afterwards.
    /// Throws errc::invalid_argument for another length.
    encrypted_storage(Inner inner, std::span<const std::byte> key)
        : inner_{std::move(inner)}, cipher_{key, inner_.name()} {}

    [[nodiscard]] std::string name() { return inner_.name(); }

    [[nodiscard]] std::size_t ideal_value_bytes()
        requires detail::has_ideal_value_bytes<Inner>
    {
        return std::max<std::size_t>(inner_.ideal_value_bytes(), 128 + detail::cipher::overhead_bytes) -
               detail::cipher::overhead_bytes;
    }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) {
        auto sealed = inner_.get(key);
        if (!sealed) return sealed;
        std::string value;
        cipher_.open(key, *sealed, value);
        return value;
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) {
        std::string value;
        inner_.scan(from, to, [&](std::string_view key, std::string_view sealed) {
            cipher_.open(key, sealed, value);
            return each(key, value);
        });
    }

    void apply(std::span<const storage_write> writes) {
        std::vector<storage_write> sealed{writes.begin(), writes.end()};
        [[maybe_unused]] const std::string values = cipher_.seal(sealed);
        inner_.apply(sealed);
    }

    storage_space reserve(std::uint64_t bytes)
        requires detail::has_reserve<Inner>
    {
        return inner_.reserve(bytes);
    }

    [[nodiscard]] std::shared_ptr<storage_confirmations> confirmations() { return detail::confirmations_of(inner_); }

    void claim(writer_claim claim)
        requires shared_storage_policy<Inner>
    {
        inner_.claim(claim);
    }

    writer_claim promote()
        requires shared_storage_policy<Inner>
    {
        return inner_.promote();
    }

private:
    Inner inner_;
    detail::cipher cipher_;
};

} // namespace duraq
