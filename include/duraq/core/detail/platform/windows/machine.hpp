#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include <intrin.h>

// What the machine says of itself and of this process.
namespace duraq::detail::os {

[[nodiscard]] inline int process_id() noexcept {
    return static_cast<int>(::GetCurrentProcessId());
}

[[nodiscard]] inline std::uint64_t random_word() {
    std::random_device random;
    return (std::uint64_t{random()} << 32U) | random();
}

/// Text that changes when the machine restarts. Empty if the system does not say.
[[nodiscard]] inline std::string boot_id() {
    // Each boot makes this key anew. The id has both the key's time and the boot count, since the time repeats on a
    // machine without a clock, and a power cut can lose the count.
    HKEY hardware = nullptr;
    if (::RegOpenKeyExW(HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System", 0, KEY_QUERY_VALUE, &hardware) != 0)
        return {};
    FILETIME made{};
    const LSTATUS failure = ::RegQueryInfoKeyW(hardware, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
                                               nullptr, nullptr, nullptr, &made);
    ::RegCloseKey(hardware);
    if (failure != 0) return {};
    DWORD boots = 0;
    DWORD size = sizeof boots;
    ::RegGetValueW(HKEY_LOCAL_MACHINE,
                   L"SYSTEM\\CurrentControlSet\\Control\\Session Manager\\Memory Management\\PrefetchParameters",
                   L"BootId", RRF_RT_REG_DWORD, nullptr, &boots, &size);
    return fmt::format("{} {} {}", boots, made.dwHighDateTime, made.dwLowDateTime);
}

/// Text that a file keeps when it is renamed, and that no copy has.
[[nodiscard]] inline std::string file_id(const file& which) {
    return fmt::format("{};", which.identity().second);
}

/// For a file that nothing writes to: text that changes when a copy is written over it.
[[nodiscard]] inline std::string overwrite_stamp(const file& which) {
    return std::to_string(which.change_time());
}

/// No time can be set without changing overwrite_stamp().
[[nodiscard]] inline std::optional<std::chrono::nanoseconds> spare_time_stamp(const file& /*which*/) {
    return std::nullopt;
}
inline void set_spare_time_stamp(const file& /*which*/, std::chrono::nanoseconds /*time*/) noexcept {}

/// The id differs for another disk, but stays the same when this disk is taken out and put back.
[[nodiscard]] inline std::array<std::string, 2> mount_ids(const file& place) {
    return {std::to_string(place.identity().first), ""};
}

/// Windows sends no signals to a thread.
struct signal_block {
    signal_block() noexcept {} // Not trivial, so that an instance is no unused variable.
};

/// About how many more bytes this process can map.
[[nodiscard]] inline std::uint64_t free_address_space() {
    if constexpr (sizeof(void*) >= 8) return std::uint64_t{1} << 46U;
    MEMORYSTATUSEX memory{};
    memory.dwLength = sizeof memory;
    if (::GlobalMemoryStatusEx(&memory) == 0) fail_last_call("measure", "the address space");
    return memory.ullAvailVirtual;
}

[[nodiscard]] inline bool has_crc32c_instructions() noexcept {
#if defined(__x86_64__) || defined(_M_X64)
    constexpr int sse42 = 1 << 20;
    std::array<int, 4> registers{};
    __cpuid(registers.data(), 1);
    return (registers[2] & sse42) != 0;
#else
    return false;
#endif
}

} // namespace duraq::detail::os
