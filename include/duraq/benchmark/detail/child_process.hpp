#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/core/detail/platform/measuring.hpp>
#include <duraq/core/detail/platform/process.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace duraq::detail::bench {

/// Named measurements. A name may come several times.
using figures = std::vector<std::pair<std::string, double>>;

/// A child's way to answer its parent.
class parent_link {
public:
    explicit parent_link(const os::message_sink& send) noexcept : send_{&send} {}

    void finish(const figures& found) const {
        std::string answer = "+";
        for (const auto& [name, number] : found) {
            put_sized(answer, name);
            put_little(answer, std::bit_cast<std::uint64_t>(number));
        }
        (*send_)(answer);
    }

    void fail(std::string_view cause) const { (*send_)(fmt::format("!{}", cause)); }

    [[noreturn]] void finish_by_kill(const figures& found) const {
        finish(found);
        os::kill_self();
    }

    [[nodiscard]] static figures decode(std::string_view answer) {
        if (answer.empty()) throw std::runtime_error{"its process crashed or was killed"};
        if (answer.starts_with('!')) throw std::runtime_error{std::string{answer.substr(1)}};
        figures found;
        for (byte_reader in{answer.substr(1)}; !in.empty();) {
            const std::string_view name = in.sized();
            found.emplace_back(name, std::bit_cast<double>(in.little<std::uint64_t>()));
        }
        return found;
    }

private:
    const os::message_sink* send_;
};

/// Runs `body` in a process of its own, so that no run inherits another's heap, threads or counters.
/// The caller must have one thread.
template <std::invocable<const parent_link&> Body>
[[nodiscard]] figures in_child_process(const Body& body) {
    const auto work = [&](const os::message_sink& send) {
        os::end_with_parent();
        const parent_link parent{send};
        try {
            parent.finish(body(parent));
        } catch (...) {
            parent.fail(current_failure());
        }
    };
    std::string answer;
    // A child that kills itself has not finished, but it has answered.
    std::ignore = os::run_in_child(work, [&](std::string_view message) { answer = message; });
    return parent_link::decode(answer);
}

} // namespace duraq::detail::bench
