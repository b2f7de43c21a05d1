#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/core/detail/text.hpp>

#include <concepts>
#include <system_error>
#include <thread>
#include <utility>

namespace duraq::detail {

/// The new thread blocks signals, so it cannot take a signal that the host waits for, as open62541 does.
template <std::invocable Work>
[[nodiscard]] std::thread start_thread(Work work) {
    const os::signal_block inherited;
    try {
        return std::thread{std::move(work)};
    } catch (const std::system_error& failure) {
        fail(errc::storage_failure, "cannot start a thread: {}; raise the process's limit on threads or address space",
             failure.what());
    }
}

} // namespace duraq::detail
