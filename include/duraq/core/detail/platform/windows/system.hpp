#pragma once

#include <duraq/core/detail/text.hpp>

#include <array>
#include <string>
#include <string_view>

#ifndef NOMINMAX
#define NOMINMAX
#endif
// Without this macro, <windows.h> brings in the old sockets, and a host's <winsock2.h> no longer compiles.
#ifdef WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#undef WIN32_LEAN_AND_MEAN
#endif

// Win32's text and errors. All text outside this folder is UTF-8.
namespace duraq::detail::os {

[[nodiscard]] inline std::wstring to_utf16(std::string_view path) {
    if (path.empty()) return {};
    std::wstring wide(path.size(), L'\0');
    const int size = static_cast<int>(path.size());
    const int length = ::MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.data(), size, wide.data(), size);
    if (length == 0) fail(errc::bad_path, "'{}' is not a path: on Windows a path must be UTF-8", path);
    wide.resize(static_cast<std::size_t>(length));
    return wide;
}

[[nodiscard]] inline std::string to_utf8(std::wstring_view wide) {
    std::string text(3 * wide.size(), '\0');
    const int length = ::WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()), text.data(),
                                             static_cast<int>(text.size()), nullptr, nullptr);
    text.resize(static_cast<std::size_t>(length));
    return text;
}

[[nodiscard]] inline std::string describe_error(DWORD number) {
    std::array<wchar_t, 512> text{};
    const DWORD length = ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, number,
                                          0, text.data(), static_cast<DWORD>(text.size()), nullptr);
    const std::wstring_view message{text.data(), length};
    return fmt::format("{} (Windows error {})", to_utf8(message.substr(0, message.find_last_not_of(L". \r\n") + 1)),
                       number);
}

/// `number` comes from GetLastError(), as LMDB's positive results do.
[[noreturn]] inline void fail_call(int number, const char* action, const std::string& path) {
    constexpr int disk_quota_exceeded = 1295; // mingw-w64 10 lacks its name.
    const std::string cause = describe_error(static_cast<DWORD>(number));
    switch (number) {
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case disk_quota_exceeded:
    case ERROR_FILE_TOO_LARGE: fail(errc::no_space, "cannot {} '{}': {}; free some disk space", action, path, cause);
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        fail(errc::in_use, "cannot {} '{}': {}; close the program that has it open", action, path, cause);
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_DIRECTORY:
    case ERROR_FILENAME_EXCED_RANGE:
        fail(errc::bad_path, "cannot {} '{}': {}; check the path, and that this user may write there", action, path,
             cause);
    default: fail(errc::storage_failure, "cannot {} '{}': {}", action, path, cause);
    }
}

[[noreturn]] inline void fail_last_call(const char* action, const std::string& path) {
    fail_call(static_cast<int>(::GetLastError()), action, path);
}

[[nodiscard]] inline bool last_call_found_nothing() noexcept {
    const DWORD number = ::GetLastError();
    return number == ERROR_FILE_NOT_FOUND || number == ERROR_PATH_NOT_FOUND;
}

} // namespace duraq::detail::os
