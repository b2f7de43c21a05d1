#pragma once

#include "../support/child.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace testing {

/// For a child process, whose failed checks doctest would not see.
inline void expect(bool holds, std::string_view what) {
    if (!holds) throw std::logic_error{std::string{what}};
}

/// Runs `test` in a child, so that a signal is a failure like any other.
inline void in_child(const std::function<void()>& test) {
    child user{[&] {
        try {
            return test(), 0;
        } catch (const std::exception& failure) {
            return fmt::print(stderr, "{}\n", failure.what()), 98;
        }
    }};
    CHECK(user.wait() == 0);
}

/// False if `action` fails for lack of space.
inline bool has_room_for(const std::function<void()>& action) {
    try {
        return action(), true;
    } catch (const duraq::error& failure) {
        if (failure.code() != duraq::errc::no_space) throw;
        return false;
    }
}

/// The disk space that a directory's files take.
inline std::uint64_t allocated_in(const std::string& directory) {
    std::uint64_t bytes = 0;
    for (const auto& file : fs::directory_iterator{directory}) {
        if (struct stat found{}; stat(file.path().c_str(), &found) == 0)
            bytes += static_cast<std::uint64_t>(found.st_blocks) * 512;
    }
    return bytes;
}

/// What the manual allows a store with this quota to take, once its changes are committed.
inline std::uint64_t with_allowance(std::uint64_t quota) {
    return quota + (quota / 16) + (1U << 20U);
}

/// From here this process can map only so much more.
inline void limit_address_space(std::uint64_t more_bytes) {
    const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const rlimit limit{(std::stoull(read_file("/proc/self/statm")) * page_bytes) + more_bytes, RLIM_INFINITY};
    expect(setrlimit(RLIMIT_AS, &limit) == 0, "setrlimit");
}

/// A directory on the file system of 6 MiB that `on-file-system` has made.
class small_disk {
public:
    static constexpr std::uint64_t bytes = 6 << 20;

    small_disk() = default;
    small_disk(const small_disk&) = delete;
    small_disk& operator=(const small_disk&) = delete;
    ~small_disk() {
        std::error_code ignored;
        fs::remove_all(store(), ignored);
        free_space();
    }

    [[nodiscard]] std::string store() const { return root_ + "/store"; }

    /// As another program that takes all but `spared` bytes.
    void crowd_out(std::size_t spared = 0) const {
        const int file = open(other_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        static const std::array<char, 1U << 16U> zeros{};
        while (write(file, zeros.data(), zeros.size()) > 0) {}
        while (write(file, zeros.data(), 4096) > 0) {}
        const off_t size = lseek(file, 0, SEEK_END);
        if (spared != 0) std::ignore = ftruncate(file, std::max<off_t>(size - static_cast<off_t>(spared), 0));
        close(file);
    }

    void free_space() const noexcept {
        // Some file systems free a removed file's space only later.
        std::ignore = truncate(other_.c_str(), 0);
        unlink(other_.c_str());
        const int directory = open(root_.c_str(), O_RDONLY | O_CLOEXEC);
        syncfs(directory);
        close(directory);
    }

private:
    static std::string root() {
        const char* path = std::getenv("SMALL_DISK");
        expect(path != nullptr, "run this suite through tests/faults/on-file-system");
        return path;
    }

    std::string root_ = root();
    std::string other_ = root_ + "/other";
};

} // namespace testing
