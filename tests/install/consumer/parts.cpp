#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "round_trip.hpp"

#include <duraq/conformance.hpp>
#include <duraq/serializer/boost.hpp>
#include <duraq/storage/encrypted.hpp>
#include <duraq/storage/redis.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cstdlib>

TEST_CASE("Boost's archives, encrypted, on Redis") {
    const char* url = std::getenv("REDIS_URL");
    REQUIRE(url != nullptr);
    using storage = duraq::encrypted_storage<duraq::redis_storage>;
    const std::array<std::byte, duraq::encryption_key_bytes> key{};
    CHECK(round_trip<duraq::boost_serializer>(
        [&] { return duraq::basic_store<duraq::policies<storage>>{storage{duraq::redis_storage{url}, key}}; }));
}

TEST_CASE("conformance") {
    CHECK(duraq::conformance::check_serializer<duraq::boost_serializer, std::string>({"", "valve stuck"}));
}
