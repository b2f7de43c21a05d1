#pragma once

#include <duraq/staging/concept.hpp>

namespace duraq {

/// A restore changes the stored queue only once it is committed.
struct staged {
    static void begin(staging_control& queue) { queue.hold_writes(); }
    static void commit(staging_control& queue) noexcept { queue.release_writes(); }
    static void abort(staging_control& /*queue*/) noexcept {}
};

} // namespace duraq
