#pragma once

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <string_view>

#include <sys/socket.h>
#include <sys/time.h>

namespace duraq::detail::os {

/// Returns 0 or the error's number. A peer that has gone is an error, and never SIGPIPE.
[[nodiscard]] inline int send_all(int socket, std::string_view bytes, bool more_follows) noexcept {
    while (!bytes.empty()) {
        const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0));
        if (sent < 0 && errno != EINTR) return errno;
        if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return 0;
}

[[nodiscard]] inline timeval socket_timeout(std::chrono::milliseconds limit) noexcept {
    return {static_cast<time_t>(limit.count() / 1000), static_cast<suseconds_t>(limit.count() % 1000 * 1000)};
}

[[nodiscard]] inline int last_socket_error() noexcept {
    return errno;
}

[[nodiscard]] inline bool is_timeout(int error_number) noexcept {
    return error_number == EAGAIN || error_number == ETIMEDOUT;
}

} // namespace duraq::detail::os
