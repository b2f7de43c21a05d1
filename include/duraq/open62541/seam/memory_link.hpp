#pragma once

#include <duraq/detail/bytes.hpp>
#include <duraq/open62541/detail/owned.hpp>
#include <duraq/open62541/seam/internals.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace duraq::open62541::detail {

/// Feeds requests to a server's binary protocol without a socket, and discards the responses.
class memory_link {
public:
    explicit memory_link(UA_Server* server)
        : server_{server}, protocol_{getServerComponentByName(server, borrow("binary"))} {
        network_.allocNetworkBuffer = [](UA_ConnectionManager*, uintptr_t, UA_ByteString* buffer, std::size_t size) {
            return UA_ByteString_allocBuffer(buffer, size);
        };
        network_.freeNetworkBuffer = [](UA_ConnectionManager*, uintptr_t, UA_ByteString* buffer) {
            UA_ByteString_clear(buffer);
        };
        network_.sendWithConnection = [](UA_ConnectionManager*, uintptr_t, const UA_KeyValueMap*,
                                         UA_ByteString* buffer) -> UA_StatusCode {
            UA_ByteString_clear(buffer);
            return UA_STATUSCODE_GOOD;
        };
        network_.closeConnection = [](UA_ConnectionManager*, uintptr_t) -> UA_StatusCode { return UA_STATUSCODE_GOOD; };
        notify(listener_, UA_CONNECTIONSTATE_ESTABLISHED);
        channel_ = listener_;
        notify(channel_, UA_CONNECTIONSTATE_ESTABLISHED);
    }

    memory_link(const memory_link&) = delete;
    memory_link& operator=(const memory_link&) = delete;

    ~memory_link() {
        if (channel_ != listener_) notify(channel_, UA_CONNECTIONSTATE_CLOSING);
        notify(listener_, UA_CONNECTIONSTATE_CLOSING);
    }

    void open_channel() {
        if (channel_ == listener_) fail(errc::invalid_state, "open62541 did not accept the self-test's connection");
        constexpr std::uint32_t null_string = 0xFFFF'FFFF;
        deliver("HELF", words({0, 1U << 16U, 1U << 16U, 0, 0, null_string}));
        UA_OpenSecureChannelRequest request{};
        request.securityMode = UA_MESSAGESECURITYMODE_NONE;
        deliver("OPNF", words({0}) + encode(&UA_SECURITY_POLICY_NONE_URI, UA_TYPES[UA_TYPES_STRING]) +
                            words({null_string, null_string}) + numbered(request, UA_TYPES_OPENSECURECHANNELREQUEST));
    }

    /// On the newest session, if there is one.
    template <class Request>
    void send(Request request, std::size_t type_index) {
        if (const auto* newest = LIST_FIRST(&server_->sessions))
            request.requestHeader.authenticationToken = newest->session.header.authenticationToken;
        const UA_ChannelSecurityToken& token = static_cast<UA_SecureChannel*>(channel_)->securityToken;
        const UA_ChannelSecurityToken& issued = static_cast<UA_SecureChannel*>(channel_)->altSecurityToken;
        deliver("MSGF", words({token.channelId, token.tokenId != 0 ? token.tokenId : issued.tokenId}) +
                            numbered(request, type_index));
    }

private:
    [[nodiscard]] static std::string words(std::initializer_list<std::uint32_t> numbers) {
        std::string bytes;
        for (const std::uint32_t number : numbers) duraq::detail::put_little(bytes, number);
        return bytes;
    }

    template <class Request>
    [[nodiscard]] std::string numbered(Request& request, std::size_t type_index) {
        request.requestHeader.timestamp = UA_DateTime_now();
        const UA_DataType& type = UA_TYPES[type_index];
        ++sent_;
        return words({sent_, sent_}) + encode(&type.binaryEncodingId, UA_TYPES[UA_TYPES_NODEID]) +
               encode(&request, type);
    }

    void deliver(std::string_view kind, const std::string& body) {
        notify(channel_, UA_CONNECTIONSTATE_ESTABLISHED,
               std::string{kind} + words({static_cast<std::uint32_t>(body.size() + 8)}) + body);
    }

    void notify(void*& context, UA_ConnectionState state, std::string_view bytes = {}) noexcept {
        serverNetworkCallback(&network_, 1, protocol_, &context, state, &UA_KEYVALUEMAP_NULL, borrow(bytes));
    }

    UA_Server* server_;
    UA_ServerComponent* protocol_;
    UA_ConnectionManager network_{};
    void* listener_ = nullptr;
    void* channel_ = nullptr;
    std::uint32_t sent_ = 0;
};

} // namespace duraq::open62541::detail
