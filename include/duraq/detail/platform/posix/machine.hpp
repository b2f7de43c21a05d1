#pragma once

#include <duraq/detail/platform/files.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

// What the machine says of itself and of this process.
namespace duraq::detail::os {

[[nodiscard]] inline int process_id() noexcept {
    return ::getpid();
}

[[nodiscard]] inline std::uint64_t random_word() {
    std::uint64_t word = 0;
    if (::getentropy(&word, sizeof word) != 0) fail_call(errno, "read", "random bytes");
    return word;
}

/// The start of a file in /proc or /sys. Empty if there is none.
[[nodiscard]] inline std::string kernel_text(const std::string& path) {
    std::array<char, 64> text{};
    occupy_standard_descriptors();
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return {};
    const ssize_t length = ::read(descriptor, text.data(), text.size());
    ::close(descriptor);
    return {text.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

/// Text that changes when the machine restarts. Empty if the system does not say.
[[nodiscard]] inline std::string boot_id() {
    return kernel_text("/proc/sys/kernel/random/boot_id");
}

/// Text that differs for another disk, and changes when this one is taken out and put back, or mounted anew.
[[nodiscard]] inline std::string disk_id(const file& place) {
    const auto device = static_cast<dev_t>(place.identity().first);
    const std::string path = fmt::format("/sys/dev/block/{}:{}/", major(device), minor(device));
    // A partition's sequence number is in its disk's directory.
    std::string id = path + kernel_text(path + "diskseq") + kernel_text(path + "../diskseq");
    std::array<char, PATH_MAX> target{};
    if (::realpath(path.c_str(), target.data()) == nullptr) return id;
    // These file systems get a new directory there at each mount.
    for (const char* type : {"ext4", "xfs", "f2fs"}) {
        struct stat found{};
        if (::stat(fmt::format("/sys/fs/{}{}", type, std::strrchr(target.data(), '/')).c_str(), &found) == 0)
            id += std::to_string(found.st_ino);
    }
    return id;
}

/// While it lives, this thread takes no signal but those for its own faults. Threads that it starts stay that way.
class signal_block {
public:
    signal_block() noexcept {
        sigset_t blocked{};
        sigfillset(&blocked);
        for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
        ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
    }
    signal_block(const signal_block&) = delete;
    signal_block& operator=(const signal_block&) = delete;
    ~signal_block() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

/// About how many more bytes this process can map.
[[nodiscard]] inline std::uint64_t free_address_space() {
    constexpr std::uint64_t usual = sizeof(void*) >= 8 ? std::uint64_t{1} << 46U : std::uint64_t{3} << 30U;
    rlimit limit{};
    const std::uint64_t total =
        ::getrlimit(RLIMIT_AS, &limit) == 0 ? std::min<std::uint64_t>(limit.rlim_cur, usual) : usual;
    if (total >> 46U != 0) return total;
    const std::uint64_t pages = std::strtoull(kernel_text("/proc/self/statm").c_str(), nullptr, 10);
    const std::uint64_t used = pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    // An emulator reports its own size.
    return used > SIZE_MAX ? total : total - std::min(total, used);
}

[[nodiscard]] inline bool has_crc32c_instructions() noexcept {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_supports("sse4.2");
#elif defined(__aarch64__)
    return (::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
    return false;
#endif
}

} // namespace duraq::detail::os
