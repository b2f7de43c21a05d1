#include "expect_broken.hpp"
#include "faulty_storage.hpp"

#include <duraq/conformance.hpp>
#include <duraq/duraq.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <set>
#include <string>

namespace {

using testing::storage_fault;

duraq::conformance::result check_with(storage_fault fault) {
    testing::faulty_storage::places disk;
    return duraq::conformance::check_storage(
        [&](const std::string& place) { return testing::faulty_storage{fault, disk, place}; });
}

struct instant_confirmations final : duraq::storage_confirmations {
    [[nodiscard]] bool delays_sync() const noexcept override { return true; }
    void when_confirmed(std::function<void()> done) override { done(); }
    void await_confirmation() override {}
};

/// As a mirror, it takes no batch before it is asked for its confirmations. A decorator forwards that question or not.
struct confirming_storage : duraq::memory_storage {
    void apply(std::span<const duraq::storage_write> writes) {
        if (!is_asked) throw std::logic_error{"add the member confirmations()"};
        memory_storage::apply(writes);
    }

    [[nodiscard]] std::shared_ptr<duraq::storage_confirmations> confirmations() {
        is_asked = forwarded != nullptr;
        return forwarded;
    }

    std::shared_ptr<duraq::storage_confirmations> forwarded;
    bool is_asked = false;
};

} // namespace

TEST_SUITE_BEGIN("storage_conformance");

TEST_CASE("lmdb_storage conforms, and the check leaves no directory behind") {
    std::set<std::string> places;
    CHECK(duraq::conformance::check_storage([&](const std::string& place) {
        places.insert(place);
        return duraq::lmdb_storage{place};
    }));
    CHECK(places.size() > 1);
    for (const std::string& place : places) CHECK_FALSE(std::filesystem::exists(place));
}

TEST_CASE("memory_storage conforms, and is not reopened since it is not durable") {
    std::set<std::string> places;
    CHECK(duraq::conformance::check_storage([&](const std::string& place) {
        CHECK(places.insert(place).second);
        return duraq::memory_storage{};
    }));
}

TEST_CASE("a batch may fail, if it does so whole") {
    CHECK(check_with(storage_fault::none));
    CHECK(check_with(storage_fault::fails_before_writing));
    CHECK(check_with(storage_fault::fails_after_writing));
}

TEST_CASE("each fault of a storage is reported under its rule") {
    using enum storage_fault;
    using testing::expect_broken;
    expect_broken(check_with(fails_halfway), "whole or not at all");
    expect_broken(check_with(always_fails), "fresh place");
    expect_broken(check_with(ignores_place), "fresh place");
    expect_broken(check_with(has_no_name), "name()");
    expect_broken(check_with(never_overwrites), "value last put");
    expect_broken(check_with(ends_keys_at_zero), "any byte");
    expect_broken(check_with(takes_empty_for_missing), "empty value");
    expect_broken(check_with(cuts_large_values), "large values");
    expect_broken(check_with(orders_signed_bytes), "memcmp");
    expect_broken(check_with(scans_through_end), "a scan includes");
    expect_broken(check_with(scans_one_page), "long scan");
    expect_broken(check_with(ignores_stop), "returns false");
    expect_broken(check_with(swallows_exceptions), "visitor's exception");
    expect_broken(check_with(erases_through_end), "an erase includes");
    expect_broken(check_with(erases_first), "in order");
    expect_broken(check_with(skips_known_batches), "repeated");
    expect_broken(check_with(cuts_large_batches), "batch may be large");
    expect_broken(check_with(keeps_to_one_thread), "any thread");
    expect_broken(check_with(forgets_at_reopening), "keeps its contents");
    expect_broken(check_with(shares_directory), "belongs to one place");
    expect_broken(check_with(never_frees_space), "reserve()");
    expect_broken(check_with(shows_half_batches), "whole or not at all");
    expect_broken(check_with(loses_blocks), "queues keep their values");
    expect_broken(check_with(removes_side_files), "outlive a kill");
}

TEST_CASE("a storage is asked for its confirmations before its first batch") {
    const auto check = [](bool forwards) {
        return duraq::conformance::check_storage([=](const std::string&) {
            return confirming_storage{{}, forwards ? std::make_shared<instant_confirmations>() : nullptr};
        });
    };
    CHECK(check(true));
    CHECK(doctest::toString(check(false)) == doctest::Contains("add the member confirmations()"));
}

TEST_CASE("doctest prints the rule and the evidence") {
    CHECK(doctest::toString(check_with(storage_fault::takes_empty_for_missing)) ==
          "breaks the rule \"an empty value is a value\": get('a') gave nothing in place of ''");
}

TEST_SUITE_END();
