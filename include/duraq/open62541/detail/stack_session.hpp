#pragma once

#include <duraq/open62541/detail/owned.hpp>
#include <duraq/subscription/identity.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace duraq::open62541::detail {

/// A Publish request that has been taken out of its session's queue.
class publish_request {
public:
    publish_request(duraq_ua_request* request, std::uint64_t channel) noexcept : request_{request}, channel_{channel} {}

    /// open62541 has already filled in the response's header and the acknowledgements' results.
    [[nodiscard]] UA_PublishResponse& response() const noexcept { return *duraq_ua_response_of(request_.get()); }

private:
    friend class stack_session;

    struct drop {
        void operator()(duraq_ua_request* request) const noexcept { duraq_ua_drop_request(request); }
    };

    std::unique_ptr<duraq_ua_request, drop> request_;
    /// A request can be answered only on the channel that brought it.
    std::uint64_t channel_;
};

/// A client's session, as open62541 holds it.
class stack_session {
public:
    stack_session(UA_Server* server, duraq_ua_session* session) noexcept : server_{server}, session_{session} {}

    [[nodiscard]] duraq_ua_session* get() const noexcept { return session_; }
    [[nodiscard]] duraq_ua_session_facts facts() const noexcept { return duraq_ua_describe_session(session_); }

    /// Call this just after `token` has activated the session. The host must name the user behind an issued token.
    [[nodiscard]] identity identify(const UA_ExtensionObject& token) const {
        identity who{.application_uri = std::string{view(*facts().application_uri)}};
        const UA_MessageSecurityMode mode = facts().security_mode;
        if (mode == UA_MESSAGESECURITYMODE_SIGN) who.security = security_mode::sign;
        if (mode == UA_MESSAGESECURITYMODE_SIGNANDENCRYPT) who.security = security_mode::sign_and_encrypt;

        if (const auto* named = body_of<UA_UserNameIdentityToken>(token, UA_TYPES_USERNAMEIDENTITYTOKEN)) {
            who.token = token_type::user_name;
            who.user_id = view(named->userName);
        } else if (const auto* certified = body_of<UA_X509IdentityToken>(token, UA_TYPES_X509IDENTITYTOKEN)) {
            // The id is the thumbprint, since anyone can copy a subject into a certificate of their own.
            who.token = token_type::certificate;
            who.user_id = thumbprint(certified->certificateData);
        } else if (body_of<UA_IssuedIdentityToken>(token, UA_TYPES_ISSUEDIDENTITYTOKEN) != nullptr) {
            who.token = token_type::issued;
        }
        return who;
    }

    /// The oldest queued request. Those past their timeout are answered on the way.
    [[nodiscard]] std::optional<publish_request> take_request() const noexcept {
        duraq_ua_request* oldest = duraq_ua_take_request(server_, session_);
        return oldest != nullptr ? std::optional{publish_request{oldest, facts().channel}} : std::nullopt;
    }

    void put_back(publish_request request) const noexcept {
        if (request.channel_ == facts().channel) duraq_ua_put_back(session_, request.request_.release());
    }

    /// Whether a response is within the size that its client has announced.
    [[nodiscard]] bool can_take(const void* response, std::size_t type_index) const noexcept {
        const std::uint32_t limit = facts().max_response_bytes;
        constexpr std::size_t type_id_bytes = 4;
        return limit == 0 || type_id_bytes + duraq_ua_encoded_size(response, &UA_TYPES[type_index]) <= limit;
    }

    /// A message that does not get through stays available to Republish.
    void respond(publish_request request, UA_StatusCode status) const noexcept {
        // The message may have been sized for another session. open62541 would drop an oversized answer silently.
        if (status == UA_STATUSCODE_GOOD && !can_take(&request.response(), UA_TYPES_PUBLISHRESPONSE))
            status = UA_STATUSCODE_BADRESPONSETOOLARGE;
        request.response().responseHeader.serviceResult = status;
        if (request.channel_ == facts().channel) duraq_ua_respond(server_, session_, request.request_.release());
    }

private:
    /// SHA-1 in capital hexadecimal digits, or nothing if the server has no policy that can make one.
    [[nodiscard]] std::string thumbprint(const UA_ByteString& certificate) const {
        const UA_ServerConfig& config = *UA_Server_getConfig(server_);
        for (const auto& policy : std::span{config.securityPolicies, config.securityPoliciesSize}) {
            if (view(policy.policyUri).ends_with("#None")) continue;
            std::string digest(20, '\0');
            UA_ByteString buffer = borrow(digest);
            check(duraq_ua_thumbprint(&policy, &certificate, &buffer), "hash a token");
            std::string digits;
            for (const char byte : digest) digits += fmt::format("{:02X}", static_cast<unsigned char>(byte));
            return digits;
        }
        return {};
    }

    UA_Server* server_;
    duraq_ua_session* session_;
};

} // namespace duraq::open62541::detail
