#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/open62541/detail/owned.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::open62541::detail {

/// A client of a server's binary protocol, without a socket.
class memory_link : UA_ConnectionManager {
public:
    explicit memory_link(UA_Server* server) : UA_ConnectionManager{}, server_{server} {
        allocNetworkBuffer = [](UA_ConnectionManager*, uintptr_t, UA_ByteString* buffer, std::size_t size) {
            return UA_ByteString_allocBuffer(buffer, size);
        };
        freeNetworkBuffer = [](UA_ConnectionManager*, uintptr_t, UA_ByteString* buffer) {
            UA_ByteString_clear(buffer);
        };
        sendWithConnection = [](UA_ConnectionManager* self, uintptr_t, const UA_KeyValueMap*,
                                UA_ByteString* buffer) -> UA_StatusCode {
            UA_ByteString& reply = static_cast<memory_link*>(self)->reply_;
            UA_ByteString_clear(&reply);
            std::swap(reply, *buffer);
            return UA_STATUSCODE_GOOD;
        };
        closeConnection = [](UA_ConnectionManager*, uintptr_t) -> UA_StatusCode { return UA_STATUSCODE_GOOD; };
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
        const UA_String policy = borrow("http://opcfoundation.org/UA/SecurityPolicy#None");
        const std::string header =
            words({0}) + encode(&policy, UA_TYPES[UA_TYPES_STRING]) + words({null_string, null_string});
        UA_OpenSecureChannelRequest request{};
        request.securityMode = UA_MESSAGESECURITYMODE_NONE;
        deliver("OPNF", header + numbered(request, UA_TYPES_OPENSECURECHANNELREQUEST));
        owned<UA_OpenSecureChannelResponse, UA_TYPES_OPENSECURECHANNELRESPONSE> response;
        read_reply(header.size(), &response, UA_TYPES_OPENSECURECHANNELRESPONSE);
        security_header_ = words({response.securityToken.channelId, response.securityToken.tokenId});
    }

    /// Opens an anonymous session, which later requests use.
    void open_session() {
        UA_CreateSessionRequest creation{};
        // Without a URL, a server that has not started lists no endpoint.
        creation.endpointUrl = borrow("opc.tcp://self-test");
        send(creation, UA_TYPES_CREATESESSIONREQUEST);
        UA_CreateSessionResponse_clear(&session_);
        read_reply(security_header_.size(), &session_, UA_TYPES_CREATESESSIONRESPONSE);
        UA_AnonymousIdentityToken token{};
        for (const auto& endpoint : std::span{session_.serverEndpoints, session_.serverEndpointsSize}) {
            for (const auto& policy : std::span{endpoint.userIdentityTokens, endpoint.userIdentityTokensSize}) {
                if (policy.tokenType == UA_USERTOKENTYPE_ANONYMOUS) token.policyId = policy.policyId;
            }
        }
        UA_ActivateSessionRequest activation{};
        UA_ExtensionObject_setValueNoDelete(&activation.userIdentityToken, &token,
                                            &UA_TYPES[UA_TYPES_ANONYMOUSIDENTITYTOKEN]);
        send(activation, UA_TYPES_ACTIVATESESSIONREQUEST);
    }

    [[nodiscard]] const UA_NodeId& session_id() const noexcept { return session_.sessionId; }

    template <class Request>
    void send(Request request, std::size_t type_index) {
        if (type_index != UA_TYPES_CREATESESSIONREQUEST)
            request.requestHeader.authenticationToken = session_.authenticationToken;
        deliver("MSGF", security_header_ + numbered(request, type_index));
    }

private:
    [[nodiscard]] static std::string words(std::initializer_list<std::uint32_t> numbers) {
        std::string bytes;
        for (const std::uint32_t number : numbers) duraq::detail::put_little(bytes, number);
        return bytes;
    }

    [[nodiscard]] static std::string encoded_id(std::size_t type_index) {
        return encode(&UA_TYPES[type_index].binaryEncodingId, UA_TYPES[UA_TYPES_NODEID]);
    }

    template <class Request>
    [[nodiscard]] std::string numbered(Request& request, std::size_t type_index) {
        request.requestHeader.timestamp = UA_DateTime_now();
        ++sent_;
        return words({sent_, sent_}) + encoded_id(type_index) + encode(&request, UA_TYPES[type_index]);
    }

    void read_reply(std::size_t security_header_bytes, void* response, std::size_t type_index) const {
        // The message kind and size precede the security header. A sequence number and the request id follow it.
        const std::size_t start = 8 + security_header_bytes + 8;
        const std::string id = encoded_id(type_index);
        if (reply_.length < start || !view(reply_).substr(start).starts_with(id))
            fail(errc::invalid_state, "open62541 refused a request of the self-test");
        decode(view(reply_).substr(start + id.size()), response, UA_TYPES[type_index]);
    }

    void deliver(std::string_view kind, const std::string& body) {
        notify(channel_, UA_CONNECTIONSTATE_ESTABLISHED,
               std::string{kind} + words({static_cast<std::uint32_t>(body.size() + 8)}) + body);
    }

    void notify(void*& connection, UA_ConnectionState state, std::string_view bytes = {}) noexcept {
        duraq_ua_receive(server_, this, &connection, state, borrow(bytes));
    }

    UA_Server* server_;
    void* listener_ = nullptr;
    void* channel_ = nullptr;
    std::uint32_t sent_ = 0;
    std::string security_header_;
    owned<UA_ByteString, UA_TYPES_BYTESTRING> reply_;
    owned<UA_CreateSessionResponse, UA_TYPES_CREATESESSIONRESPONSE> session_;
};

} // namespace duraq::open62541::detail
