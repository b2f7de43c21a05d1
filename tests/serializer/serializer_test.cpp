#include "support/rig.hpp"

#include <duraq/format.hpp>
#include <duraq/open62541/detail/stored_types.hpp>
#include <duraq/serializer/boost.hpp>

#include <boost/serialization/base_object.hpp>
#include <boost/serialization/export.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/shared_ptr.hpp>
#include <boost/serialization/vector.hpp>

#include <bit>
#include <limits>
#include <optional>
#include <variant>

using namespace testing;
using duraq::boost_serializer;
using duraq::errc;

// It has a name, since Boost keeps types in a set, and MinGW's GCC 12 cannot order those of an unnamed namespace.
namespace serialized {

enum class severity : std::uint16_t { low = 100, high = 900 };

template <unsigned Version>
struct alarm_of {
    std::string text;
    int level = -1;

    void serialize(auto& archive, unsigned version) {
        archive & text;
        if (version >= 1) archive & level;
    }
};

template <unsigned Version>
struct report {
    std::vector<alarm_of<Version>> alarms;

    void serialize(auto& archive, unsigned /*version*/) { archive & alarms; }
};

struct device {
    int number = 0;

    virtual ~device() = default;
    void serialize(auto& archive, unsigned /*version*/) { archive & number; }
};

struct pump : device {
    double flow = 0;

    void serialize(auto& archive, unsigned /*version*/) {
        archive& boost::serialization::base_object<device>(*this) & flow;
    }
};

struct plant {
    std::shared_ptr<device> first;
    std::shared_ptr<device> second;
    std::map<std::wstring, long double> tags;
    severity level = severity::low;

    void serialize(auto& archive, unsigned /*version*/) {
        archive & first & second& BOOST_SERIALIZATION_NVP(tags) & level;
    }
};

/// A program that serializes an optional in a way of its own, as it had to with release 0.1.
struct own_way {
    char letter = 0;
};

template <class Archive>
void serialize(Archive& archive, std::optional<own_way>& value, unsigned /*version*/) {
    if (!value) value.emplace();
    archive & value->letter;
}

/// Stands for a std::optional<double> in a program of release 0.1.
enum class former_optional : std::uint8_t { empty };

} // namespace serialized

using namespace serialized;

namespace {

using any_reading = std::variant<std::monostate, bool, double, double, severity, std::string,
                                 std::vector<std::optional<std::string>>, std::optional<std::optional<std::int16_t>>>;

std::vector<any_reading> readings_of_each_kind() {
    using nested = std::optional<std::optional<std::int16_t>>;
    return {{},
            true,
            any_reading{std::in_place_index<2>, -0.0},
            any_reading{std::in_place_index<3>, -0.0},
            severity::high,
            std::string{},
            std::string{"a\0", 2},
            std::vector<std::optional<std::string>>{std::nullopt, "", "text"},
            nested{},
            nested{std::in_place},
            nested{std::int16_t{-7}}};
}

template <class Serializer, class T>
std::string saved(const T& value) {
    std::string bytes;
    Serializer::save(value, bytes);
    return bytes;
}

template <class Serializer, class T>
void check_round_trip(const std::vector<T>& values) {
    rig<Serializer> store{{.on = medium::memory}};
    for (const T& value : values) store->template event_queue<T>(1).push(value);
    store.reopen();
    const auto found = store->template event_queue<T>(1).pop(values.size() + 1);
    REQUIRE(found.size() == values.size());
    // Compared as bytes, since NaN differs from itself and zero equals its negative.
    for (std::size_t index = 0; index < values.size(); ++index) {
        CHECK(saved<duraq::native_serializer>(found[index].value) == saved<duraq::native_serializer, T>(values[index]));
    }
}

} // namespace

BOOST_CLASS_VERSION(alarm_of<1>, 1)
BOOST_CLASS_EXPORT_GUID(pump, "pump") // NOLINT(bugprone-*,misc-*): Boost's macro

template <unsigned Version>
inline constexpr std::string_view duraq::stored_name<alarm_of<Version>> = "alarm";
template <unsigned Version>
inline constexpr std::string_view duraq::stored_name<report<Version>> = "report";

template <>
inline constexpr std::string_view duraq::stored_name<former_optional> = "std::optional<double>";

TEST_SUITE_BEGIN("serializer");

TEST_CASE_TEMPLATE("numbers survive to the bit", Serializer, duraq::native_serializer, duraq::packed_serializer,
                   boost_serializer) {
    using limits = std::numeric_limits<double>;
    std::vector<double> doubles{0.0, -0.0, limits::infinity(), limits::denorm_min(),
                                std::bit_cast<double>(0x7FF4'0000'DEAD'BEEFULL)};
    dice random{1};
    for (unsigned shift = 0; shift < 640; ++shift)
        doubles.push_back(std::bit_cast<double>(random.word() >> (shift / 10)));
    check_round_trip<Serializer>(doubles);
    check_round_trip<Serializer, std::int64_t>({0, -1, 1, INT64_MIN, INT64_MAX, INT64_MIN});
}

TEST_CASE("the default serializer takes enumerations, strings and vectors") {
    check_round_trip<duraq::packed_serializer, severity>({severity::high, severity::low});
    check_round_trip<duraq::packed_serializer, std::vector<std::string>>({{}, {""}, {"", std::string{"a\0", 2}}});
}

TEST_CASE_TEMPLATE("variants and optionals survive a kill", Serializer, duraq::native_serializer,
                   duraq::packed_serializer, boost_serializer) {
    const std::vector<any_reading> values = readings_of_each_kind();
    rig<Serializer> store;
    for (const any_reading& value : values) store->template data_queue<any_reading>(1).push({.value = value});
    store->template event_queue<std::vector<any_reading>>(2).push(values);
    store.kill_and_reopen();
    const auto found = store->template data_queue<any_reading>(1).pop(100);
    CHECK(std::ranges::equal(found, values, {}, &duraq::data_value<any_reading>::value));
    CHECK((store->template event_queue<std::vector<any_reading>>(2).pop(1).at(0).value == values));
}

TEST_CASE("the native bytes of variants and optionals are fixed, and malformed ones are refused") {
    using native = duraq::native_serializer;
    using namespace std::string_view_literals;
    CHECK(saved<native>(std::optional<std::string>{}) == "\0"sv);
    CHECK(saved<native>(std::optional<std::string>{""}) == "\x01");
    CHECK(saved<native>(any_reading{}) == "\0"sv);
    CHECK(saved<native>(any_reading{severity::high}) == "\x04\x84\x03");
    CHECK(saved<native>(std::vector<std::optional<char>>{'x', {}}) == "\x02\x01x\x01\0"sv);
    any_reading value;
    const auto refused = [&](std::string_view bytes, const char* cause) {
        check_error(errc::damaged, {cause}, [&] { native::load(bytes, value); });
    };
    refused("", "past the end");
    refused("\x08", "no such alternative");
    refused("\x80\x80\x80\x80\x10", "no such alternative");
    refused("\0x"sv, "left over");
    refused("\x02short", "past the end");
    refused("\x07\x02", "out of range");
    refused("\x07\0x"sv, "left over");
}

TEST_CASE("Boost: variants and optionals hold classes, and malformed ones are refused") {
    using held = std::variant<int, std::optional<alarm_of<1>>>;
    const std::string bytes = saved<boost_serializer>(held{alarm_of<1>{"stuck", 5}});
    held value;
    boost_serializer::load(bytes, value);
    CHECK(std::get<1>(value).value_or(alarm_of<1>{}).text == "stuck");
    std::variant<int, std::optional<alarm_of<0>>> older;
    CHECK_THROWS_WITH(boost_serializer::load(bytes, older), doctest::Contains{"class version 1"});
    for (std::size_t size = 0; size < bytes.size(); ++size)
        CHECK_THROWS_WITH(boost_serializer::load(bytes.substr(0, size), value), doctest::Contains{"past the end"});

    // After the archive's version come the class's tracking and version, and then the index or the flag.
    const std::string header = bytes.substr(0, 3);
    for (const char index : {'\x01', '\x04'})
        CHECK_THROWS_WITH(boost_serializer::load(header + index, value), doctest::Contains{"no such alternative"});
    std::optional<int> number;
    CHECK_THROWS_WITH(boost_serializer::load(header + '\x02', number), doctest::Contains{"neither empty nor set"});
}

TEST_CASE("Boost: a program's own function for an optional is still the one used") {
    CHECK(saved<boost_serializer>(std::optional{own_way{'x'}}).substr(3) == "x");
}

TEST_CASE("variants and optionals have portable names, and print what they hold") {
    using held = std::variant<std::monostate, std::int64_t, std::vector<std::optional<std::string>>>;
    rig<> store;
    store->data_queue<held>(1).push({.value = std::vector<std::optional<std::string>>{"a", std::nullopt}});
    CHECK(store->queues().at(0).value_type == "variant<monostate,int64,vector<optional<string>>>");
    CHECK(fmt::format("{}", store->data_queue<held>(1).pop(1).at(0)).starts_with(R"(["a", none] )"));
    check_error(errc::type_mismatch, {"type optional<float64>"},
                [&] { (void)store->data_queue<std::optional<double>>(1); });
}

#ifdef __GLIBCXX__
TEST_CASE("a queue opens under the name that release 0.1 gave an optional") {
    rig<duraq::native_serializer> store;
    store->data_queue<former_optional>(1).push({});
    store.reopen();
    store->data_queue<std::optional<double>>(1).push({.value = 1.5});
    const auto found = store->data_queue<std::optional<double>>(1).pop(5);
    CHECK((found.size() == 2 && !found[0].value && found[1].value == 1.5));
}
#endif

TEST_CASE("any times survive") {
    rig<> store{{.on = medium::memory}};
    auto queue = store->data_queue<int>(1);
    std::vector<duraq::data_value<int>> values{{0, 0, INT64_MIN, INT64_MAX}, {0, 0, INT64_MAX, INT64_MIN}};
    dice random{2};
    const auto any_time = [&] { return static_cast<duraq::ticks>(random.word()) >> random.below(64); };
    while (values.size() < 3000) values.push_back({0, 0, any_time(), any_time()});
    queue.push_all(values);
    CHECK((queue.pop(5000) == values));
}

TEST_CASE("native bytes are fixed, and malformed ones are refused") {
    using native = duraq::native_serializer;
    CHECK(saved<native>(std::int32_t{-2}) == "\xfe\xff\xff\xff");
    CHECK(saved<native>(1.0F) == std::string{"\0\0\x80\x3f", 4});
    CHECK(saved<native>(std::vector<std::vector<bool>>{{true, true}, {true}}) == "\x02\x01\x01\x01\x01");
    CHECK(duraq::detail::type_name<std::vector<std::uint16_t>>() == "vector<uint16>");
    std::vector<std::string> texts;
    check_error(errc::damaged, {"past the end"}, [&] { native::load("\xff\xff\xff\xff\x7f", texts); });
    int number = 0;
    check_error(errc::damaged, {"left over"}, [&] { native::load("12345", number); });
}

TEST_CASE("the checksum is CRC-32C, with and without the processor's help") {
    using namespace duraq::detail;
    CHECK(crc32c(0, "123456789") == 0xE3069283);
    dice random{3};
    for (std::string bytes; bytes.size() < 5000;
         bytes.append(1 + (bytes.size() / 40), static_cast<char>(random.word()))) {
        REQUIRE(crc32c(7, bytes) == crc32c_portable(7, bytes));
    }
}

TEST_CASE("Boost: older class versions load, and newer ones are refused") {
    rig<boost_serializer> store;
    store->event_queue<alarm_of<0>>(1).push({"old"});
    store->event_queue<alarm_of<1>>(1).push({"new", 5});
    store->event_queue<report<1>>(2).push({{{"nested", 5}}});
    store.kill_and_reopen();

    check_error(errc::unsupported_format, {"alarm", "newer build"}, [&] { (void)store->event_queue<alarm_of<0>>(1); });
    const auto alarms = store->event_queue<alarm_of<1>>(1).pop(5);
    REQUIRE(alarms.size() == 2);
    CHECK((alarms[0].value.text == "old" && alarms[0].value.level == -1));
    CHECK((alarms[1].value.text == "new" && alarms[1].value.level == 5));

    check_error(errc::serializer_failure, {"queue 2", "class version 1"},
                [&] { store->event_queue<report<0>>(2).pop(); });
    CHECK(store->event_queue<report<1>>(2).pop()->value.alarms.at(0).text == "nested");
}

TEST_CASE("Boost: pointers, exported classes and containers work, and a reused address is saved each time") {
    rig<boost_serializer> store;
    const auto shared_pump = std::make_shared<pump>();
    shared_pump->flow = 2.5;
    store->event_queue<plant>(1).push({shared_pump, shared_pump, {{L"Süd", -1.1L}}, severity::high});
    for (device reused; reused.number < 2; ++reused.number) store->event_queue<device>(2).push(reused);
    store.reopen();

    const plant found = store->event_queue<plant>(1).pop()->value;
    CHECK(found.first == found.second);
    CHECK(dynamic_cast<const pump&>(*found.first).flow == 2.5);
    CHECK(found.tags.at(L"Süd") == -1.1L);
    CHECK(found.level == severity::high);
    CHECK(store->event_queue<device>(2).pop(5).at(1).value.number == 1);
}

TEST_CASE("Boost: a long double keeps every bit, and one that this machine cannot hold is refused") {
    using limits = std::numeric_limits<long double>;
    for (const long double value : {-1.1L, limits::max(), limits::lowest(), limits::min(), limits::denorm_min(),
                                    1 + limits::epsilon(), -limits::infinity()}) {
        long double found = 0;
        boost_serializer::load(saved<boost_serializer>(value), found);
        CHECK(found == value);
    }
    long double found = 0;
    const auto load = [&](const std::string& text) { boost_serializer::load(saved<boost_serializer>(text), found); };
    check_error(errc::damaged, {"too large"}, [&] { load("0x1p+99999"); });
    check_error(errc::damaged, {"not a number"}, [&] { load("0x1.8pq"); });
}

TEST_CASE("Boost: leftover bytes, impossible lengths and newer archives are refused") {
    std::vector<int> numbers;
    const std::string bytes = saved<boost_serializer>(std::vector<int>{1});
    CHECK_THROWS_WITH(boost_serializer::load(bytes + "x", numbers), doctest::Contains{"left over"});
    CHECK_THROWS_WITH(boost_serializer::load(bytes.substr(0, 1) + "\xff\xff\xff\x7f", numbers),
                      doctest::Contains{"longer than"});
    CHECK_THROWS_WITH(boost_serializer::load("\x7f" + bytes.substr(1), numbers), doctest::Contains{"newer Boost"});
    device tracked;
    const std::string header = saved<boost_serializer>(tracked).substr(0, 3);
    CHECK_THROWS_WITH(boost_serializer::load(header + "\xff\xff\xff\xff\x7f", tracked),
                      doctest::Contains{"out of range"});
}

TEST_CASE("the open62541 adapter's queues have names of their own, and do not open as strings") {
    namespace adapter = duraq::open62541::detail;
    rig<> store;
    const auto values = [&] { return store->data_queue<adapter::encoded_value, adapter::binary_serializer>(1); };
    values().push({.value = {"\x01\x01\x01"}});
    store->event_queue<adapter::encoded_event, adapter::binary_serializer>(2).push({"fields"});
    store.reopen();
    const auto listed = store->queues();
    CHECK(listed.at(0).value_type == "open62541.value");
    CHECK(listed.at(1).value_type == "open62541.event");
    CHECK(listed.at(1).serializer == "opcua.binary");
    check_error(duraq::errc::type_mismatch, {"open62541.value"}, [&] { (void)store->data_queue<std::string>(1); });
    CHECK(values().pop(1).at(0).value.bytes == "\x01\x01\x01");
}

TEST_SUITE_END();
