#pragma once

#include "contender.hpp"

#include <cerrno>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

namespace bench {

/// Appends 32 bytes a sample to one file, in large writes, with one fdatasync() for each sync.
class plain_file final : public contender {
public:
    explicit plain_file(const setup& wanted)
        : descriptor_{::open((wanted.directory + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)} {
        check(descriptor_ >= 0);
    }
    ~plain_file() override { ::close(descriptor_); }

    void push(std::span<const sample> samples) override {
        append({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()});
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) {
            for (const std::uint32_t field : {one.queue, static_cast<std::uint32_t>(one.bytes->size())})
                append({reinterpret_cast<const char*>(&field), sizeof field});
            append(*one.bytes);
        }
    }

    void pop(pop_request /*request*/, std::vector<sample>& /*out*/) override { refuse(); }
    void pop(pop_request /*request*/, const event_visitor& /*each*/) override { refuse(); }

    void sync() override {
        flush();
        check(::fdatasync(descriptor_) == 0);
    }

    void close() override {}

private:
    static void check(bool succeeded) {
        if (!succeeded) throw std::system_error{errno, std::generic_category(), "plain file"};
    }

    [[noreturn]] static void refuse() { throw std::logic_error{"a plain file has no queues to pop"}; }

    void append(std::string_view bytes) {
        // More than this would leave the processor's cache.
        constexpr std::size_t most_buffered = std::size_t{512} << 10U;
        if (buffer_.append(bytes).size() > most_buffered) flush();
    }

    void flush() {
        for (std::string_view rest = buffer_; !rest.empty();) {
            const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
            check(written > 0);
            rest.remove_prefix(static_cast<std::size_t>(written));
        }
        buffer_.clear();
    }

    int descriptor_;
    std::string buffer_;
};

} // namespace bench
