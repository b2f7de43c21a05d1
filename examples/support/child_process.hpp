#pragma once

#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace examples {

/// The path of a program in the directory of this one.
inline std::string sibling_program(std::string_view name) {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

/// Starts a program, and ends it with SIGKILL. Its output and its errors are appended to two files.
class child_process {
public:
    child_process(std::vector<std::string> command, const std::string& output_path, const std::string& log_path) {
        std::vector<char*> words;
        words.reserve(command.size() + 1);
        for (std::string& word : command) words.push_back(word.data());
        words.push_back(nullptr);
        pid_ = ::fork();
        if (pid_ < 0) throw std::runtime_error{"could not start a process"};
        if (pid_ == 0) {
            ::prctl(PR_SET_PDEATHSIG, SIGKILL);
            ::dup2(::open(output_path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO);
            ::dup2(::open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
            ::execv(words[0], words.data());
            ::_exit(127);
        }
    }
    child_process(const child_process&) = delete;
    child_process& operator=(const child_process&) = delete;
    ~child_process() {
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
    }

    [[nodiscard]] pid_t pid() const noexcept { return pid_; }

    [[nodiscard]] bool has_ended() const noexcept {
        siginfo_t state{};
        return ::waitid(P_PID, static_cast<id_t>(pid_), &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
    }

    /// Sends SIGTERM and waits. Returns whether the program then exited with 0.
    [[nodiscard]] bool stop() const noexcept {
        ::kill(pid_, SIGTERM);
        siginfo_t state{};
        // The destructor reaps it, so no other process can get its id before.
        return ::waitid(P_PID, static_cast<id_t>(pid_), &state, WEXITED | WNOWAIT) == 0 &&
               state.si_code == CLD_EXITED && state.si_status == 0;
    }

private:
    pid_t pid_ = -1;
};

} // namespace examples
