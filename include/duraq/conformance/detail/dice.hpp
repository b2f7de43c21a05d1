#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

namespace duraq::conformance::detail {

/// The same numbers in every run, so that a failure repeats. A linear congruential generator, of which only the upper
/// half is used.
class dice {
public:
    [[nodiscard]] std::size_t below(std::size_t bound) noexcept { return next() % bound; }
    [[nodiscard]] bool one_in(std::size_t bound) noexcept { return below(bound) == 0; }

    [[nodiscard]] std::string bytes(std::size_t count) {
        std::string made(count + sizeof(std::uint32_t), '\0');
        char* const start = made.data();
        for (std::size_t filled = 0; filled < count; filled += sizeof(std::uint32_t)) {
            const std::uint32_t word = next();
            std::memcpy(start + filled, &word, sizeof word);
        }
        made.resize(count);
        return made;
    }

private:
    std::uint32_t next() noexcept {
        state_ = (state_ * 6364136223846793005U) + 1;
        return static_cast<std::uint32_t>(state_ >> 32U);
    }

    std::uint64_t state_ = 4840;
};

} // namespace duraq::conformance::detail
