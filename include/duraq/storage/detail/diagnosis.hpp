#pragma once

#include <duraq/core/detail/never.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/memory.hpp>

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace duraq::detail {

/// Stops the compilation with the first thing that S lacks. The deduced return type makes that happen at once.
template <class S>
auto diagnose_storage(std::string_view key = {}, const scan_visitor& each = {},
                      std::span<const storage_write> writes = {}) {
    if constexpr (!requires { std::bool_constant<S::durable>::value; }) {
        static_assert(never<S>, "duraq: a storage policy needs static constexpr bool durable");
    } else if constexpr (!requires(S& s) {
                             { s.name() } -> std::convertible_to<std::string>;
                         }) {
        static_assert(never<S>, "duraq: a storage policy needs std::string name()");
    } else if constexpr (!requires(S& s) {
                             { s.get(key) } -> std::same_as<std::optional<std::string>>;
                         }) {
        static_assert(never<S>, "duraq: a storage policy needs std::optional<std::string> get(std::string_view key)");
    } else if constexpr (!requires(S& s) { s.scan(key, key, each); }) {
        static_assert(never<S>, "duraq: a storage policy needs void scan(std::string_view from, std::string_view to, "
                                "const duraq::scan_visitor& each)");
    } else if constexpr (!requires(S& s) { s.apply(writes); }) {
        static_assert(never<S>, "duraq: a storage policy needs void apply(std::span<const duraq::storage_write>)");
    } else {
        static_assert(never<S>, "duraq: a storage policy needs a move constructor");
    }
}

/// storage_policy, or else one error that says what is missing.
template <class S>
concept must_be_storage = storage_policy<S> || std::is_void_v<decltype(diagnose_storage<S>())>;

struct stand_in_storage : memory_storage {
    explicit stand_in_storage(const std::string& /*path*/) {}

    template <class S>
        requires(!std::convertible_to<const S&, std::string>)
    stand_in_storage(const S& /*misfit*/) {}
};

/// S if it is a storage policy. Otherwise a stand-in, so that the user gets one compiler error and not many.
template <class S>
using usable_storage = std::conditional_t<storage_policy<S>, S, stand_in_storage>;

} // namespace duraq::detail
