#pragma once

#include <duraq/core/detail/never.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/staging/staged.hpp>

#include <type_traits>

// One readable error for a wrong staging policy, in the way of storage/detail/diagnosis.hpp.
namespace duraq::detail {

template <class S>
auto diagnose_staging() {
    if constexpr (!requires(S& s, staging_control& queue) { s.begin(queue); }) {
        static_assert(never<S>, "duraq: a staging policy needs void begin(duraq::staging_control&)");
    } else if constexpr (!requires(S& s, staging_control& queue) { s.commit(queue); }) {
        static_assert(never<S>, "duraq: a staging policy needs void commit(duraq::staging_control&)");
    } else if constexpr (!requires(S& s, staging_control& queue) { s.abort(queue); }) {
        static_assert(never<S>, "duraq: a staging policy needs void abort(duraq::staging_control&)");
    } else {
        static_assert(never<S>, "duraq: a staging policy needs a default constructor, and must be movable");
    }
}

template <class S>
concept must_be_staging = staging_policy<S> || std::is_void_v<decltype(diagnose_staging<S>())>;

template <class S>
using usable_staging = std::conditional_t<staging_policy<S>, S, staged>;

} // namespace duraq::detail
