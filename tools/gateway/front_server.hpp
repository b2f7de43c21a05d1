#pragma once

#include "../../examples/support/certificates.hpp"
#include "certificate.hpp"
#include "log.hpp"
#include "settings.hpp"
#include "trust_list.hpp"
#include "ua.hpp"

#include <open62541/plugin/accesscontrol_default.h>
#include <open62541/server_config_default.h>

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include <openssl/crypto.h>

namespace gateway {

/// The server that clients connect to: its endpoints, limits and logins. A process has one of these, since
/// open62541's access control has no place for a second context.
class front_server {
public:
    front_server(const settings& chosen, const examples::credentials& own, trust_list& clients, UA_Logger& stack_log,
                 event_log& log)
        : chosen_{&chosen}, log_{&log} {
        instance_ = this;
        UA_ServerConfig config{};
        config.logging = &stack_log;
        add_endpoints(config, own);
        clients.serve(config.secureChannelPKI);
        clients.serve(config.sessionPKI);
        add_logins(config);
        set_limits(config);
        set_text(config.applicationDescription.applicationUri, certificate{own.certificate}.application_uri());
        set_text(config.applicationDescription.applicationName.text, "duraq-gateway");
        const bool is_ipv6 = chosen.address.find(':') != std::string::npos && !chosen.address.starts_with('[');
        server_ = examples::make_server(config, is_ipv6 ? '[' + chosen.address + ']' : chosen.address, chosen.port);
    }
    front_server(const front_server&) = delete;
    front_server& operator=(const front_server&) = delete;

    ~front_server() {
        on_session_end = nullptr;
        if (UA_Server_getLifecycleState(get()) == UA_LIFECYCLESTATE_STARTED) UA_Server_run_shutdown(get());
    }

    std::function<void(const UA_NodeId& session)> on_session_end;

    [[nodiscard]] UA_Server* get() const noexcept { return server_.get(); }
    [[nodiscard]] UA_EventLoop& loop() const noexcept { return *UA_Server_getConfig(get())->eventLoop; }

    /// Returns the server's URL.
    [[nodiscard]] std::string listen() const {
        const UA_ApplicationDescription& about = UA_Server_getConfig(get())->applicationDescription;
        if (UA_Server_run_startup(get()) != UA_STATUSCODE_GOOD || about.discoveryUrlsSize == 0) {
            throw std::runtime_error{
                fmt::format("could not listen on port {} of {}; is the address this machine's, and the port allowed?",
                            chosen_->port, chosen_->address)};
        }
        return std::string{text_of(about.discoveryUrls[0])};
    }

private:
    void add_endpoints(UA_ServerConfig& config, const examples::credentials& own) const {
        const UA_ByteString shown = ua_text(own.certificate);
        const UA_ByteString key = ua_text(own.key);
        require(UA_ServerConfig_setBasics_withPort(&config, chosen_->port), "configure the server");
        // Every client asks for the endpoints over a plain channel.
        require(UA_ServerConfig_addSecurityPolicyNone(&config, &shown), "configure the server");
        config.securityPolicyNoneDiscoveryOnly = !chosen_->allows_insecure;
        config.allowNonePolicyPassword = chosen_->allows_insecure;
        for (const auto add :
             {UA_ServerConfig_addSecurityPolicyBasic256Sha256, UA_ServerConfig_addSecurityPolicyAes128Sha256RsaOaep,
              UA_ServerConfig_addSecurityPolicyAes256Sha256RsaPss})
            require(add(&config, &shown, &key), "load the gateway's certificate and key");
        const auto offer = [&config](const UA_SecurityPolicy& policy, UA_MessageSecurityMode mode) {
            require(UA_ServerConfig_addEndpoint(&config, policy.policyUri, mode), "add an endpoint");
        };
        for (const UA_SecurityPolicy& policy :
             std::span{config.securityPolicies, config.securityPoliciesSize}.subspan(1)) {
            offer(policy, UA_MESSAGESECURITYMODE_SIGNANDENCRYPT);
            if (chosen_->allows_insecure) offer(policy, UA_MESSAGESECURITYMODE_SIGN);
        }
        if (!chosen_->allows_insecure) return;
        offer(config.securityPolicies[0], UA_MESSAGESECURITYMODE_NONE);
        // Rank the plain endpoint higher. Otherwise a client that picks the top level needs a trusted certificate.
        config.endpoints[config.endpointsSize - 1].securityLevel = 2;
    }

    /// The default access control makes the list of the kinds of login. admit() decides.
    void add_logins(UA_ServerConfig& config) const {
        const auto has_password = [](const user& one) { return !one.password.empty(); };
        // The default access control offers logins by certificate only if verifyCertificate is set.
        if (std::ranges::all_of(chosen_->users, has_password)) config.sessionPKI.verifyCertificate = nullptr;
        const UA_UsernamePasswordLogin nobody{};
        require(UA_AccessControl_default(&config, chosen_->allows_anonymous, &config.securityPolicies[1].policyUri,
                                         std::ranges::any_of(chosen_->users, has_password) ? 1 : 0, &nobody),
                "add the users");
        config.accessControl.activateSession =
            [](UA_Server*, UA_AccessControl*, const UA_EndpointDescription*, const UA_ByteString*, const UA_NodeId*,
               const UA_ExtensionObject* token, void**) noexcept { return instance_->admit(*token); };
        config.accessControl.closeSession = [](UA_Server*, UA_AccessControl*, const UA_NodeId* session,
                                               void*) noexcept {
            if (instance_->on_session_end) instance_->on_session_end(*session);
        };
    }

    void set_limits(UA_ServerConfig& config) const noexcept {
        config.maxSessions = chosen_->max_sessions;
        config.maxSecureChannels = static_cast<UA_UInt16>(chosen_->max_sessions + 20);
        config.tcpMaxMsgSize = max_message_bytes;
        config.maxSubscriptions = 1000;
        config.maxMonitoredItemsPerCall = max_items_a_request;
        config.maxPublishReqPerSession = 100;
        config.maxNotificationsPerPublish = 10'000;
        config.publishingIntervalLimits.min = 10;
    }

    [[nodiscard]] UA_StatusCode admit(const UA_ExtensionObject& token) const {
        if (const auto* login = body_of<UA_UserNameIdentityToken>(token)) {
            const user* known = chosen_->find(
                {.token = duraq::token_type::user_name, .user_id = std::string{text_of(login->userName)}});
            if (known != nullptr && known->password.size() == login->password.length &&
                CRYPTO_memcmp(known->password.data(), login->password.data, login->password.length) == 0)
                return UA_STATUSCODE_GOOD;
            // Do not log an unknown name: it may be a password that was typed in the wrong place.
            (*log_)(log_level::warning, "a login is refused: {}",
                    known != nullptr ? "wrong password for " + known->name : "unknown user name");
            return UA_STATUSCODE_BADUSERACCESSDENIED;
        }
        if (const auto* login = body_of<UA_X509IdentityToken>(token)) {
            const certificate shown{text_of(login->certificateData)};
            if (!shown) return UA_STATUSCODE_BADIDENTITYTOKENINVALID;
            const user* known = chosen_->find({.token = duraq::token_type::certificate, .user_id = shown.thumbprint()});
            if (known != nullptr && shown.is_valid_now()) return UA_STATUSCODE_GOOD;
            (*log_)(log_level::warning, "the user certificate {} is refused: {}", shown.subject(),
                    known != nullptr ? "it has expired or is not valid yet"
                                     : "to trust it, name its file with --user-certificate NAME:FILE");
            return UA_STATUSCODE_BADIDENTITYTOKENREJECTED;
        }
        return chosen_->allows_anonymous ? UA_STATUSCODE_GOOD : UA_STATUSCODE_BADIDENTITYTOKENREJECTED;
    }

    static inline front_server* instance_ = nullptr;
    const settings* chosen_;
    event_log* log_;
    examples::server_handle server_;
};

} // namespace gateway
