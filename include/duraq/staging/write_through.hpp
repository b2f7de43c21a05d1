#pragma once

#include <duraq/staging/concept.hpp>

namespace duraq {

/// A restore writes as it goes, so an abort keeps the changes made before it.
struct write_through {
    static void begin(staging_control& /*queue*/) noexcept {}
    static void commit(staging_control& /*queue*/) noexcept {}
    static void abort(staging_control& /*queue*/) noexcept {}
};

} // namespace duraq
