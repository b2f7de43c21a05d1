#pragma once

#include <csignal>
#include <tuple>

namespace duraq::detail::os {

/// Makes a write to a closed pipe an error, and has a crash call `on_fault`. Returns the arguments of main() as UTF-8.
[[nodiscard]] inline char** start_program(char** arguments, void (*on_fault)(int)) {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    for (const int fault : {SIGBUS, SIGSEGV, SIGABRT, SIGFPE}) std::ignore = std::signal(fault, on_fault);
    return arguments;
}

} // namespace duraq::detail::os
