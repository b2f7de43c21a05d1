#pragma once

#include <duraq/core/detail/never.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/detail/diagnosis.hpp>
#include <duraq/serializer/packed.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/staging/detail/diagnosis.hpp>
#include <duraq/staging/staged.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/diagnosis.hpp>
#include <duraq/storage/lmdb.hpp>

#include <type_traits>

namespace duraq {

/// The one argument of basic_store: a storage_policy, a serializer_policy and a staging_policy. A type that is none
/// gets an error that says what it lacks.
template <detail::must_be_storage Storage = lmdb_storage, detail::must_be_serializer Serializer = packed_serializer,
          detail::must_be_staging Staging = staged>
struct policies {
    using storage = detail::usable_storage<Storage>;
    using serializer = detail::usable_serializer<Serializer>;
    using staging = detail::usable_staging<Staging>;
};

namespace detail {

template <class T>
auto diagnose_bundle() {
    static_assert(never<T>, "duraq: policies come as one argument, duraq::policies<Storage, Serializer, Staging>");
}

template <class Policies>
concept policy_bundle =
    (storage_policy<typename Policies::storage> && serializer_policy<typename Policies::serializer> &&
     staging_policy<typename Policies::staging>) ||
    std::is_void_v<decltype(diagnose_bundle<Policies>())>;

} // namespace detail
} // namespace duraq
