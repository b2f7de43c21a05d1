#pragma once

#include <duraq/core/detail/platform/files.hpp>
#include <duraq/core/detail/platform/network.hpp>
#include <duraq/storage/detail/redis_url.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <hiredis/hiredis.h>

namespace duraq::detail::redis {

/// Words of a command, as they are sent.
class arguments {
public:
    void add(std::string_view word) {
        bytes_.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
        ++count_;
    }

    void clear() noexcept {
        bytes_.clear();
        count_ = 0;
    }

    [[nodiscard]] std::size_t count() const noexcept { return count_; }
    [[nodiscard]] std::string_view bytes() const noexcept { return bytes_; }

    friend bool operator==(const arguments&, const arguments&) = default;

private:
    std::string bytes_;
    std::size_t count_ = 0;
};

class reply {
public:
    explicit reply(void* taken) noexcept : root_{static_cast<redisReply*>(taken)} {}

    [[nodiscard]] bool is_error() const noexcept { return root_->type == REDIS_REPLY_ERROR; }
    [[nodiscard]] bool is_nothing() const noexcept { return root_->type == REDIS_REPLY_NIL; }
    [[nodiscard]] std::string_view text() const noexcept {
        return is_error() ? unwrapped(text_of(*root_)) : text_of(*root_);
    }
    /// An error's first word.
    [[nodiscard]] std::string_view kind() const noexcept {
        return is_error() ? text().substr(0, text().find(' ')) : "";
    }
    [[nodiscard]] long long integer() const noexcept { return root_->integer; }
    [[nodiscard]] std::size_t size() const noexcept { return root_->elements; }

    /// An element of an array, or "" if there is none.
    [[nodiscard]] std::string_view operator[](std::size_t index) const noexcept {
        return index < size() ? text_of(*root_->element[index]) : "";
    }

    /// The value of `name` in a reply that is an array of names and values.
    [[nodiscard]] std::string_view field(std::string_view name) const noexcept {
        std::size_t index = 0;
        while (index < size() && (*this)[index] != name) index += 2;
        return (*this)[index + 1];
    }

private:
    struct release {
        void operator()(redisReply* done) const noexcept { freeReplyObject(done); }
    };

    static std::string_view text_of(const redisReply& part) noexcept {
        return part.str == nullptr ? std::string_view{} : std::string_view{part.str, part.len};
    }

    /// Redis 6 hides the error of a script's command in one of its own: "ERR Error running script (call to f_1a2b):
    /// @user_script:5: @user_script: 5: -READONLY You can't write". The second place and the dash may be missing.
    static std::string_view unwrapped(std::string_view error) noexcept {
        constexpr std::string_view place = "@user_script:";
        const std::size_t last = error.rfind(place);
        if (!error.starts_with("ERR Error running script") || last == std::string_view::npos) return error;
        const std::size_t cause = error.find_first_not_of("0123456789: -", last + place.size());
        return cause == std::string_view::npos ? error : error.substr(cause);
    }

    std::unique_ptr<redisReply, release> root_;
};

/// The connection cannot be used any more, and a command on it may or may not have run.
struct connection_lost : std::runtime_error {
    connection_lost(const std::string& cause, bool silent) : std::runtime_error{cause}, timed_out{silent} {}

    bool timed_out;
};

/// A connection to one server.
class connection {
public:
    connection(const address& to, std::chrono::milliseconds timeout) : peer_{to}, timeout_{timeout} {
        const auto limit = os::socket_timeout(timeout);
        os::occupy_standard_descriptors();
        context_.reset(redisConnectWithTimeout(to.host.c_str(), to.port, limit));
        if (!context_) throw std::bad_alloc{};
        if (context_->err != 0 || redisSetTimeout(context_.get(), limit) != REDIS_OK) lose(0, context_->errstr);
        os::close_on_exec(context_->fd);
    }

    [[nodiscard]] const address& peer() const noexcept { return peer_; }

    /// Sends `words` and then `tail`, as one command.
    reply ask(std::initializer_list<std::string_view> words, const arguments& tail = {}) {
        arguments head;
        for (const std::string_view word : words) head.add(word);
        // Not through hiredis, which would copy a batch twice more, and raise SIGPIPE if the server has gone.
        send(fmt::format("*{}\r\n{}", head.count() + tail.count(), head.bytes()), tail.count() != 0);
        send(tail.bytes(), false);
        void* answer = nullptr;
        if (redisGetReply(context_.get(), &answer) != REDIS_OK || answer == nullptr)
            lose(context_->err == REDIS_ERR_IO ? os::last_socket_error() : 0, context_->errstr);
        return reply{answer};
    }

private:
    struct release {
        void operator()(redisContext* done) const noexcept { redisFree(done); }
    };

    void send(std::string_view bytes, bool more_follows) const {
        if (const int number = os::send_all(context_->fd, bytes, more_follows); number != 0)
            lose(number, std::generic_category().message(number));
    }

    [[noreturn]] void lose(int error_number, std::string_view cause) const {
        if (os::is_timeout(error_number))
            throw connection_lost{fmt::format("{} did not answer in {} ms", peer_.text(), timeout_.count()), true};
        throw connection_lost{fmt::format("{}: {}", peer_.text(), cause), false};
    }

    address peer_;
    std::chrono::milliseconds timeout_;
    std::unique_ptr<redisContext, release> context_;
};

} // namespace duraq::detail::redis
