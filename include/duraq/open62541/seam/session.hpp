#pragma once

#include <duraq/open62541/detail/owned.hpp>
#include <duraq/open62541/seam/internals.hpp>
#include <duraq/subscription/identity.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// A Publish request that has been taken out of its session's queue.
class publish_request {
public:
    publish_request(UA_PublishResponseEntry* entry, std::uint32_t channel_id) noexcept
        : entry_{entry}, channel_id_{channel_id} {}

    /// Its header and the acknowledgements' results are filled in.
    [[nodiscard]] UA_PublishResponse& response() const noexcept { return entry_->response; }

private:
    friend class stack_session;

    struct release {
        void operator()(UA_PublishResponseEntry* entry) const noexcept {
            UA_PublishResponse_clear(&entry->response);
            UA_free(entry);
        }
    };

    std::unique_ptr<UA_PublishResponseEntry, release> entry_;
    /// A request can be answered only on the channel that brought it.
    std::uint32_t channel_id_;
};

/// A client's session, as open62541 holds it.
class stack_session {
public:
    stack_session(UA_Server* server, UA_Session* session) noexcept : server_{server}, session_{session} {}

    [[nodiscard]] UA_Session* get() const noexcept { return session_; }
    [[nodiscard]] const UA_NodeId& id() const noexcept { return session_->sessionId; }
    [[nodiscard]] void* context() const noexcept { return session_->sessionHandle; }
    [[nodiscard]] std::size_t subscription_count() const noexcept { return session_->subscriptionsSize; }

    /// Just after `token` has activated it. The user behind an issued token is left to the host.
    [[nodiscard]] identity identify(const UA_ExtensionObject& token) const {
        identity who{.application_uri = std::string{view(session_->clientDescription.applicationUri)}};
        const UA_MessageSecurityMode mode = session_->header.channel->securityMode;
        if (mode == UA_MESSAGESECURITYMODE_SIGN) who.security = security_mode::sign;
        if (mode == UA_MESSAGESECURITYMODE_SIGNANDENCRYPT) who.security = security_mode::sign_and_encrypt;

        if (const auto* named = body_of<UA_UserNameIdentityToken>(token, UA_TYPES_USERNAMEIDENTITYTOKEN)) {
            who.token = token_type::user_name;
            who.user_id = view(named->userName);
        } else if (const auto* certified = body_of<UA_X509IdentityToken>(token, UA_TYPES_X509IDENTITYTOKEN)) {
            // Not the subject, which anyone can copy into a certificate of their own.
            who.token = token_type::certificate;
            who.user_id = thumbprint(certified->certificateData);
        } else if (body_of<UA_IssuedIdentityToken>(token, UA_TYPES_ISSUEDIDENTITYTOKEN) != nullptr) {
            who.token = token_type::issued;
        }
        return who;
    }

    /// The tightest limit of the session and its channel, or 0 for none.
    [[nodiscard]] std::uint32_t max_response_bytes() const noexcept {
        constexpr std::uint64_t chunk_framing_bytes = 256;
        const UA_ConnectionConfig& link = session_->header.channel->config;
        const std::uint64_t chunk_bytes = link.sendBufferSize - chunk_framing_bytes;
        std::uint64_t tightest = UINT64_MAX;
        for (const std::uint64_t limit :
             {std::uint64_t{session_->maxResponseMessageSize}, std::uint64_t{link.remoteMaxMessageSize},
              std::uint64_t{link.localMaxMessageSize}, link.remoteMaxChunkCount * chunk_bytes,
              link.localMaxChunkCount * chunk_bytes}) {
            if (limit != 0) tightest = std::min(tightest, limit);
        }
        return tightest > UINT32_MAX ? 0 : static_cast<std::uint32_t>(tightest);
    }

    /// The oldest queued request. Those past their timeout are answered on the way.
    [[nodiscard]] std::optional<publish_request> take_request() const noexcept {
        UA_EventLoop* loop = server_->config.eventLoop;
        while (UA_PublishResponseEntry* entry = UA_Session_dequeuePublishReq(session_)) {
            publish_request request{entry, channel_id()};
            if (entry->maxTime >= loop->dateTime_nowMonotonic(loop)) return request;
            respond(std::move(request), UA_STATUSCODE_BADTIMEOUT);
        }
        return std::nullopt;
    }

    void put_back(publish_request request) const noexcept {
        if (request.channel_id_ == channel_id()) UA_Session_queuePublishReq(session_, request.entry_.release(), true);
    }

    /// For a session without subscriptions, whose requests open62541 would refuse.
    [[nodiscard]] publish_request accept(const UA_PublishRequest& request, std::uint32_t request_id) const {
        auto* entry = static_cast<UA_PublishResponseEntry*>(UA_calloc(1, sizeof(UA_PublishResponseEntry)));
        if (entry == nullptr) throw std::bad_alloc{};
        publish_request accepted{entry, channel_id()};
        entry->requestId = request_id;
        entry->maxTime = UA_INT64_MAX;
        entry->response.responseHeader.requestHandle = request.requestHeader.requestHandle;
        std::ranges::fill(allocate(entry->response.results, entry->response.resultsSize,
                                   request.subscriptionAcknowledgementsSize, UA_TYPES_STATUSCODE),
                          UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID);
        return accepted;
    }

    /// A message that does not get through stays available to Republish.
    void respond(publish_request request, UA_StatusCode status) const noexcept {
        if (request.channel_id_ != channel_id()) return;
        request.response().responseHeader.serviceResult = status;
        sendResponse(server_, session_, session_->header.channel, request.entry_->requestId,
                     reinterpret_cast<UA_Response*>(&request.response()), &UA_TYPES[UA_TYPES_PUBLISHRESPONSE]);
    }

    /// Applies the acknowledgements and queues the request. A late ordinary subscription takes it, unless `reserved`.
    UA_StatusCode queue(const UA_PublishRequest& request, std::uint32_t request_id, bool reserved) const {
        std::vector<UA_Subscription*> late;
        for (auto* one = TAILQ_FIRST(&session_->subscriptions); one != nullptr && reserved;
             one = TAILQ_NEXT(one, sessionListEntry)) {
            if (one->late) late.push_back(one);
        }
        for (UA_Subscription* one : late) one->late = false;
        const UA_StatusCode status = __real_Service_Publish(server_, session_, &request, request_id);
        for (UA_Subscription* one : late) one->late = true;
        return status;
    }

private:
    /// 0 without a channel; open62541 numbers them from 1.
    [[nodiscard]] std::uint32_t channel_id() const noexcept {
        return session_->header.channel != nullptr ? session_->header.channel->securityToken.channelId : 0;
    }

    /// SHA-1 in capital hexadecimal digits, or nothing if the server has no policy that can make one.
    [[nodiscard]] std::string thumbprint(const UA_ByteString& certificate) const {
        for (const auto& policy : std::span{server_->config.securityPolicies, server_->config.securityPoliciesSize}) {
            if (UA_String_equal(&policy.policyUri, &UA_SECURITY_POLICY_NONE_URI)) continue;
            std::string digest(20, '\0');
            UA_ByteString buffer = borrow(digest);
            check(policy.asymmetricModule.makeCertificateThumbprint(&policy, &certificate, &buffer), "hash a token");
            std::string digits;
            for (const char byte : digest) digits += fmt::format("{:02X}", static_cast<unsigned char>(byte));
            return digits;
        }
        return {};
    }

    UA_Server* server_;
    UA_Session* session_;
};

} // namespace duraq::open62541::detail
