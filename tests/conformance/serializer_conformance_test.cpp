#include "expect_broken.hpp"

#include <duraq/conformance.hpp>
#include <duraq/duraq.hpp>
#include <duraq/serializer/boost.hpp>

#include <doctest/doctest.h>

#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

namespace {

enum class serializer_fault : std::uint8_t {
    none,
    changes_name,
    changes_revision,
    drops_sign,
    throws_on_zero,
    saves_differences,
    overruns,
    ignores_leftovers,
    packs_half,
    keeps_to_one_thread,
};

struct faulty_serializer {
    using enum serializer_fault;
    static inline serializer_fault fault = none;
    static inline std::thread::id first_thread;
    static inline std::uint32_t calls = 0;
    static inline std::int64_t last_saved = 0;
    static inline std::int64_t last_loaded = 0;

    static std::string name() { return fault == changes_name ? std::to_string(++calls) : "faulty"; }

    template <class T>
    static std::uint32_t revision() {
        return fault == serializer_fault::changes_revision ? ++calls : 1;
    }

    static void save(std::int64_t value, std::string& bytes) {
        if (fault == throws_on_zero && value == 0) throw std::runtime_error{"zero"};
        if (fault == drops_sign && value < 0) value = -value;
        if (fault == saves_differences) value ^= std::exchange(last_saved, value);
        duraq::native_serializer::save(value, bytes);
    }

    static void load(std::string_view bytes, std::int64_t& value) {
        if (fault == overruns) bytes = {bytes.data(), sizeof value};
        if (fault == ignores_leftovers) bytes = bytes.substr(0, sizeof value);
        duraq::native_serializer::load(bytes, value);
        if (fault == saves_differences) value = last_loaded ^= value;
        if (fault == keeps_to_one_thread && std::this_thread::get_id() != first_thread) value = 0;
    }

    static std::uint64_t pack(std::int64_t value) {
        return static_cast<std::uint64_t>(fault == packs_half ? static_cast<std::int32_t>(value) : value);
    }

    static void unpack(std::uint64_t word, std::int64_t& value) { value = static_cast<std::int64_t>(word); }
};

duraq::conformance::result check_with(serializer_fault fault) {
    faulty_serializer::fault = fault;
    faulty_serializer::first_thread = std::this_thread::get_id();
    return duraq::conformance::check_serializer<faulty_serializer, std::int64_t>({1, 0, -7, 5'000'000'000});
}

struct viewing_serializer {
    static std::string name() { return "view"; }
    static void save(std::string_view value, std::string& bytes) { bytes = value; }
    static void load(std::string_view bytes, std::string_view& value) { value = bytes; }
};

struct labelled_number {
    std::string label;
    double number = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive & label & number; }
    bool operator==(const labelled_number&) const = default;
};

} // namespace

TEST_SUITE_BEGIN("serializer_conformance");

TEST_CASE_TEMPLATE("the serializers of built-in types conform", Serializer, duraq::native_serializer,
                   duraq::packed_serializer) {
    using duraq::conformance::check_serializer;
    using limits = std::numeric_limits<double>;
    const auto same_bits = [](double left, double right) {
        return std::bit_cast<std::uint64_t>(left) == std::bit_cast<std::uint64_t>(right);
    };
    CHECK(check_serializer<Serializer, double>({0.0, -0.0, 21.5, limits::lowest(), limits::quiet_NaN()}, same_bits));
    CHECK(check_serializer<Serializer, std::vector<std::string>>(
        {{}, {""}, {"a", std::string(3, '\0')}, {std::string(1000, '\xff')}}));
    using text = std::optional<std::string>;
    CHECK(check_serializer<Serializer, std::variant<std::monostate, int, text>>({{}, -1, text{}, text{""}, text{"a"}}));
}

TEST_CASE("boost_serializer conforms") {
    CHECK(duraq::conformance::check_serializer<duraq::boost_serializer, labelled_number>(
        {{}, {"level", -1.5}, {std::string(1000, '\0'), 1e300}}));
    using held = std::variant<std::monostate, int, std::optional<labelled_number>>;
    CHECK(duraq::conformance::check_serializer<duraq::boost_serializer, held>(
        {{}, -1, std::nullopt, labelled_number{"level", -1.5}}));
}

TEST_CASE("each fault of a serializer is reported under its rule") {
    using enum serializer_fault;
    using testing::expect_broken;
    CHECK(check_with(none));
    expect_broken(check_with(changes_name), "name()");
    expect_broken(check_with(changes_revision), "revision()");
    expect_broken(check_with(drops_sign), "value that was saved");
    expect_broken(check_with(throws_on_zero), "value that was saved");
    expect_broken(check_with(saves_differences), "any order");
    expect_broken(check_with(overruns), "beyond its bytes");
    expect_broken(check_with(ignores_leftovers), "left over");
    expect_broken(check_with(packs_half), "value that was packed");
    expect_broken(check_with(keeps_to_one_thread), "any thread");
    expect_broken(duraq::conformance::check_serializer<viewing_serializer, std::string_view>({"text"}),
                  "refer to its bytes");
}

TEST_CASE("no serializer conforms for want of samples") {
    CHECK_THROWS_AS((void(duraq::conformance::check_serializer<faulty_serializer, std::int64_t>({}))), duraq::error);
}

TEST_SUITE_END();
