#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/crc32c.hpp>
#include <duraq/storage/concept.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

inline constexpr std::size_t checksum_bytes = 4;

[[nodiscard]] inline std::uint32_t record_checksum(std::string_view key, std::string_view value) noexcept {
    return crc32c(crc32c(0, key), value);
}

[[nodiscard]] inline bool is_intact(std::string_view key, std::string_view stored) noexcept {
    if (stored.size() < checksum_bytes) return false;
    const std::string_view value = stored.substr(0, stored.size() - checksum_bytes);
    return load_little<std::uint32_t>(stored.data() + value.size()) == record_checksum(key, value);
}

/// The steps of one storage batch, in one buffer. Every value gets its checksum here.
class write_batch {
public:
    void reserve(std::size_t bytes) { bytes_.reserve(bytes); }

    /// Frees the memory only if it exceeds `reused_bytes`, since getting fresh pages costs more than filling them.
    void clear(std::size_t reused_bytes = SIZE_MAX) noexcept {
        if (bytes_.capacity() > reused_bytes) std::string{}.swap(bytes_), steps_ = std::vector<step>{};
        bytes_.clear();
        steps_.clear();
    }

    /// `fill` appends the value to the string that it is given.
    template <std::invocable<std::string&> Fill>
    void put(std::string_view key, const Fill& fill) {
        const std::size_t start = bytes_.size();
        bytes_ += key;
        fill(bytes_);
        put_little(bytes_, record_checksum(key, std::string_view{bytes_}.substr(start + key.size())));
        steps_.push_back({storage_write::action::put, key.size(), bytes_.size() - start});
    }

    void put(std::string_view key, std::string_view value) {
        put(key, [value](std::string& out) { out += value; });
    }

    void erase(std::string_view from, std::string_view to) {
        bytes_.append(from).append(to);
        steps_.push_back({storage_write::action::erase, from.size(), from.size() + to.size()});
    }

    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_.size(); }

    [[nodiscard]] std::vector<storage_write> writes() const {
        std::vector<storage_write> result;
        result.reserve(steps_.size());
        byte_reader in{bytes_};
        for (const step& one : steps_) {
            storage_write& write = result.emplace_back(storage_write{.what = one.what, .key = in.take(one.key_bytes)});
            (one.what == storage_write::action::put ? write.value : write.end_key) =
                in.take(one.total_bytes - one.key_bytes);
        }
        return result;
    }

private:
    struct step {
        storage_write::action what;
        std::size_t key_bytes;
        std::size_t total_bytes;
    };

    std::string bytes_;
    std::vector<step> steps_;
};

} // namespace duraq::detail
