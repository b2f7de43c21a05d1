#pragma once

// Opt-in: link duraq::boost, or -lboost_serialization. Include it before any BOOST_CLASS_EXPORT.

#include <duraq/serializer/detail/boost_alternatives.hpp>
#include <duraq/serializer/detail/boost_archives.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace duraq {

/// Any type with a templated Boost.Serialization `serialize` function, and std::optional and std::variant of these.
/// Older class versions load, and newer ones are refused. Each value is an archive of its own, in a form that is the
/// same on every machine.
struct boost_serializer {
    [[nodiscard]] static std::string name() { return "boost"; }

    /// The class version, then Boost's archive version.
    template <class T>
    [[nodiscard]] static std::uint32_t revision() {
        return (std::uint32_t{boost::serialization::version<T>::value} << 16U) | detail::boost_archive_version();
    }

    template <class T>
    static void save(const T& value, std::string& out) {
        detail::boost_writer archive{out};
        archive << value;
        archive.expect_readable();
    }

    template <class T>
    static void load(std::string_view bytes, T& value) {
        detail::boost_reader archive{bytes};
        archive >> value;
        archive.expect_end();
    }
};

} // namespace duraq
