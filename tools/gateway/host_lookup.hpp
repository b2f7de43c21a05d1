#pragma once

#include <algorithm>
#include <array>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <netdb.h>
#include <sys/socket.h>

namespace gateway {

/// A host's addresses in the form for a URL, IPv4 first. Empty if the host is unknown.
[[nodiscard]] inline std::vector<std::string> addresses_of(const std::string& host) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    if (::getaddrinfo(host.c_str(), nullptr, &wanted, &first) != 0) return {};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found{first, ::freeaddrinfo};
    std::vector<std::string> addresses;
    for (const addrinfo* one = first; one != nullptr; one = one->ai_next) {
        std::array<char, NI_MAXHOST> digits{};
        if (::getnameinfo(one->ai_addr, one->ai_addrlen, digits.data(), NI_MAXHOST, nullptr, 0, NI_NUMERICHOST) != 0)
            continue;
        const std::string address = digits.data();
        addresses.push_back(one->ai_family == AF_INET6 ? '[' + address + ']' : address);
    }
    std::ranges::sort(addresses);
    return addresses;
}

/// Runs in a detached thread, since a name server can be silent for a long time.
[[nodiscard]] inline std::future<std::vector<std::string>> look_up(const std::string& host) {
    std::packaged_task<std::vector<std::string>()> task{[host] { return addresses_of(host); }};
    auto addresses = task.get_future();
    std::thread{std::move(task)}.detach();
    return addresses;
}

} // namespace gateway
