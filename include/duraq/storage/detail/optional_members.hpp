#pragma once

#include <duraq/storage/concept.hpp>

#include <memory>

namespace duraq::detail {

template <class S>
concept has_concurrent_reads =
    std::same_as<decltype(S::concurrent_reads), const bool> && requires { std::bool_constant<S::concurrent_reads>{}; };
template <class S>
concept reads_concurrently = has_concurrent_reads<S> && S::concurrent_reads;
template <class S>
concept has_directory = requires(S& s, std::string text) {
    text = s.directory();
    requires !std::integral<decltype(s.directory())>;
};
template <class S>
concept has_ideal_value_bytes = std::convertible_to<decltype(std::declval<S&>().ideal_value_bytes()), std::size_t>;
template <class S>
concept has_reserve = std::convertible_to<decltype(std::declval<S&>().reserve(std::uint64_t{})), storage_space>;
template <class S>
concept has_confirmations =
    std::convertible_to<decltype(std::declval<S&>().confirmations()), std::shared_ptr<storage_confirmations>>;

/// Rejects an optional member with the wrong signature, which would otherwise be ignored. A member that a constraint
/// has removed has no address, and so passes.
template <class S>
constexpr bool check_optional_members() noexcept {
    static_assert(has_concurrent_reads<S> ||
                      !(
                          requires { &S::concurrent_reads; } || requires { +S::concurrent_reads; }),
                  "duraq: a storage's concurrent_reads must be static constexpr bool");
    static_assert(
        has_directory<S> || !requires { &S::directory; },
        "duraq: a storage's directory must be std::string directory()");
    static_assert(
        has_ideal_value_bytes<S> || !requires { &S::ideal_value_bytes; },
        "duraq: a storage's ideal_value_bytes must be std::size_t ideal_value_bytes()");
    static_assert(
        has_reserve<S> || !requires { &S::reserve; },
        "duraq: a storage's reserve must be duraq::storage_space reserve(std::uint64_t bytes)");
    static_assert(
        has_confirmations<S> || !requires { &S::confirmations; },
        "duraq: a storage's confirmations must be std::shared_ptr<duraq::storage_confirmations> confirmations()");
    return true;
}

template <storage_policy S>
[[nodiscard]] std::shared_ptr<storage_confirmations> confirmations_of([[maybe_unused]] S& storage) {
    if constexpr (has_confirmations<S>) return storage.confirmations();
    return nullptr;
}

} // namespace duraq::detail
