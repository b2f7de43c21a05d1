#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/platform/files.hpp>

#include <array>
#include <concepts>
#include <csignal>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>

#include <sys/wait.h>
#include <unistd.h>

namespace duraq::detail::os {

using message_sink = std::function<void(std::string_view)>;

/// Passes on each length-prefixed message until the pipe is closed, and says whether the last was empty.
inline bool relay_messages(int pipe_end, const message_sink& receive) {
    std::string pending;
    std::array<char, 4096> piece{};
    bool finished = false;
    for (ssize_t count = 0; (count = ::read(pipe_end, piece.data(), piece.size())) != 0;) {
        if (count < 0 && errno != EINTR) break;
        pending.append(piece.data(), count < 0 ? 0 : static_cast<std::size_t>(count));
        while (pending.size() >= 4 && pending.size() - 4 >= load_little<std::uint32_t>(pending.data())) {
            const std::size_t length = load_little<std::uint32_t>(pending.data());
            finished = length == 0;
            if (!finished) receive(std::string_view{pending}.substr(4, length));
            pending.erase(0, 4 + length);
        }
    }
    return finished;
}

/// Runs `work` in a child process, where a fault harms no one, and passes what it sends to `receive`.
/// False if it crashed or threw.
template <std::invocable<const message_sink&> Work>
[[nodiscard]] bool run_in_child(const Work& work, const message_sink& receive) {
    // The child reports even its outcome by pipe, since a host that reaps every child would take the exit status.
    std::array<int, 2> ends{};
    occupy_standard_descriptors();
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_call(errno, "create", "a pipe");
    const pid_t child = ::fork();
    const int fork_error = errno;
    if (child == 0) {
        ::close(ends[0]);
        for (const int fault : {SIGBUS, SIGSEGV, SIGABRT, SIGFPE})
            std::ignore = std::signal(fault, [](int) { ::_exit(1); });
        attempt([&] {
            const message_sink send = [&](std::string_view message) {
                std::string framed;
                put_little(framed, static_cast<std::uint32_t>(message.size()));
                framed += message;
                if (::write(ends[1], framed.data(), framed.size()) != static_cast<ssize_t>(framed.size())) ::_exit(1);
            };
            work(send);
            send({});
        });
        ::_exit(0);
    }
    ::close(ends[1]);
    const auto reap = [&] {
        ::close(ends[0]);
        while (child > 0 && ::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {}
    };
    try {
        if (child < 0) fail_call(fork_error, "start", "a checking process");
        const bool finished = relay_messages(ends[0], receive);
        reap();
        return finished;
    } catch (...) {
        reap();
        throw;
    }
}

} // namespace duraq::detail::os
