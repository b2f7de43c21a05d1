#pragma once

// Checks a policy of your own against what its concept promises and a compiler cannot see. With doctest:
//
//     TEST_CASE("my storage conforms") {
//         CHECK(duraq::conformance::check_storage([](const std::string& place) { return my_storage{place}; }));
//     }

#include <duraq/conformance/detail/storage_rules.hpp>
#include <duraq/conformance/result.hpp>

#include <concepts>
#include <string>

namespace duraq::conformance {

/// Checks a storage policy against a model, then runs queues on it.
///
/// `open(place)` returns the storage at `place`, the path of a temporary directory that is unique and starts empty.
/// A storage that keeps its data elsewhere can use the path as a name. A durable one is opened at the same place
/// again, but only after the last object there was destroyed.
///
/// An apply() that throws must have done all or nothing, and is tried up to three times. So faults that `open`
/// arranges beneath the storage test its atomicity.
template <std::invocable<const std::string&> Open>
[[nodiscard]] result check_storage(Open open) {
    return detail::check_storage_rules([&](const std::string& place) { return detail::any_storage{open(place)}; });
}

} // namespace duraq::conformance
