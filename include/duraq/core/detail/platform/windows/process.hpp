#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <concepts>
#include <exception>
#include <functional>
#include <string_view>

namespace duraq::detail::os {

using message_sink = std::function<void(std::string_view)>;

/// Windows cannot fork, so `work` runs in this process, and an unreadable page ends the process. `receive` gets what
/// `work` sends. False if `work` threw.
template <std::invocable<const message_sink&> Work>
[[nodiscard]] bool run_in_child(const Work& work, const message_sink& receive) {
    // What `receive` throws is for the caller, so `work` must not be able to handle it.
    struct abandoned {};
    std::exception_ptr thrown;
    const message_sink send = [&](std::string_view message) {
        try {
            if (!thrown) return receive(message);
        } catch (...) {
            thrown = std::current_exception();
        }
        throw abandoned{};
    };
    const bool finished = attempt([&] { work(send); });
    if (thrown) std::rethrow_exception(thrown);
    return finished;
}

} // namespace duraq::detail::os
