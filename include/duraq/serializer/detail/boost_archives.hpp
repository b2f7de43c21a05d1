#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/serializer/native.hpp>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

// Some headers of Boost 1.74 need this header first.
#include <boost/serialization/library_version_type.hpp>

#include <boost/archive/basic_archive.hpp>
#include <boost/archive/detail/common_iarchive.hpp>
#include <boost/archive/detail/common_oarchive.hpp>
#include <boost/archive/detail/register_archive.hpp>
#include <boost/archive/impl/archive_serializer_map.ipp>
#include <boost/serialization/collection_size_type.hpp>
#include <boost/serialization/item_version_type.hpp>
#include <boost/serialization/nvp.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/version.hpp>

// Boost's own binary archives build a locale for each value, which is most of their cost, and depend on the machine.
// These keep Boost's class, version and pointer handling, and supply only the primitives.
namespace duraq::detail {

[[nodiscard]] inline std::uint16_t boost_archive_version() {
    const auto version = boost::archive::BOOST_ARCHIVE_VERSION();
    return version;
}

/// Boost's bookkeeping types that wrap a number, and which number.
template <class T>
struct wrapped_number {};
template <class T>
    requires std::same_as<T, boost::archive::version_type> || std::same_as<T, boost::serialization::item_version_type>
struct wrapped_number<T> : std::type_identity<unsigned> {};
template <class T>
    requires std::same_as<T, boost::serialization::collection_size_type> ||
             std::derived_from<T, boost::archive::object_id_type>
struct wrapped_number<T> : std::type_identity<std::size_t> {};
template <std::derived_from<boost::archive::class_id_type> T>
struct wrapped_number<T> : std::type_identity<int> {};
template <>
struct wrapped_number<boost::archive::tracking_type> : std::type_identity<bool> {};

template <class T>
concept wraps_number = requires { typename wrapped_number<T>::type; };

/// Stored as a varint, so that its width on the writing machine does not matter.
template <class T>
concept wide_integer = std::integral<T> && (sizeof(T) > 1);

/// Damaged bytes must not make a reader allocate much. So a collection may have only this many more elements than
/// bytes.
inline constexpr std::size_t empty_elements_allowed = 4096;

/// This bit marks a stored wchar_t as unsigned. Without the bit, the value has this machine's signedness.
inline constexpr std::uint64_t portable_letter = std::uint64_t{1} << 32U;

/// An unordered container's count of buckets has the type of a count of elements, but is only a hint.
template <class T>
[[nodiscard]] bool is_bucket_count([[maybe_unused]] const T& value) noexcept {
    using named_count = boost::serialization::nvp<boost::serialization::collection_size_type>;
    using named_constant = boost::serialization::nvp<const boost::serialization::collection_size_type>;
    if constexpr (std::same_as<T, named_count> || std::same_as<T, named_constant>)
        return value.name() != nullptr && std::string_view{value.name()} == "bucket_count";
    return false;
}

/// The decimal point that printf and strtold use.
[[nodiscard]] inline char decimal_point() noexcept {
    return *std::localeconv()->decimal_point; // NOLINT(concurrency-mt-unsafe)
}

class boost_writer : public boost::archive::detail::common_oarchive<boost_writer> {
public:
    explicit boost_writer(std::string& out) : common_oarchive{boost::archive::no_header}, out_{&out} {
        put_varint(out, boost_archive_version());
    }

    /// Throws if a reader would refuse what has been written.
    void expect_readable() const {
        if (out_->size() + empty_elements_allowed >= least_end_) return;
        throw std::runtime_error{
            fmt::format("a collection has over {} elements that take no bytes", empty_elements_allowed)};
    }

    template <class T>
    void save_override(const T& value) {
        if constexpr (!wraps_number<T>) at_bucket_count_ = is_bucket_count(value);
        if constexpr (std::same_as<T, boost::archive::class_name_type>) {
            put_sized(*out_, static_cast<const char*>(value));
        } else if constexpr (!std::same_as<T, boost::archive::class_id_optional_type>) {
            common_oarchive::save_override(value);
        }
    }

    template <class T>
    void save(const T& value) {
        if constexpr (std::same_as<T, boost::serialization::collection_size_type>) {
            const std::size_t count = value;
            put_varint(*out_, at_bucket_count_ ? std::min(count, empty_elements_allowed) : count);
            if (!at_bucket_count_) least_end_ = std::max(least_end_, out_->size() + count);
        } else if constexpr (wraps_number<T>) {
            save(static_cast<typename wrapped_number<T>::type>(value));
        } else if constexpr (std::same_as<T, wchar_t>) {
            put_varint(*out_, portable_letter | static_cast<std::uint32_t>(value));
        } else if constexpr (wide_integer<T> && std::is_signed_v<T>) {
            put_varint(*out_, zigzag(static_cast<std::uint64_t>(value)));
        } else if constexpr (wide_integer<T>) {
            put_varint(*out_, value);
        } else if constexpr (std::same_as<T, std::string>) {
            put_sized(*out_, value);
        } else if constexpr (std::same_as<T, std::wstring>) {
            put_varint(*out_, value.size());
            for (const wchar_t letter : value) save(static_cast<std::uint32_t>(letter));
        } else if constexpr (std::same_as<T, long double>) {
            put_sized(*out_, hexadecimal(value));
        } else {
            native_serializer::save(value, *out_);
        }
    }

    void save_binary(const void* address, std::size_t bytes) { out_->append(static_cast<const char*>(address), bytes); }

private:
    /// Uses snprintf, since fmt 12 formats the smallest values wrongly.
    static std::string hexadecimal(long double value) {
        std::array<char, 64> text{};
        std::ignore = std::snprintf(text.data(), text.size(), "%La", value);
        std::ranges::replace(text, decimal_point(), '.');
        return text.data();
    }

    std::string* out_;
    std::size_t least_end_ = 0;
    bool at_bucket_count_ = false;
};

class boost_reader : public boost::archive::detail::common_iarchive<boost_reader> {
public:
    explicit boost_reader(std::string_view bytes) : common_iarchive{boost::archive::no_header}, in_{bytes} {
        const auto version = in_.varint<std::uint16_t>();
        if (version > boost_archive_version()) throw std::runtime_error{"a newer Boost wrote it"};
        set_library_version(boost::serialization::library_version_type{version});
    }

    void expect_end() const { in_.expect_end(); }

    template <class T>
    void load_override(T& value) {
        if constexpr (std::same_as<T, boost::archive::class_name_type>) {
            const std::string_view name = in_.take(in_.varint<std::size_t>(BOOST_SERIALIZATION_MAX_KEY_SIZE - 1));
            value.t[name.copy(value.t, name.size())] = '\0';
        } else if constexpr (!std::same_as<T, boost::archive::class_id_optional_type>) {
            if constexpr (!wraps_number<T>) expect_version_of<T>(), at_bucket_count_ = is_bucket_count(value);
            common_iarchive::load_override(value);
        }
    }

    template <class T>
    void load(T& value) {
        if constexpr (wraps_number<T>) {
            value = T(checked<T>(loaded<typename wrapped_number<T>::type>()));
        } else if constexpr (std::same_as<T, wchar_t>) {
            const std::uint64_t number = in_.varint((2 * portable_letter) - 1);
            value = static_cast<T>(std::is_signed_v<T> && number < portable_letter ? unzigzag(number) : number);
        } else if constexpr (wide_integer<T>) {
            const std::uint64_t number = in_.varint<std::make_unsigned_t<T>>();
            value = static_cast<T>(std::is_signed_v<T> ? unzigzag(number) : number);
        } else if constexpr (std::same_as<T, std::string>) {
            value = in_.sized();
        } else if constexpr (std::same_as<T, std::wstring>) {
            value.resize(in_.varint(in_.size()));
            for (wchar_t& letter : value) letter = static_cast<wchar_t>(loaded<std::uint32_t>());
        } else if constexpr (std::same_as<T, long double>) {
            value = parse_hexadecimal(in_.sized());
        } else {
            native_serializer::load(in_.take(sizeof value), value);
        }
    }

    void load_binary(void* address, std::size_t bytes) { in_.take(bytes).copy(static_cast<char*>(address), bytes); }

private:
    template <class T>
    T loaded() {
        T value{};
        load(value);
        return value;
    }

    // A class's version is the next thing read, if it is read at all. Behind a polymorphic pointer the class is
    // unknown.
    template <class T>
    void expect_version_of() noexcept {
        using target = std::remove_cv_t<std::remove_pointer_t<T>>;
        const bool unknown = std::is_pointer_v<T> && std::is_polymorphic_v<target>;
        newest_version_ =
            unknown ? std::numeric_limits<unsigned>::max() : unsigned{boost::serialization::version<target>::value};
    }

    // Boost itself accepts newer class versions, reserves whatever a count says, and asserts on ids.
    template <class T, class Number>
    [[nodiscard]] Number checked(Number number) const {
        if constexpr (std::same_as<T, boost::archive::version_type>) {
            if (number > newest_version_) {
                throw std::runtime_error{
                    fmt::format("it has class version {}, and this program knows {}", number, newest_version_)};
            }
        } else if constexpr (std::same_as<T, boost::serialization::collection_size_type>) {
            if (at_bucket_count_) return std::min(number, empty_elements_allowed);
            if (number > in_.size() + empty_elements_allowed) malformed("a collection is longer than its bytes");
        } else if constexpr (std::derived_from<T, boost::archive::object_id_type>) {
            if (!std::in_range<std::uint32_t>(number)) malformed("an object's id is out of range");
        } else if constexpr (std::derived_from<T, boost::archive::class_id_type>) {
            if (number < -1 || !std::in_range<std::int16_t>(number)) malformed("a class's id is out of range");
        }
        return number;
    }

    /// For long double, libc++ has no from_chars, and MinGW's drops digits.
    static long double parse_hexadecimal(std::string_view text) {
        std::string digits{text};
        std::ranges::replace(digits, '.', decimal_point());
        char* end = nullptr;
        const long double value = std::strtold(digits.c_str(), &end);
        if (text.empty() || end != digits.data() + digits.size()) malformed("not a number");
        if (std::isinf(value) && !text.ends_with("inf")) malformed("a long double is too large for this machine");
        return value;
    }

    byte_reader in_;
    unsigned newest_version_ = 0;
    bool at_bucket_count_ = false;
};

} // namespace duraq::detail

BOOST_SERIALIZATION_REGISTER_ARCHIVE(duraq::detail::boost_writer)
BOOST_SERIALIZATION_REGISTER_ARCHIVE(duraq::detail::boost_reader)
