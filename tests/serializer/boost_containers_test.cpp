// What the Boost policy saves, it must load.

#include "support/testing.hpp"

#include <duraq/serializer/boost.hpp>

#include <boost/serialization/array.hpp>
#include <boost/serialization/deque.hpp>
#include <boost/serialization/forward_list.hpp>
#include <boost/serialization/list.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/set.hpp>
#include <boost/serialization/unordered_map.hpp>
#include <boost/serialization/unordered_set.hpp>
#include <boost/serialization/vector.hpp>

using namespace testing;

namespace serialized {

struct no_fields {
    void serialize(auto& /*archive*/, unsigned /*version*/) {}
    friend bool operator==(no_fields, no_fields) = default;
};

} // namespace serialized

using serialized::no_fields;

namespace {

/// Mostly small, and now and then beyond what a reader allows without bytes.
std::size_t random_size(dice& luck, int depth) {
    return luck.below(depth == 0 && luck.one_in(10) ? 6000 : 5);
}

template <class T>
struct without_const : std::type_identity<T> {};
template <class Key, class Value>
struct without_const<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {};

template <class T>
T random_value(dice& luck, int depth = 0) {
    T made{};
    if constexpr (std::floating_point<T>) {
        made = std::ldexp(static_cast<T>(luck.word()), static_cast<int>(luck.below(2000)) - 1100);
    } else if constexpr (std::integral<T>) {
        made = static_cast<T>(luck.word() >> luck.below(64));
    } else if constexpr (requires { made.first; }) {
        made = {random_value<typename T::first_type>(luck, depth), random_value<typename T::second_type>(luck, depth)};
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
        for (auto& element : made) element = random_value<typename T::value_type>(luck, depth + 1);
    } else if constexpr (std::ranges::range<T>) {
        using element = typename without_const<typename T::value_type>::type;
        std::vector<element> elements;
        for (std::size_t left = random_size(luck, depth); left > 0; --left)
            elements.push_back(random_value<element>(luck, depth + 1));
        made = T(elements.begin(), elements.end());
        if constexpr (requires { made.bucket_count(); }) made.reserve(luck.one_in(3) ? luck.below(20'000) : 0);
    }
    return made;
}

} // namespace

TEST_SUITE_BEGIN("boost_containers");

TEST_CASE_TEMPLATE("a container comes back as it was saved", T, std::vector<bool>, std::wstring, std::list<wchar_t>,
                   std::deque<long double>, std::forward_list<std::string>, std::array<std::vector<double>, 3>,
                   std::multiset<std::int64_t>, std::map<std::string, std::set<char16_t>>,
                   std::multimap<int, no_fields>, std::unordered_map<int, std::unordered_set<std::string>>,
                   std::unordered_multimap<std::uint8_t, char>, std::vector<std::unordered_multiset<short>>) {
    dice luck{1};
    for (int round = 0; round < 40; ++round) {
        CAPTURE(round);
        const T value = random_value<T>(luck);
        std::string bytes;
        duraq::boost_serializer::save(value, bytes);
        T loaded = random_value<T>(luck, 1);
        duraq::boost_serializer::load(bytes, loaded);
        REQUIRE((loaded == value));
    }
}

TEST_CASE("push refuses a collection of empty elements that pop would refuse") {
    const scratch place;
    duraq::store store{place.root()};
    auto queue = store.event_queue<std::vector<no_fields>, duraq::boost_serializer>(1);
    std::size_t count = 4090;
    for (; duraq::detail::attempt([&] { queue.push(std::vector<no_fields>(count)); }); ++count)
        REQUIRE(queue.pop(1).at(0).value.size() == count);
    CHECK(count > 4096);
    check_error(duraq::errc::serializer_failure, {"elements that take no bytes"},
                [&] { queue.push(std::vector<no_fields>(count)); });
    CHECK(queue.empty());
}

TEST_CASE("bytes of release 0.1 with many buckets or a wchar_t load, and a new wchar_t is the same on every machine") {
    using namespace std::string_view_literals;
    std::string bytes;
    duraq::boost_serializer::save(std::unordered_set<int>{7}, bytes);
    // The count, the buckets, the elements' version, and the element.
    REQUIRE((bytes[bytes.size() - 4] == 1 && bytes.ends_with("\0\x0e"sv)));
    bytes.replace(bytes.size() - 3, 1, "\x88\x27");
    std::unordered_set<int> numbers;
    duraq::boost_serializer::load(bytes, numbers);
    CHECK((numbers == std::unordered_set<int>{7}));

    bytes.clear();
    duraq::boost_serializer::save(L'!', bytes);
    CHECK((bytes.substr(1) == "\xa1\x80\x80\x80\x10"));
    wchar_t letter = 0;
    duraq::boost_serializer::load(bytes.substr(0, 1) + (std::is_signed_v<wchar_t> ? '\x42' : '\x21'), letter);
    CHECK((letter == L'!'));
}

TEST_SUITE_END();
