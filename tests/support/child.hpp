#pragma once

#include "testing.hpp"

#include <csignal>
#include <functional>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace testing {

/// A value that a child process and its parent both see.
template <class T>
class shared {
public:
    shared() : value_{new(mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) T{}} {}
    shared(const shared&) = delete;
    shared& operator=(const shared&) = delete;
    ~shared() { munmap(value_, sizeof(T)); }

    T& operator*() const { return *value_; }
    T* operator->() const { return value_; }

private:
    T* value_;
};

/// A forked process. It exits with what `body` returns, with a duraq::error's code, or else with 99.
class child {
public:
    explicit child(const std::function<int()>& body) : id_{fork()} {
        REQUIRE(id_ >= 0);
        if (id_ != 0) return;
        // A crash here is for the parent to judge, not for doctest to report.
        for (const int fault : {SIGSEGV, SIGBUS, SIGABRT}) std::ignore = std::signal(fault, SIG_DFL);
        try {
            _exit(body());
        } catch (const duraq::error& failure) {
            _exit(static_cast<int>(failure.code()));
        } catch (const std::exception& failure) {
            fmt::print(stderr, "child: {}\n", failure.what());
            _exit(99);
        } catch (...) {
            _exit(99);
        }
    }
    child(const child&) = delete;
    child& operator=(const child&) = delete;
    ~child() { kill(); }

    [[nodiscard]] bool running() {
        if (id_ > 0 && waitpid(id_, &status_, WNOHANG) == id_) id_ = 0;
        return id_ > 0;
    }

    /// The exit code, or the negated signal.
    int wait() {
        if (id_ > 0) waitpid(std::exchange(id_, 0), &status_, 0);
        return WIFEXITED(status_) ? WEXITSTATUS(status_) : -WTERMSIG(status_);
    }

    /// Waits until it has raised SIGSTOP.
    void await_pause() {
        waitpid(id_, &status_, WUNTRACED);
        if (!WIFSTOPPED(status_)) id_ = 0;
        REQUIRE(id_ != 0);
    }

    void resume() const { ::kill(id_, SIGCONT); }

    int kill() {
        if (id_ > 0) ::kill(id_, SIGKILL);
        return wait();
    }

private:
    pid_t id_;
    int status_ = 0;
};

} // namespace testing
