#pragma once

#include <cerrno>
#include <cstddef>
#include <string>

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/// While a file of this name exists, the disk refuses every sync.
inline std::string& refusal_marker() {
    static std::string path;
    return path;
}

template <class... Arguments>
int sync_unless_refused(long call, Arguments... arguments) {
    if (access(refusal_marker().c_str(), F_OK) != 0) return static_cast<int>(syscall(call, arguments...));
    errno = EIO;
    return -1;
}

// They take the place of the C library's.
// NOLINTBEGIN(misc-definitions-in-headers): a program includes this once
extern "C" int fdatasync(int descriptor) {
    return sync_unless_refused(SYS_fdatasync, descriptor);
}

extern "C" int msync(void* address, size_t bytes, int flags) {
    return sync_unless_refused(SYS_msync, address, bytes, flags);
}

// NOLINTEND(misc-definitions-in-headers)
