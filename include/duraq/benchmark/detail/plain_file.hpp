#pragma once

#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/core/detail/platform/files.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::bench {

/// Appends 32 bytes a sample to one file, in large writes, and syncs that at each sync().
class plain_file final : public contender {
public:
    /// With `encoded`, a sample's reading is a place in that list, and those bytes are written in its stead.
    plain_file(const setup& wanted, const std::vector<std::string>* encoded)
        : file_{os::file::created(wanted.directory + "/log")}, encoded_{encoded} {}

    void push(std::span<const sample> samples) override {
        if (encoded_ == nullptr) return append({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()});
        for (const sample& one : samples) {
            const std::string& bytes = (*encoded_)[static_cast<std::size_t>(one.value)];
            append_numbers(one.queue, one.status, one.source_time, one.server_time,
                           static_cast<std::uint32_t>(bytes.size()));
            append(bytes);
        }
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) {
            append_numbers(one.queue, static_cast<std::uint32_t>(one.bytes->size()));
            append(*one.bytes);
        }
    }

    void sync() override {
        flush();
        file_.sync_data();
    }

    void close() override {}

private:
    void append_numbers(const auto&... numbers) {
        (append({reinterpret_cast<const char*>(&numbers), sizeof numbers}), ...);
    }

    void append(std::string_view bytes) {
        // A larger buffer would not fit the processor's cache.
        constexpr std::size_t most_buffered = std::size_t{512} << 10U;
        if (buffer_.append(bytes).size() > most_buffered) flush();
    }

    void flush() {
        file_.write_at(end_, buffer_);
        end_ += buffer_.size();
        buffer_.clear();
    }

    os::file file_;
    const std::vector<std::string>* encoded_;
    std::size_t end_ = 0;
    std::string buffer_;
};

[[nodiscard]] inline entrant plain_file_entrant(const std::vector<std::string>* encoded = nullptr) {
    return {"file", role::limit, true,
            [encoded](const setup& wanted) { return std::make_unique<plain_file>(wanted, encoded); }};
}

} // namespace duraq::detail::bench
