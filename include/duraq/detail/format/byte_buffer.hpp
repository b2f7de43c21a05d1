#pragma once

#include <duraq/detail/format/entry.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace duraq::detail {

/// Bytes with exact capacity and unchecked appends, which std::string and std::vector do not offer.
/// A copy shares the bytes and has no room, so it costs O(1) and the original can go on appending. Appending touches
/// the overrun of a copy, so a copy for another thread must be made from view().
class byte_buffer {
public:
    byte_buffer() = default;
    explicit byte_buffer(std::string_view bytes, std::size_t capacity = 0)
        : size_{static_cast<std::uint32_t>(bytes.size())},
          capacity_{static_cast<std::uint32_t>(std::max(capacity, bytes.size()))} {
        if (capacity_ == 0) return;
        data_ = std::make_shared_for_overwrite<storage>(capacity_ + entry_encoding::overrun_bytes);
        bytes.copy(data_.get(), bytes.size());
    }
    byte_buffer(const byte_buffer& other) noexcept : data_{other.data_}, size_{other.size_}, capacity_{other.size_} {}
    byte_buffer(byte_buffer&& other) noexcept { swap(other); }
    byte_buffer& operator=(const byte_buffer& other) noexcept { return *this = byte_buffer{other}; }
    byte_buffer& operator=(byte_buffer&& other) noexcept {
        byte_buffer{std::move(other)}.swap(*this);
        return *this;
    }
    ~byte_buffer() = default;

    [[nodiscard]] std::string_view view() const noexcept { return {data_.get(), size_}; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
    [[nodiscard]] std::size_t room() const noexcept { return capacity_ - size_; }

    /// Where the next bytes go.
    [[nodiscard]] char* end() noexcept { return data_.get() + size_; }

    void extend(std::size_t count) noexcept {
        DURAQ_ASSERT(count <= room());
        size_ += static_cast<std::uint32_t>(count);
    }

    /// Undoes extend(). No copy may share these bytes. That holds because a copy made inside a change ends with the
    /// change, and no restore begins inside a change.
    void take_back(std::size_t count) noexcept {
        DURAQ_ASSERT(count <= size_);
        size_ -= static_cast<std::uint32_t>(count);
    }

    /// Gives this buffer its own bytes. Call it before truncate().
    void unshare() {
        if (data_.use_count() > 1) *this = byte_buffer{view(), capacity_};
    }

    void truncate(std::size_t count) noexcept {
        DURAQ_ASSERT(count <= size_ && data_.use_count() <= 1);
        size_ = static_cast<std::uint32_t>(count);
    }

    void remove_prefix(std::size_t count) {
        unshare();
        truncate(size_ - count);
        if (size_ != 0) std::memmove(data_.get(), data_.get() + count, size_);
    }

private:
    using storage = char[]; // NOLINT(*-avoid-c-arrays): its size is known only at run time

    void swap(byte_buffer& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    std::shared_ptr<storage> data_;
    std::uint32_t size_ = 0;
    std::uint32_t capacity_ = 0;
};

} // namespace duraq::detail
