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
/// A queue turns what a serializer throws into errc::serializer_failure.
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

/// Converts to T alone, so that a pack() for another type is not taken for one of T.
template <class T>
struct exactly {
    template <std::same_as<T> Same>
    operator const Same&() const;
};

/// pack() and unpack() may be for other types than T. Then a single function of either name must have the right shape.
template <class S, class T>
concept half_packs =
    requires(S& s) { s.pack(exactly<T>{}); } || requires(S& s, const T& value) { s.template pack<T>(value); } ||
    requires(S& s, T& loaded) { s.unpack(std::uint64_t{}, loaded); } ||
    (requires { &S::pack; } && !requires { []<class Value>(std::uint64_t (*)(Value)) {}(&S::pack); }) ||
    (requires { &S::unpack; } && !requires { []<class Value>(void (*)(std::uint64_t, Value&)) {}(&S::unpack); });

/// Whatever uses a serializer asks this, so it also rejects near misses of the optional members.
template <class T, serializer_for<T> S>
[[nodiscard]] std::uint32_t revision_of() {
    if constexpr (!packs<S, T>) {
        static_assert(!half_packs<S, T>, "duraq: a serializer's pack and unpack must be static std::uint64_t "
                                         "pack(const T&) and static void unpack(std::uint64_t, T&)");
    }
    if constexpr (requires {
                      { S::template revision<T>() } -> std::convertible_to<std::uint32_t>;
                  }) {
        return S::template revision<T>();
    } else {
        static_assert(!(
                          requires { &S::revision; } || requires { &S::template revision<T>; }),
                      "duraq: a serializer's revision must be template <class T> static std::uint32_t revision()");
        return 0;
    }
}

} // namespace detail
} // namespace duraq
