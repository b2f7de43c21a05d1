#pragma once

#include <duraq/core/detail/platform/windows/system.hpp>

#include <csignal>
#include <cstdio>
#include <string>
#include <tuple>
#include <vector>

#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

namespace duraq::detail::os {

/// Keeps the output's line ends as they are, and has a crash call `on_fault`. Returns the arguments of main() as UTF-8.
[[nodiscard]] inline char** start_program(char** arguments, void (*on_fault)(int)) {
    std::ignore = ::_setmode(::_fileno(stdout), _O_BINARY);
    for (const int fault : {SIGSEGV, SIGABRT, SIGFPE}) std::ignore = std::signal(fault, on_fault);

    static std::vector<std::string> words;
    int count = 0;
    wchar_t** const wide = ::CommandLineToArgvW(::GetCommandLineW(), &count);
    if (wide == nullptr) fail_last_call("read", "the command line");
    words.resize(static_cast<std::size_t>(count));
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = to_utf8(wide[index]);
    ::LocalFree(static_cast<void*>(wide));
    for (std::size_t index = 0; index < words.size() && arguments[index] != nullptr; ++index)
        arguments[index] = words[index].data();
    return arguments;
}

} // namespace duraq::detail::os
