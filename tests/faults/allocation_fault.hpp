#pragma once

#include <cstdint>

namespace testing {

/// Makes this thread's allocations fail. interposers.cpp has the operator new, and the malloc for LMDB, that ask.
struct allocation_fault {
    /// Allocations are counted only while this is set.
    static inline thread_local bool armed = false;
    /// The allocation that brings this to 0 fails, and if `lasting` so do all after it.
    static inline thread_local std::int64_t countdown = -1;
    static inline thread_local bool lasting = false;
    static inline thread_local bool struck = false;
    /// How many of LMDB's own allocations have been made to fail.
    static inline thread_local std::uint64_t strikes_in_lmdb = 0;

    static bool strikes() noexcept {
        if (!armed || (--countdown != 0 && (!lasting || !struck))) return false;
        return struck = true;
    }
};

} // namespace testing
