#pragma once

#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/packed.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/staging/staged.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/lmdb.hpp>

#include <concepts>

namespace duraq {

/// The one argument of basic_store.
template <storage_policy Storage = lmdb_storage, serializer_policy Serializer = packed_serializer,
          staging_policy Staging = staged>
struct policies {
    using storage = Storage;
    using serializer = Serializer;
    using staging = Staging;
};

namespace detail {

template <class Policies>
concept policy_bundle = storage_policy<typename Policies::storage> &&
                        serializer_policy<typename Policies::serializer> && staging_policy<typename Policies::staging>;

} // namespace detail
} // namespace duraq
