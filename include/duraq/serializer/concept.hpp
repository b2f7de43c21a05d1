#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace duraq {

/// Turns values into bytes and back. All members are static, and any thread may call them at any time.
///
/// | Expression            | Meaning |
/// |-----------------------|---------|
/// | S::name()             | Stored with each queue; opening it under another name is an error. |
/// | S::save(value, bytes) | Appends the value to the empty string `bytes`. May throw. |
/// | S::load(bytes, value) | Fills a new value from exactly those bytes, or throws. It must not call the store. |
///
/// Values load in any order, and must not refer to `bytes` afterwards. conformance::check_serializer() tests all this.
///
/// Optional members:
///
/// | Expression             | Meaning |
/// |------------------------|---------|
/// | S::revision<T>()       | Rises with the encoding. A queue once opened with a higher one is refused. |
/// | S::pack(value)         | In place of save: a 64-bit word, which is stored as a difference from the last. |
/// | S::unpack(word, value) | In place of load. |
template <class S>
concept serializer_policy = requires {
    { S::name() } -> std::convertible_to<std::string>;
};

/// A serializer policy that can store T.
template <class S, class T>
concept serializer_for = serializer_policy<S> && std::default_initializable<T> && std::movable<T> &&
                         requires(const T& value, T& loaded, std::string& out, std::string_view bytes) {
                             S::save(value, out);
                             S::load(bytes, loaded);
                         };

namespace detail {

template <class S, class T>
concept packs = requires(const T& value, T& loaded, std::uint64_t word) {
    { S::pack(value) } -> std::same_as<std::uint64_t>;
    S::unpack(word, loaded);
};

template <class T, serializer_for<T> S>
[[nodiscard]] std::uint32_t revision_of() {
    if constexpr (requires { S::template revision<T>(); }) {
        return S::template revision<T>();
    } else {
        return 0;
    }
}

} // namespace detail
} // namespace duraq
