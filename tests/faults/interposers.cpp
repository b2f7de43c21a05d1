// Takes the place of the C library's calls for the whole program, the real LMDB included.

#include "allocation_fault.hpp"
#include "disk_recorder.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <new>
#include <sstream>
#include <string_view>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

using testing::disk_recorder;

namespace {

int outcome_of(int failure) {
    if (failure == 0) return 0;
    errno = failure;
    return -1;
}

int recorded_sync(long call, int descriptor) {
    if (disk_recorder::active == nullptr) return static_cast<int>(syscall(call, descriptor));
    return outcome_of(disk_recorder::active->note_sync(descriptor));
}

bool is_in_lmdb(const void* caller) {
    Dl_info owner{};
    return dladdr(caller, &owner) != 0 && std::strstr(owner.dli_fname, "liblmdb") != nullptr;
}

/// Only LMDB's calls may fail: the C++ runtime allocates its exceptions through the same functions.
bool fails_for(const void* caller) {
    if (!testing::allocation_fault::armed || !is_in_lmdb(caller) || !testing::allocation_fault::strikes()) return false;
    ++testing::allocation_fault::strikes_in_lmdb;
    errno = ENOMEM;
    return true;
}

/// ODD_DISK=zfs reserves nothing, and ODD_DISK=silent does not tell its size either.
std::string_view odd_disk() {
    const char* kind = std::getenv("ODD_DISK");
    return kind != nullptr ? kind : "";
}

} // namespace

extern "C" int fallocate(int descriptor, int mode, off_t start, off_t length) {
    if (odd_disk().empty()) return static_cast<int>(syscall(SYS_fallocate, descriptor, mode, start, length));
    if (odd_disk() == "silent" || (mode & ~FALLOC_FL_KEEP_SIZE) != 0) return errno = EOPNOTSUPP, -1;
    struct stat file{};
    return mode == 0 && fstat(descriptor, &file) == 0 && file.st_size < start + length
               ? ftruncate(descriptor, start + length)
               : 0;
}

extern "C" int fstatvfs(int descriptor, struct statvfs* found) noexcept {
    static const auto real = reinterpret_cast<decltype(&fstatvfs)>(dlsym(RTLD_NEXT, "fstatvfs"));
    return odd_disk() == "silent" ? *found = {}, 0 : real(descriptor, found);
}

// FILE_SYSTEM_TYPE is the number by which every file system names itself.
extern "C" int fstatfs(int descriptor, struct statfs* found) noexcept {
    const int outcome = static_cast<int>(syscall(SYS_fstatfs, descriptor, found));
    if (const char* type = std::getenv("FILE_SYSTEM_TYPE")) found->f_type = std::strtol(type, nullptr, 10);
    return outcome;
}

extern "C" long __sysconf(int name) noexcept;

// SYSTEM_PAGE_BYTES is the size of a page of memory, as far as LMDB knows.
extern "C" long sysconf(int name) noexcept {
    const char* bytes = name == _SC_PAGESIZE ? std::getenv("SYSTEM_PAGE_BYTES") : nullptr;
    return bytes != nullptr && is_in_lmdb(__builtin_return_address(0)) ? std::strtol(bytes, nullptr, 10)
                                                                       : __sysconf(name);
}

// glibc's allocator under its other names.
extern "C" void* __libc_malloc(size_t bytes) noexcept;
extern "C" void* __libc_calloc(size_t count, size_t bytes) noexcept;
extern "C" void* __libc_realloc(void* memory, size_t bytes) noexcept;

extern "C" void* malloc(size_t bytes) noexcept {
    return fails_for(__builtin_return_address(0)) ? nullptr : __libc_malloc(bytes);
}

extern "C" void* calloc(size_t count, size_t bytes) noexcept {
    return fails_for(__builtin_return_address(0)) ? nullptr : __libc_calloc(count, bytes);
}

extern "C" void* realloc(void* memory, size_t bytes) noexcept {
    return fails_for(__builtin_return_address(0)) ? nullptr : __libc_realloc(memory, bytes);
}

extern "C" char* strdup(const char* text) noexcept {
    const size_t bytes = std::strlen(text) + 1;
    void* copy = fails_for(__builtin_return_address(0)) ? nullptr : __libc_malloc(bytes);
    return copy == nullptr ? nullptr : static_cast<char*>(std::memcpy(copy, text, bytes));
}

extern "C" int fsync(int descriptor) {
    return recorded_sync(SYS_fsync, descriptor);
}

extern "C" int fdatasync(int descriptor) {
    return recorded_sync(SYS_fdatasync, descriptor);
}

extern "C" int msync(void* address, size_t bytes, int flags) {
    if (disk_recorder::active == nullptr) return static_cast<int>(syscall(SYS_msync, address, bytes, flags));
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
        std::istringstream fields{line};
        std::uintptr_t start = 0;
        std::size_t offset = 0;
        ino_t inode = 0;
        std::string ignored;
        fields >> std::hex >> start >> ignored >> ignored >> offset >> ignored >> std::dec >> inode;
        if (start == reinterpret_cast<std::uintptr_t>(address))
            return outcome_of(disk_recorder::active->note_sync_of_range(inode, offset, offset + bytes));
    }
    return 0;
}

// LMDB writes its meta page through a descriptor that syncs by itself. Other writes show at the next sync.
extern "C" ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
    const bool syncs = disk_recorder::active != nullptr && (fcntl(descriptor, F_GETFL) & O_DSYNC) != 0;
    const auto written = syscall(SYS_pwrite64, descriptor, bytes, count, offset);
    return syncs && outcome_of(disk_recorder::active->note_sync(descriptor)) != 0 ? -1 : written;
}

extern "C" ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off64_t offset) {
    return pwrite(descriptor, bytes, count, offset);
}

// Random bytes and the time of day end up in the files, and a recording must depend on its seed alone.
extern "C" int getentropy(void* bytes, size_t count) {
    if (disk_recorder::active == nullptr) return syscall(SYS_getrandom, bytes, count, 0) < 0 ? -1 : 0;
    std::memset(bytes, 0x5A, count);
    return 0;
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
    if (const auto stopped = disk_recorder::steady_time; stopped && clock == CLOCK_MONOTONIC) {
        *time = {stopped->count() / 1'000'000'000, stopped->count() % 1'000'000'000};
        return 0;
    }
    if (disk_recorder::active == nullptr || clock != CLOCK_REALTIME)
        return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
    *time = {1'700'000'000, 0};
    return 0;
}

void* operator new(std::size_t bytes) {
    void* memory = testing::allocation_fault::strikes() ? nullptr : __libc_malloc(std::max<std::size_t>(bytes, 1));
    if (memory == nullptr) throw std::bad_alloc{};
    return memory;
}

void* operator new[](std::size_t bytes) {
    return operator new(bytes);
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
    std::free(memory);
}

void operator delete[](void* memory) noexcept {
    std::free(memory);
}

void operator delete[](void* memory, std::size_t /*bytes*/) noexcept {
    std::free(memory);
}
