#pragma once

#include "settings.hpp"
#include "ua.hpp"

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sys/socket.h>
#include <sys/stat.h>

namespace gateway {

/// Holds what a socket cannot take yet. open62541 would wait for room, so one dead line would stop the whole gateway.
/// A process has one of these, since a connection manager has no place for a context.
class outbox {
public:
    explicit outbox(UA_EventLoop& loop) {
        for (UA_EventSource* source = loop.eventSources; source != nullptr; source = source->next) {
            auto* manager = reinterpret_cast<UA_ConnectionManager*>(source);
            if (source->eventSourceType == UA_EVENTSOURCETYPE_CONNECTIONMANAGER && text_of(manager->protocol) == "tcp")
                network_ = manager;
        }
        if (network_ == nullptr) throw std::runtime_error{"open62541 has no TCP"};
        instance_ = this;
        stock_ = *network_;
        network_->sendWithConnection = [](UA_ConnectionManager*, std::uintptr_t socket, const UA_KeyValueMap*,
                                          UA_ByteString* bytes) noexcept { return instance_->send(socket, *bytes); };
        network_->closeConnection = [](UA_ConnectionManager*, std::uintptr_t socket) noexcept {
            return instance_->close(socket);
        };
    }
    outbox(const outbox&) = delete;
    outbox& operator=(const outbox&) = delete;

    ~outbox() {
        network_->sendWithConnection = stock_.sendWithConnection;
        network_->closeConnection = stock_.closeConnection;
    }

    [[nodiscard]] bool empty() const noexcept { return waiting_.empty(); }

    void flush() {
        for (auto next = waiting_.begin(); next != waiting_.end();) {
            auto& [socket, rest] = *next;
            std::string_view unsent = std::string_view{rest.bytes}.substr(rest.sent);
            // After a failure, open62541 finds the socket closed by itself.
            const bool is_open = rest.identity == identity_of(socket) && write(socket, unsent);
            rest.sent = rest.bytes.size() - unsent.size();
            if (rest.sent > unsent.size()) rest.bytes.erase(0, std::exchange(rest.sent, 0));
            next = is_open && !unsent.empty() ? std::next(next) : waiting_.erase(next);
        }
    }

    /// Connections that `action` closes send nothing more. The kernel would go on trying, and a Write could arrive
    /// minutes after its client was told that it failed.
    template <std::invocable Action>
    void discarding(const Action& action) {
        discards_ = true;
        action();
        discards_ = false;
    }

private:
    static constexpr std::size_t max_bytes_a_socket = std::size_t{2} * max_message_bytes;

    struct backlog {
        /// A socket's number is used again after it has closed, but its inode is not.
        ino_t identity = 0;
        std::string bytes;
        std::size_t sent = 0;
    };

    [[nodiscard]] static ino_t identity_of(std::uintptr_t socket) noexcept {
        struct stat facts{};
        return ::fstat(static_cast<int>(socket), &facts) == 0 ? facts.st_ino : 0;
    }

    /// Removes the sent part from `bytes`. Returns false if the connection has failed.
    [[nodiscard]] static bool write(std::uintptr_t socket, std::string_view& bytes) noexcept {
        const ssize_t count = ::send(static_cast<int>(socket), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0) return errno == EAGAIN || errno == EINTR;
        bytes.remove_prefix(static_cast<std::size_t>(count));
        return true;
    }

    UA_StatusCode send(std::uintptr_t socket, UA_ByteString& buffer) {
        std::string_view bytes = text_of(buffer);
        const auto earlier = waiting_.find(socket);
        if (earlier != waiting_.end() && earlier->second.identity != identity_of(socket)) waiting_.erase(earlier);
        bool is_open = waiting_.contains(socket) || write(socket, bytes);
        if (is_open && !bytes.empty()) {
            backlog& rest = waiting_[socket];
            rest.identity = identity_of(socket);
            rest.bytes += bytes;
            is_open = rest.bytes.size() - rest.sent <= max_bytes_a_socket;
        }
        network_->freeNetworkBuffer(network_, socket, &buffer);
        if (is_open) return UA_STATUSCODE_GOOD;
        close(socket);
        return UA_STATUSCODE_BADCONNECTIONCLOSED;
    }

    UA_StatusCode close(std::uintptr_t socket) noexcept {
        waiting_.erase(socket);
        const linger at_once{1, 0};
        if (discards_) ::setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        return stock_.closeConnection(network_, socket);
    }

    static inline outbox* instance_ = nullptr;
    UA_ConnectionManager* network_ = nullptr;
    UA_ConnectionManager stock_{};
    std::map<std::uintptr_t, backlog> waiting_;
    bool discards_ = false;
};

} // namespace gateway
