// An event class gains a field, and the new release of a server reads what the old one stored.

#include "../support/temporary_directory.hpp"

#include <duraq/duraq.hpp>
#include <duraq/serializer/boost.hpp>

#include <doctest/doctest.h>

#include <string>
#include <string_view>

namespace old_release {

struct alarm {
    std::string text;

    void serialize(auto& archive, unsigned /*version*/) { archive & text; }
};

} // namespace old_release

namespace new_release {

struct alarm {
    std::string text;
    int severity = 500;

    void serialize(auto& archive, unsigned version) {
        archive & text;
        if (version >= 1) archive & severity;
    }

    bool operator==(const alarm&) const = default;
};

} // namespace new_release

BOOST_CLASS_VERSION(new_release::alarm, 1)

// A queue records this name, so the class can be renamed or moved.
template <>
inline constexpr std::string_view duraq::stored_name<old_release::alarm> = "plant.alarm";
template <>
inline constexpr std::string_view duraq::stored_name<new_release::alarm> = "plant.alarm";

TEST_SUITE_BEGIN("policy_examples");

TEST_CASE("the new version of an event reads the old one, and there is no way back") {
    const examples::temporary_directory directory;
    duraq::store{directory.path()}.event_queue<old_release::alarm, duraq::boost_serializer>(1).push({"valve stuck"});
    {
        duraq::store store{directory.path()};
        auto alarms = store.event_queue<new_release::alarm, duraq::boost_serializer>(1);
        alarms.push({"tank empty", 900});
        const auto events = alarms.pop(2);
        CHECK(events.at(0).value == new_release::alarm{"valve stuck", 500});
        CHECK(events.at(1).value == new_release::alarm{"tank empty", 900});
    }
    duraq::store store{directory.path()};
    CHECK_THROWS_WITH((void(store.event_queue<old_release::alarm, duraq::boost_serializer>(1))),
                      doctest::Contains("use a newer build"));
}

TEST_SUITE_END();
