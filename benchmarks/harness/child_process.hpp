#pragma once

#include <array>
#include <cerrno>
#include <concepts>
#include <csignal>
#include <cstdio>
#include <exception>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>

namespace bench {

/// Named measurements. A name may come several times.
using figures = std::vector<std::pair<std::string, double>>;

/// A child's way to answer its parent. Each call ends the child.
class parent_link {
public:
    explicit parent_link(int descriptor) noexcept : descriptor_{descriptor} {}

    [[noreturn]] void finish(const figures& found) const { ::_exit(send(encode(found)) ? 0 : 1); }
    [[noreturn]] void fail(std::string_view cause) const { ::_exit(send(fmt::format("!{}", cause)) ? 0 : 1); }

    /// As a crash would: no destructor runs, and threads stop wherever they are.
    [[noreturn]] void finish_by_kill(const figures& found) const {
        if (send(encode(found))) std::ignore = std::raise(SIGKILL);
        ::_exit(1);
    }

    [[nodiscard]] static figures decode(const std::string& answer) {
        if (answer.starts_with('!')) throw std::runtime_error{answer.substr(1)};
        if (!answer.ends_with(last_line)) throw std::runtime_error{"its process crashed or was killed"};
        figures found;
        std::istringstream in{answer};
        for (std::string name, number; in >> name >> number;) found.emplace_back(name, std::stod(number));
        return found;
    }

private:
    static constexpr std::string_view last_line = "done\n";

    static std::string encode(const figures& found) {
        std::string text;
        for (const auto& [name, number] : found) text += fmt::format("{} {}\n", name, number);
        return text.append(last_line);
    }

    [[nodiscard]] bool send(std::string_view text) const noexcept {
        return ::write(descriptor_, text.data(), text.size()) == static_cast<ssize_t>(text.size());
    }

    int descriptor_;
};

/// Runs `body` in a process of its own, so that no run inherits another's heap, threads or counters.
/// The caller must have one thread.
template <std::invocable<const parent_link&> Body>
[[nodiscard]] figures in_child_process(const Body& body) {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) throw std::system_error{errno, std::generic_category(), "cannot create a pipe"};
    const pid_t child = ::fork();
    if (child < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
    if (child == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        const parent_link parent{ends[1]};
        try {
            parent.finish(body(parent));
        } catch (const std::exception& failure) {
            parent.fail(failure.what());
        }
    }
    ::close(ends[1]);
    std::string answer;
    std::array<char, 4096> piece{};
    for (ssize_t count = 0; (count = ::read(ends[0], piece.data(), piece.size())) > 0;)
        answer.append(piece.data(), static_cast<std::size_t>(count));
    ::close(ends[0]);
    int status = 0;
    ::waitpid(child, &status, 0);
    // A sanitizer reports by the exit status.
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        throw std::runtime_error{fmt::format("its process exited with status {}", WEXITSTATUS(status))};
    return parent_link::decode(answer);
}

} // namespace bench
