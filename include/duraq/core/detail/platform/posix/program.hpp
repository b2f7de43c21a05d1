#pragma once

#include <csignal>
#include <cstdlib>
#include <tuple>

#include <sys/wait.h>
#include <unistd.h>

namespace duraq::detail::os {

/// LMDB tells readers apart by their process ids, and a server in another container is often process 1 too. So process
/// 1 leaves the work to a child, and exits with the child's status.
inline void avoid_being_process_one() {
    const pid_t child = ::getpid() == 1 ? ::fork() : 0;
    if (child <= 0) return;
    // Process 1 gets only the signals that it handles. When it ends, so does the child.
    for (const int stop : {SIGINT, SIGTERM}) std::ignore = std::signal(stop, [](int) { std::_Exit(EXIT_FAILURE); });
    int outcome = 0;
    std::_Exit(::waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) ? WEXITSTATUS(outcome) : EXIT_FAILURE);
}

/// Makes a crash call `on_fault`, and returns the arguments of main() as UTF-8.
[[nodiscard]] inline char** start_program(char** arguments, void (*on_fault)(int)) {
    avoid_being_process_one();
    // A closed output pipe then gives an error and not a signal, so the program still removes its temporary files.
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    for (const int fault : {SIGBUS, SIGSEGV, SIGABRT, SIGFPE}) std::ignore = std::signal(fault, on_fault);
    return arguments;
}

} // namespace duraq::detail::os
