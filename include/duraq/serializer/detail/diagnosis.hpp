#pragma once

#include <duraq/core/detail/never.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/native.hpp>

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

// One readable error for a wrong serializer or pairing, in the way of storage/detail/diagnosis.hpp.
namespace duraq::detail {

template <class S>
auto diagnose_serializer() {
    static_assert(never<S>, "duraq: a serializer policy needs static std::string name()");
}

template <class S>
concept must_be_serializer = serializer_policy<S> || std::is_void_v<decltype(diagnose_serializer<S>())>;

template <class S, class T>
auto diagnose_pairing() {
    if constexpr (!serializer_policy<S>) {
        diagnose_serializer<S>();
    } else if constexpr (!std::default_initializable<T> || !std::movable<T>) {
        static_assert(never<T>, "duraq: a queued type needs a default constructor, and must be movable");
    } else if constexpr (std::derived_from<S, native_serializer>) {
        static_assert(never<S, T>, "duraq: this serializer stores only numbers, enumerations and std::string, and "
                                   "std::vector, std::optional and std::variant of these; for a class with "
                                   "serialize(), use duraq::boost_serializer");
    } else if constexpr (!requires(const T& value, std::string& bytes) { S::save(value, bytes); }) {
        static_assert(never<S, T>, "duraq: to store T, a serializer needs static void save(const T&, std::string&)");
    } else {
        static_assert(never<S, T>, "duraq: to store T, a serializer needs static void load(std::string_view, T&)");
    }
}

struct stand_in_serializer {
    static std::string name() { return {}; }
    static void save(const auto& /*value*/, std::string& /*bytes*/) {}
    static void load(std::string_view /*bytes*/, auto& /*value*/) {}
};

template <class S>
using usable_serializer = std::conditional_t<serializer_policy<S>, S, stand_in_serializer>;

} // namespace duraq::detail
