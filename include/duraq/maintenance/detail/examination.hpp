#pragma once

#include <duraq/core/detail/platform/process.hpp>
#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>

#include <concepts>
#include <cstdint>
#include <functional>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

using finding_sink = std::function<void(std::string_view finding)>;

/// Where work on a suspect store reports its findings and its progress.
struct examiner {
    finding_sink found;
    progress_sink progress;
    /// A directory for the copies of the side files.
    std::string scratch;
};

/// Runs `work` in a child process, since a mapped page that the disk cannot read crashes its reader. Returns its
/// findings. Damage that stops it is a finding too; any other failure is thrown here.
template <std::invocable<const examiner&> Work>
[[nodiscard]] std::vector<std::string> examine(const Work& work, const progress_sink& progress) {
    const os::temporary_directory scratch;
    const auto in_child = [&](const os::message_sink& send) {
        const auto tell = [&](std::uint64_t done, std::uint64_t total) {
            std::string message = "p";
            put_varint(message, done);
            put_varint(message, total);
            send(message);
        };
        try {
            work(examiner{[&](std::string_view finding) { send("f" + printable(finding)); }, tell, scratch.path()});
        } catch (const error& failure) {
            send((failure.code() == errc::damaged ? "f" : std::string{'e', static_cast<char>(failure.code())}) +
                 failure.what());
        } catch (const std::bad_alloc&) {
            send(std::string{'e', static_cast<char>(errc::storage_failure)} + "the checking process ran out of memory");
        }
    };
    std::vector<std::string> findings;
    std::optional<error> failure;
    const bool finished = os::run_in_child(in_child, [&](std::string_view message) {
        byte_reader in{message.substr(1)};
        if (message.front() == 'f') return void(findings.emplace_back(in.rest()));
        const std::uint64_t first = in.varint();
        if (message.front() == 'e') return void(failure.emplace(static_cast<errc>(first), std::string{in.rest()}));
        if (progress) progress(first, in.varint());
    });
    if (failure) throw error{*failure};
    if (!finished) findings.emplace_back("reading the data file crashed the checking process: the disk may be failing");
    return findings;
}

} // namespace duraq::detail
