#pragma once

// Checks a policy of your own against what its concept promises and a compiler cannot see. A broken rule is in the
// result, and is not thrown. Any thread may call a check. With doctest:
//
//     TEST_CASE("my storage conforms") {
//         CHECK(duraq::conformance::check_storage([](const std::string& place) { return my_storage{place}; }));
//     }

#include <duraq/conformance/detail/serializer_rules.hpp>
#include <duraq/conformance/detail/staging_rules.hpp>
#include <duraq/conformance/detail/storage_rules.hpp>
#include <duraq/conformance/result.hpp>
#include <duraq/serializer/detail/diagnosis.hpp>
#include <duraq/staging/detail/diagnosis.hpp>
#include <duraq/storage/detail/diagnosis.hpp>

#include <concepts>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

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
    requires duraq::detail::must_be_storage<std::invoke_result_t<Open&, const std::string&>>
[[nodiscard]] result check_storage(Open open) {
    using storage = duraq::detail::usable_storage<std::invoke_result_t<Open&, const std::string&>>;
    return detail::check_storage_rules(
        {[&](const std::string& place) { return detail::any_storage{static_cast<storage>(open(place))}; },
         storage::durable});
}

/// Checks a serializer policy on `samples`, which should differ and include the extremes of T. `same` says whether a
/// value came back as it was. Throws errc::invalid_argument without a sample.
template <duraq::detail::must_be_serializer Serializer, class T,
          std::predicate<const T&, const T&> Same = std::equal_to<T>>
[[nodiscard]] result check_serializer(const std::vector<T>& samples, Same same = {}) {
    if (samples.empty()) duraq::detail::fail(errc::invalid_argument, "check_serializer needs at least one sample");
    if constexpr (serializer_for<Serializer, T>) {
        return detail::serializer_rules<T, Serializer>::check(samples, same);
    } else {
        duraq::detail::diagnose_pairing<Serializer, T>();
        return {};
    }
}

/// Checks a staging policy on a queue that records its calls, and then on a real one.
template <duraq::detail::must_be_staging Staging>
[[nodiscard]] result check_staging() {
    return detail::staging_rules<duraq::detail::usable_staging<Staging>>::check();
}

} // namespace duraq::conformance
