#pragma once

#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/core/detail/fmt.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail::bench {

struct size_range {
    std::size_t least = 0;
    std::size_t most = 0;
};

[[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t number) noexcept {
    number = (number + 1) * 0x9E37'79B9'7F4A'7C15U;
    return (number ^ (number >> 32U)) * 0xD6E8'FEB8'6659'FD93U;
}

enum class timing : std::uint8_t {
    /// A value every 100 ms. Each of its two times is jittered by up to 1 ms, in steps of 100 ns.
    fine_clock,
    /// A value each second, 0 to 2 whole milliseconds late. The server's time is 0 to 3 ms after that.
    millisecond_clock,
};

/// Says what any place of any queue holds, so that a drain can be checked without a copy of the backlog.
class sample_source {
public:
    using item = sample;

    /// Each queue starts `stride` readings after the one before it.
    explicit sample_source(std::vector<double> readings, std::uint32_t stride = 1)
        : readings_{std::move(readings)}, stride_{stride} {}

    [[nodiscard]] std::size_t reading_count() const noexcept { return readings_.size(); }

    [[nodiscard]] sample_source with(timing wanted) const {
        sample_source changed = *this;
        changed.timing_ = wanted;
        return changed;
    }

    /// One status in 1,024 is uncertain.
    [[nodiscard]] sample at(std::uint32_t queue, std::uint64_t index) const noexcept {
        const std::uint64_t noise = scramble((std::uint64_t{queue} << 40U) | index);
        const auto jitter = [](std::uint64_t bits) { return ((bits & 0xFFFFU) * millisecond) >> 16U; };
        std::uint64_t lateness = jitter(noise >> 48U);
        std::uint64_t delay = jitter(noise >> 32U);
        if (timing_ == timing::millisecond_clock) {
            lateness = ((noise >> 48U) % 3) * millisecond;
            delay = ((noise >> 32U) % 4) * millisecond;
        }
        const auto source_time = static_cast<std::int64_t>(start + (index * period()) + lateness);
        return {queue, ((noise >> 22U) & 1023U) == 0 ? 0x4000'0000U : 0, reading(queue, index), source_time,
                source_time + static_cast<std::int64_t>(delay)};
    }

    /// The reading of the queue's sample that has this time.
    [[nodiscard]] double reading_at(std::uint32_t queue, std::int64_t source_time) const noexcept {
        return reading(queue, (static_cast<std::uint64_t>(source_time) - start) / period());
    }

    /// Compares bit for bit, apart from the status bits in `ignored`.
    void check(const sample& found, std::uint64_t index, std::uint32_t ignored = 0) const {
        const sample wanted = at(found.queue, index);
        if (std::bit_cast<std::uint64_t>(found.value) != std::bit_cast<std::uint64_t>(wanted.value) ||
            (found.status & ~ignored) != wanted.status || found.source_time != wanted.source_time ||
            found.server_time != wanted.server_time) [[unlikely]] {
            throw std::runtime_error{fmt::format("value {} of queue {} came back wrong", index, found.queue)};
        }
    }

private:
    static constexpr std::uint64_t start = 134'000'000'000'000'000;
    static constexpr std::uint64_t millisecond = 10'000;

    [[nodiscard]] std::uint64_t period() const noexcept {
        return (timing_ == timing::fine_clock ? 100 : 1000) * millisecond;
    }

    [[nodiscard]] double reading(std::uint32_t queue, std::uint64_t index) const noexcept {
        return readings_[((queue * stride_) + static_cast<std::uint32_t>(index)) %
                         static_cast<std::uint32_t>(readings_.size())];
    }

    std::vector<double> readings_;
    std::uint32_t stride_;
    timing timing_ = timing::fine_clock;
};

/// The same for events: random bytes, with sizes spread evenly over a range.
class event_source {
public:
    using item = event;

    explicit event_source(size_range sizes) {
        constexpr std::size_t pool_bytes = std::size_t{256} << 10U;
        std::uint64_t counter = 0;
        for (std::size_t total = 0; total < pool_bytes || pool_.size() < 3; total += pool_.back().size()) {
            std::string& bytes =
                pool_.emplace_back(sizes.least + ((scramble(++counter) >> 32U) % (sizes.most - sizes.least + 1)), '\0');
            for (char& byte : bytes) byte = static_cast<char>(scramble(++counter) >> 56U);
        }
    }

    [[nodiscard]] event at(std::uint32_t queue, std::uint64_t index) const noexcept {
        return {queue, &pool_[(scramble((std::uint64_t{queue} << 40U) | index) >> 32U) % pool_.size()]};
    }

    void check(std::uint32_t queue, std::string_view found, std::uint64_t index) const {
        if (found != *at(queue, index).bytes)
            throw std::runtime_error{fmt::format("event {} of queue {} came back wrong", index, queue)};
    }

private:
    std::vector<std::string> pool_;
};

} // namespace duraq::detail::bench
