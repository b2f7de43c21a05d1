// Checks a storage policy of one's own, and uses it.

#include "../support/temporary_directory.hpp"
#include "sqlite_storage.hpp"

#include <duraq/conformance.hpp>
#include <duraq/duraq.hpp>

#include <doctest/doctest.h>

#include <string>

TEST_SUITE_BEGIN("policy_examples");

TEST_CASE("sqlite_storage conforms") {
    CHECK(duraq::conformance::check_storage([](const std::string& place) { return examples::sqlite_storage{place}; }));
}

TEST_CASE("a store on SQLite is used as any other") {
    using sqlite_store = duraq::basic_store<duraq::policies<examples::sqlite_storage>>;
    const examples::temporary_directory directory;
    sqlite_store{directory.path()}.data_queue<double>(7).push({.value = 21.5});

    sqlite_store reopened{directory.path()};
    CHECK(reopened.data_queue<double>(7).pop() == duraq::data_value<double>{.value = 21.5});
    CHECK_THROWS_WITH(sqlite_store{directory.path()}, doctest::Contains("locked"));
}

TEST_SUITE_END();
