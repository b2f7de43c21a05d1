#pragma once

#include <duraq/benchmark/detail/child_process.hpp>
#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/core/detail/platform/measuring.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>
#include <utility>

namespace duraq::detail::bench {

class stopwatch {
public:
    [[nodiscard]] double seconds() const { return std::chrono::duration<double>{clock::now() - start_}.count(); }

private:
    using clock = std::chrono::steady_clock;
    clock::time_point start_ = clock::now();
};

/// Time, processor time, bytes written and the peak of memory, from its construction on.
class meter {
public:
    explicit meter(std::string directory) : directory_{std::move(directory)} {}

    [[nodiscard]] double peak_mib() const noexcept { return peak_mib_; }

    /// Cheap enough to call at every sync.
    double seconds() {
        const double now = watch_.seconds();
        if (now >= next_look_) {
            peak_mib_ = std::max(peak_mib_, os::rss_anon_mib());
            next_look_ = now + 0.01;
        }
        return now;
    }

    /// The close is timed, so work that was left to a background thread counts.
    [[nodiscard]] figures close(contender& target, std::uint64_t values) {
        seconds();
        target.close();
        const double elapsed = watch_.seconds();
        const double processor_seconds = static_cast<double>(std::clock() - processor_before_) / CLOCKS_PER_SEC;
        const auto count = static_cast<double>(values);
        return {{"values_per_second", count / elapsed},
                {"values", count},
                {"written_bytes_per_value", (os::bytes_written() - written_before_) / count},
                {"device_bytes_per_value", (os::bytes_sent_to_device(directory_) - device_before_) / count},
                {"rss_anon_mib", peak_mib_},
                {"processor_ns_per_value", processor_seconds * 1e9 / count}};
    }

private:
    std::string directory_;
    double device_before_ = os::bytes_sent_to_device(directory_);
    double written_before_ = os::bytes_written();
    /// The processor time of all threads.
    std::clock_t processor_before_ = std::clock();
    stopwatch watch_;
    double next_look_ = 0;
    double peak_mib_ = 0;
};

} // namespace duraq::detail::bench
