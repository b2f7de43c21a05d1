#pragma once

#include "../support/testing.hpp"

#ifndef _WIN32
#include "../support/child.hpp"
#endif

#include <string>

namespace testing {

/// What a second process does: `part` in `directory`. It returns the exit code. platform_test.cpp defines it.
inline int play(const std::string& part, const std::string& directory);

#ifdef _WIN32

/// Without fork(), the second process is this program again, with one test case.
TEST_CASE("second process" * doctest::skip()) {
    const auto variable = [](const wchar_t* name) { return duraq::detail::os::to_utf8(_wgetenv(name)); };
    try {
        std::_Exit(play(variable(L"DURAQ_PART"), variable(L"DURAQ_PLACE")));
    } catch (const duraq::error& failure) {
        std::_Exit(static_cast<int>(failure.code()));
    }
}

/// It exits with what play() returns, or with a duraq::error's code.
class second_process {
public:
    static constexpr int killed = 77;

    second_process(const std::string& part, const std::string& directory) {
        SetEnvironmentVariableW(L"DURAQ_PART", duraq::detail::os::to_utf16(part).c_str());
        SetEnvironmentVariableW(L"DURAQ_PLACE", duraq::detail::os::to_utf16(directory).c_str());
        std::array<wchar_t, 1024> program{};
        GetModuleFileNameW(nullptr, program.data(), program.size());
        std::wstring line = L"tests --no-skip --minimal \"--test-case=second process\"";
        STARTUPINFOW startup{};
        startup.cb = sizeof startup;
        REQUIRE(CreateProcessW(program.data(), line.data(), nullptr, nullptr, FALSE, 0, nullptr, nullptr, &startup,
                               &process_) != 0);
        CloseHandle(process_.hThread);
    }
    second_process(const second_process&) = delete;
    second_process& operator=(const second_process&) = delete;
    ~second_process() {
        kill();
        CloseHandle(process_.hProcess);
    }

    [[nodiscard]] bool running() const { return WaitForSingleObject(process_.hProcess, 0) == WAIT_TIMEOUT; }

    int wait() const {
        WaitForSingleObject(process_.hProcess, INFINITE);
        DWORD code = 0;
        GetExitCodeProcess(process_.hProcess, &code);
        return static_cast<int>(code);
    }

    int kill() const {
        TerminateProcess(process_.hProcess, killed);
        return wait();
    }

private:
    PROCESS_INFORMATION process_{};
};

#else

struct second_process : child {
    static constexpr int killed = -SIGKILL;

    second_process(const std::string& part, const std::string& directory)
        : child{[&] { return play(part, directory); }} {}
};

#endif

} // namespace testing
