#pragma once

#include "../../examples/support/certificates.hpp"
#include "certificate.hpp"
#include "host_lookup.hpp"
#include "log.hpp"
#include "outbox.hpp"
#include "settings.hpp"
#include "trust_list.hpp"
#include "ua.hpp"
#include "upstream_facts.hpp"

#include <open62541/client.h>
#include <open62541/client_config_default.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gateway {

/// The request was not sent.
inline constexpr UA_StatusCode not_sent = UA_STATUSCODE_BADNOCOMMUNICATION;
/// The request was sent, and may or may not have had its effect.
inline constexpr UA_StatusCode not_answered = UA_STATUSCODE_BADCOMMUNICATIONERROR;

[[nodiscard]] inline bool is_link_failure(UA_StatusCode status) noexcept {
    return status == not_sent || status == not_answered;
}

/// The gateway's one session with the upstream server. It connects, watches the line and reconnects, and never waits.
class upstream_link {
public:
    upstream_link(const settings& chosen, const examples::credentials& own, trust_list& trusted, UA_EventLoop& loop,
                  outbox& network, UA_Logger& stack_log, event_log& log)
        : chosen_{&chosen}, trusted_{&trusted}, loop_{&loop}, network_{&network}, log_{&log} {
        UA_ClientConfig config{};
        config.logging = &stack_log;
        config.eventLoop = &loop;
        config.externalEventLoop = true;
        config.timeout = answer_timeout_ms;
        config.requestedSessionTimeout = session_timeout_ms;
        // Otherwise open62541 would begin a new session during a connection, and the gateway would not notice.
        config.noNewSession = true;
        config.clientContext = this;
        config.stateCallback = on_state;
        require(UA_ClientConfig_setDefaultEncryption(&config, ua_text(own.certificate), ua_text(own.key), nullptr, 0,
                                                     nullptr, 0),
                "load the gateway's certificate and key");
        trusted.serve(config.certificateVerification);
        config.localConnectionConfig.localMaxMessageSize = max_upstream_message_bytes;
        set_text(config.clientDescription.applicationUri, certificate{own.certificate}.application_uri());
        set_text(config.clientDescription.applicationName.text, "duraq-gateway");
        set_text(config.sessionName, "duraq-gateway");
        if (const upstream_settings& login = chosen.upstream; !login.user.empty()) {
            require(UA_ClientConfig_setAuthenticationUsername(&config, login.user.c_str(), login.password.c_str()),
                    "set the upstream user");
        }
        client_ = UA_Client_newWithConfig(&config);
        if (client_ == nullptr) throw std::bad_alloc{};
    }
    upstream_link(const upstream_link&) = delete;
    upstream_link& operator=(const upstream_link&) = delete;

    /// The upstream's subscriptions stay, for the next start.
    ~upstream_link() {
        // The objects that wait for answers are already destroyed, so their callbacks must not run.
        is_ending_ = true;
        if (is_up()) {
            const UA_CloseSessionRequest request{};
            __UA_Client_AsyncService(client_, &request, type_of<UA_CloseSessionRequest>(), on_closed,
                                     type_of<UA_CloseSessionResponse>(), this, nullptr);
            const time_point end = steady_clock::now() + std::chrono::seconds{1};
            while (is_up() && steady_clock::now() < end) loop_->run(loop_, 10);
        }
        UA_Client_disconnectSecureChannelAsync(client_);
        UA_Client_delete(client_);
    }

    /// Called when the link comes up, with true if the upstream no longer had the earlier session.
    std::function<void(bool is_new_session)> on_up;
    /// Called once for each outage.
    std::function<void()> on_down;
    /// Called after each reading of the namespaces, while the link is up.
    std::function<void()> on_checked;

    [[nodiscard]] bool is_up() const noexcept { return phase_ == phase::up && !is_broken_; }
    /// False also while the first attempt runs.
    [[nodiscard]] bool is_down() const noexcept { return is_down_; }
    [[nodiscard]] const upstream_facts& facts() const noexcept { return facts_; }

    /// Asks for the namespaces to be read soon. They have been read when checks() reaches the returned count.
    [[nodiscard]] std::uint64_t check_soon() noexcept {
        next_check_ = {};
        return checks_ + (check_sent_at_ ? 2 : 1);
    }
    [[nodiscard]] std::uint64_t checks() const noexcept { return checks_; }

    /// Calls `done` once, perhaps before send() returns. A request is never repeated.
    template <ua_request Request, std::invocable<response_to<Request>&> Done>
    void send(const Request& request, Done done) {
        if (is_up()) return transmit(request, std::move(done));
        owned<response_to<Request>> refusal;
        refusal->responseHeader.serviceResult = not_sent;
        done(*refusal);
    }

    /// For a request whose answer is of no use.
    template <ua_request Request>
    void send(const Request& request) {
        send(request, [](const response_to<Request>& /*unread*/) {});
    }

    /// Moves the session to a new channel. Requests that are under way fail.
    void reconnect() { retry_at_once(); }

    /// Call this after each turn of the event loop. It rethrows what a callback has thrown.
    void turn() {
        if (failure_) std::rethrow_exception(failure_);
        UA_SecureChannelState channel{};
        UA_SessionState session{};
        UA_StatusCode status = UA_STATUSCODE_GOOD;
        UA_Client_getState(client_, &channel, &session, &status);
        const bool has_session = channel == UA_SECURECHANNELSTATE_OPEN && session == UA_SESSIONSTATE_ACTIVATED;
        const time_point now = steady_clock::now();
        if (phase_ == phase::waiting) {
            if (now >= next_attempt_ && channel == UA_SECURECHANNELSTATE_CLOSED) begin_attempt();
        } else if (phase_ == phase::looking_up) {
            if (addresses_.wait_for(std::chrono::seconds{0}) == std::future_status::ready) connect(addresses_.get());
        } else if (phase_ == phase::connecting) {
            if (has_session) return ask_for_facts();
            if (status != UA_STATUSCODE_GOOD) return explain_and_fail(status);
            if (openings_ > max_openings) return explain_and_fail(UA_STATUSCODE_BADCONNECTIONCLOSED);
            if (now > heard_at_ + chosen_->upstream.timeout) fail("it does not answer");
        } else if (is_broken_ || !has_session) {
            fail("the connection has ended");
        } else if (check_sent_at_) {
            if (now > std::max(heard_at_, *check_sent_at_) + chosen_->upstream.timeout) fail("it does not answer");
        } else if (phase_ == phase::asking) {
            come_up();
        } else if (now >= next_check_) {
            check();
        }
    }

private:
    enum class phase : std::uint8_t { waiting, looking_up, connecting, asking, up };
    using callback = std::function<void(void* response)>;

    /// open62541 closes the channel if an answer comes after this. The line itself is watched by check().
    static constexpr UA_UInt32 answer_timeout_ms = 120'000;
    static constexpr UA_UInt32 session_timeout_ms = 60'000;
    /// Discovery takes up to three connections. open62541 would repeat a failed one at once, and for ever.
    static constexpr unsigned max_openings = 3;

    [[nodiscard]] static upstream_link& of(UA_Client* client) noexcept {
        return *static_cast<upstream_link*>(UA_Client_getContext(client));
    }

    static void on_state(UA_Client* client, UA_SecureChannelState channel, UA_SessionState session,
                         UA_StatusCode /*status*/) noexcept {
        upstream_link& self = of(client);
        if (channel == UA_SECURECHANNELSTATE_CONNECTING) ++self.openings_;
        if (session == UA_SESSIONSTATE_CLOSED || session == UA_SESSIONSTATE_CREATE_REQUESTED)
            self.is_new_session_ = true;
    }

    static void on_closed(UA_Client* client, void* /*context*/, UA_UInt32 /*id*/, void* /*response*/) noexcept {
        of(client).is_broken_ = true;
    }

    /// These statuses must not reach a client, which would take them for news of its own session or channel.
    [[nodiscard]] static bool concerns_link(UA_StatusCode status) noexcept {
        switch (status) {
        case UA_STATUSCODE_BADSECURECHANNELCLOSED:
        case UA_STATUSCODE_BADSECURECHANNELIDINVALID:
        case UA_STATUSCODE_BADCONNECTIONCLOSED:
        case UA_STATUSCODE_BADSERVERNOTCONNECTED:
        case UA_STATUSCODE_BADSERVERHALTED:
        case UA_STATUSCODE_BADSHUTDOWN:
        case UA_STATUSCODE_BADSESSIONCLOSED:
        case UA_STATUSCODE_BADSESSIONIDINVALID:
        case UA_STATUSCODE_BADSESSIONNOTACTIVATED: return true;
        default: return false;
        }
    }

    static void on_answer(UA_Client* client, void* context, UA_UInt32 /*id*/, void* response) noexcept {
        const std::unique_ptr<callback> done{static_cast<callback*>(context)};
        upstream_link& self = of(client);
        if (self.is_ending_) return;
        UA_StatusCode& status = static_cast<UA_ResponseHeader*>(response)->serviceResult;
        if (concerns_link(status)) {
            status = not_answered;
            self.is_broken_ = true;
        } else {
            self.heard_at_ = steady_clock::now();
        }
        try {
            (*done)(response);
        } catch (...) {
            self.failure_ = std::current_exception();
        }
    }

    template <ua_request Request, std::invocable<response_to<Request>&> Done>
    void transmit(const Request& request, Done done) {
        using response = response_to<Request>;
        auto waiting = std::make_unique<callback>(
            [done = std::move(done)](void* answer) mutable { done(*static_cast<response*>(answer)); });
        // Copy the request, since open62541 writes into its header.
        Request own = request;
        const UA_StatusCode sent = __UA_Client_AsyncService(client_, &own, type_of<Request>(), on_answer,
                                                            type_of<response>(), waiting.get(), nullptr);
        if (sent == UA_STATUSCODE_GOOD) {
            std::ignore = waiting.release();
            return;
        }
        is_broken_ = true;
        const bool is_too_large = sent == UA_STATUSCODE_BADREQUESTTOOLARGE || sent == UA_STATUSCODE_BADRESPONSETOOLARGE;
        owned<response> refusal;
        refusal->responseHeader.serviceResult = is_too_large ? UA_STATUSCODE_BADREQUESTTOOLARGE : not_sent;
        (*waiting)(&*refusal);
    }

    void begin_attempt() {
        addresses_ = look_up(chosen_->upstream.host);
        phase_ = phase::looking_up;
    }

    void connect(const std::vector<std::string>& addresses) {
        const upstream_settings& upstream = chosen_->upstream;
        if (addresses.empty()) return fail(fmt::format("no host has the name '{}'", upstream.host));
        UA_ClientConfig& config = *UA_Client_getConfig(client_);
        set_text(config.endpointUrl, fmt::format("opc.tcp://{}:{}{}", addresses[address_turn_ % addresses.size()],
                                                 upstream.port, upstream.path));
        config.securityMode = modes[mode_turn_];
        phase_ = phase::connecting;
        is_broken_ = false;
        openings_ = 0;
        heard_at_ = steady_clock::now();
        __UA_Client_connect(client_, true);
    }

    /// One node a request, since the limit for a Read is not known yet.
    void ask_for_facts() {
        phase_ = phase::asking;
        facts_ = {};
        read_fact(0);
    }

    void read_fact(std::size_t index) {
        const UA_UInt32 node = upstream_facts::nodes[index];
        UA_ReadValueId target{standard_node(node), UA_ATTRIBUTEID_VALUE, {}, {}};
        check_sent_at_ = steady_clock::now();
        transmit(UA_ReadRequest{{}, 0, UA_TIMESTAMPSTORETURN_NEITHER, 1, &target},
                 [this, node, index](const UA_ReadResponse& response) {
                     check_sent_at_.reset();
                     if (is_broken_) return;
                     if (response.resultsSize == 1) facts_.take(node, response.results->value);
                     if (index + 1 < upstream_facts::nodes.size()) return read_fact(index + 1);
                     ++checks_;
                     if (phase_ == phase::up) on_checked();
                 });
    }

    /// This also keeps the session open, and finds namespaces that come late.
    void check() {
        next_check_ = steady_clock::now() + std::chrono::seconds{1};
        read_fact(upstream_facts::nodes.size() - 1);
    }

    void come_up() {
        if (facts_.namespaces.empty()) return fail("it does not tell its namespaces");
        phase_ = phase::up;
        is_down_ = false;
        has_been_up_ = true;
        pause_ = shortest_pause;
        last_cause_.clear();
        const bool is_encrypted = modes[mode_turn_] == UA_MESSAGESECURITYMODE_SIGNANDENCRYPT;
        (*log_)(log_level::info, "connected to {}, {} encryption", chosen_->upstream.url,
                is_encrypted ? "with" : "without");
        on_up(std::exchange(is_new_session_, false));
    }

    void explain_and_fail(UA_StatusCode status) {
        const bool is_distrusted = trusted_->take_refusal();
        if (status == UA_STATUSCODE_BADSESSIONIDINVALID || status == UA_STATUSCODE_BADSESSIONCLOSED) {
            // The earlier session has gone, and open62541 has forgotten it now.
            if (!std::exchange(has_dropped_session_, true)) return retry_at_once();
        }
        // open62541 gives this status if no endpoint fits.
        const bool has_no_endpoint = status == UA_STATUSCODE_BADIDENTITYTOKENREJECTED;
        const bool is_unwelcome = status == UA_STATUSCODE_BADSECURITYCHECKSFAILED ||
                                  std::string_view{UA_StatusCode_name(status)}.starts_with("BadCertificate");
        if (chosen_->allows_insecure && (is_distrusted || has_no_endpoint || is_unwelcome)) {
            mode_turn_ = (mode_turn_ + 1) % modes.size();
            if (++modes_tried_ < modes.size()) return retry_at_once();
        }
        if (is_distrusted) return fail("the gateway does not accept its certificate");
        // Some servers reject a certificate by closing the connection without an error.
        const bool may_be_unwelcome = status == UA_STATUSCODE_BADCONNECTIONCLOSED && !has_been_up_ &&
                                      modes[mode_turn_] != UA_MESSAGESECURITYMODE_NONE;
        if (is_unwelcome || may_be_unwelcome) {
            return fail(fmt::format("it ends the connection ({}); if it does not trust the gateway yet, add "
                                    "{}/server_certificate.der to its trusted certificates",
                                    UA_StatusCode_name(status), chosen_->store));
        }
        if (has_no_endpoint) {
            return fail(fmt::format(
                "it offers no {}connection for {}{}", chosen_->allows_insecure ? "" : "encrypted ",
                chosen_->upstream.user.empty() ? "anonymous users, so it may need --upstream-user"
                                               : "this --upstream-user and its password",
                chosen_->allows_insecure ? "" : ". If it has no encryption, --allow-insecure permits a plain one"));
        }
        if (status == UA_STATUSCODE_BADUSERACCESSDENIED || status == UA_STATUSCODE_BADIDENTITYTOKENINVALID) {
            // Some servers lock an account after many quick failures.
            pause_ = std::chrono::seconds{10};
            return fail(fmt::format("it refuses the login ({}); check --upstream-user and its password",
                                    UA_StatusCode_name(status)));
        }
        fail(status == UA_STATUSCODE_BADCONNECTIONREJECTED ? "nothing accepts a connection there"
                                                           : UA_StatusCode_name(status));
    }

    /// The session stays, so that the next connection can take it up.
    void retry_at_once() {
        phase_ = phase::waiting;
        next_attempt_ = {};
        network_->discarding([this] { UA_Client_disconnectSecureChannelAsync(client_); });
    }

    /// Some servers use a counter for session tokens. After such a server restarts, our token may be another client's.
    void forget_counted_session() {
        constexpr UA_UInt32 highest_count = 1'000'000;
        owned<UA_NodeId> token;
        owned<UA_ByteString> nonce;
        if (UA_Client_getSessionAuthenticationToken(client_, &*token, &*nonce) == UA_STATUSCODE_GOOD &&
            token->identifierType == UA_NODEIDTYPE_NUMERIC && token->identifier.numeric <= highest_count)
            UA_Client_disconnectAsync(client_);
    }

    void fail(const std::string& cause) {
        if (phase_ != phase::up) ++address_turn_;
        retry_at_once();
        forget_counted_session();
        next_attempt_ = steady_clock::now() + pause_;
        pause_ = std::min(2 * pause_, longest_pause);
        modes_tried_ = 0;
        has_dropped_session_ = false;
        if (std::exchange(last_cause_, cause) != cause)
            (*log_)(log_level::warning, "no connection to {}: {}. The gateway keeps trying", chosen_->upstream.url,
                    cause);
        if (!std::exchange(is_down_, true)) on_down();
    }

    static constexpr std::chrono::milliseconds shortest_pause{100};
    static constexpr std::chrono::milliseconds longest_pause{2000};
    /// The modes after the first are tried only with --allow-insecure.
    static constexpr std::array modes{UA_MESSAGESECURITYMODE_SIGNANDENCRYPT, UA_MESSAGESECURITYMODE_NONE,
                                      UA_MESSAGESECURITYMODE_SIGN};

    const settings* chosen_;
    trust_list* trusted_;
    UA_EventLoop* loop_;
    outbox* network_;
    event_log* log_;
    UA_Client* client_ = nullptr;
    upstream_facts facts_;
    std::exception_ptr failure_;

    phase phase_ = phase::waiting;
    bool is_broken_ = false;
    bool is_down_ = false;
    bool has_been_up_ = false;
    bool is_ending_ = false;
    bool is_new_session_ = true;

    std::future<std::vector<std::string>> addresses_;
    std::size_t address_turn_ = 0;
    std::size_t mode_turn_ = 0;
    std::size_t modes_tried_ = 0;
    bool has_dropped_session_ = false;
    unsigned openings_ = 0;
    time_point next_attempt_;
    std::chrono::milliseconds pause_ = shortest_pause;
    std::string last_cause_;

    time_point heard_at_;
    time_point next_check_;
    std::optional<time_point> check_sent_at_;
    std::uint64_t checks_ = 0;
};

} // namespace gateway
