#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// Files, maps, file locks, and facts about the machine.
#include DURAQ_PLATFORM_HEADER(files.hpp)

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace duraq::detail::os {

/// A whole file, mapped for reading.
class mapped_file {
public:
    explicit mapped_file(const std::string& path) {
        const std::uint64_t size = status_of(path).value_or(path_status{}).size;
        if (size > PTRDIFF_MAX)
            fail(errc::no_space, "cannot map {} bytes of '{}': that takes a 64-bit program", size, path);
        if (size != 0)
            memory_ = mapping{file::for_reading(path), static_cast<std::size_t>(size), mapping::access::read};
    }

    [[nodiscard]] std::string_view bytes() const noexcept { return {memory_.data(), memory_.size()}; }

private:
    mapping memory_;
};

} // namespace duraq::detail::os
