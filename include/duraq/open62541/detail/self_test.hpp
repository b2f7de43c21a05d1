#pragma once

#include <duraq/open62541/detail/memory_link.hpp>
#include <duraq/open62541/detail/service_list.hpp>
#include <duraq/open62541/detail/stack_subscription.hpp>

#include <concepts>
#include <cstdarg>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::open62541::detail {

/// A release of open62541 that keeps a hooked function but stops calling it would answer Good, and store nothing. So
/// this makes a throwaway server take each path that has a hook.
class self_test {
public:
    static void run() {
        const std::string missed = self_test{}.exercise();
        if (missed.empty()) return;
        fail(errc::not_supported,
             "open62541 {} bypasses the adapter, so durable subscriptions would lose data; use a release that duraq's "
             "manual lists. No hook was called for: {}",
             UA_OPEN62541_VERSION, missed);
    }

    self_test(const self_test&) = delete;
    self_test& operator=(const self_test&) = delete;
    ~self_test() = default;

private:
    enum class hook : std::uint8_t { activated, closing, serve, queued, acknowledged, sampled, event, deleting, node };

    static constexpr std::uint32_t subscription_id = 1000;

    struct release {
        void operator()(UA_Server* server) const noexcept { UA_Server_delete(server); }
    };

    self_test() {
        static constinit UA_Logger silence{[](void*, UA_LogLevel, UA_LogCategory, const char*, va_list) {}, nullptr,
                                           nullptr};
        UA_ServerConfig config{};
        config.logging = &silence;
        check(UA_ServerConfig_setMinimal(&config, 0, nullptr), "configure the self-test's server");
        // The server is never started, so it listens nowhere.
        server_.reset(UA_Server_newWithConfig(&config));
        if (!server_) fail(errc::invalid_state, "open62541 could not make the self-test's server");
        const duraq_ua_hooks hooks = noting_hooks();
        check(duraq_ua_set_hooks_1(server_.get(), &hooks), "take the self-test's hooks");
    }

    static self_test& note(void* context, hook called) noexcept {
        auto& self = *static_cast<self_test*>(context);
        self.called_ |= 1U << static_cast<unsigned>(called);
        return self;
    }

    duraq_ua_hooks noting_hooks() noexcept {
        return {
            .context = this,
            .activated = [](void* self, duraq_ua_session* session, const UA_ExtensionObject*) -> UA_StatusCode {
                note(self, hook::activated).session_ = session;
                return UA_STATUSCODE_GOOD;
            },
            .closing = [](void* self, duraq_ua_session*, UA_Boolean) { note(self, hook::closing); },
            .serve = [](void* self, duraq_ua_session*, const UA_DataType*, const void*,
                        void*) { note(self, hook::serve); },
            .claims_request = [](void*, duraq_ua_session*) { return true; },
            .request_queued = [](void* self, duraq_ua_session*) { note(self, hook::queued); },
            .acknowledged = [](void* self, duraq_ua_session*, UA_UInt32, UA_UInt32) -> UA_StatusCode {
                note(self, hook::acknowledged);
                return UA_STATUSCODE_GOOD;
            },
            .sampled = [](void* self, UA_UInt32, UA_UInt32, const UA_DataValue*) { note(self, hook::sampled); },
            .event_raised = [](void* self, UA_UInt32, UA_UInt32, const UA_EventFieldList*) { note(self, hook::event); },
            .describe = [](void*, UA_UInt32, void*) {},
            .deleting = [](void* self) { note(self, hook::deleting).subscription_.reset(); },
            .losing_node = [](void* self, UA_UInt32, UA_UInt32) { note(self, hook::node); }};
    }

    template <std::invocable Action>
    void expect(hook awaited, std::string_view occasion, const Action& action) {
        called_ = 0;
        action();
        if ((called_ & (1U << static_cast<unsigned>(awaited))) == 0) miss(occasion);
    }

    void miss(std::string_view occasion) { missed_.append(missed_.empty() ? "" : ", ").append(occasion); }

    /// Returns the occasions on which no hook was called.
    std::string exercise() {
        UA_NodeId session_id{};
        {
            const server_lock held{server_.get()};
            memory_link link{server_.get()};
            link.open_channel();
            expect(hook::activated, "ActivateSession", [&] { link.open_session(); });
            if (session_ == nullptr) return missed_;
            for_each_service([&]<class Request, class Response>(const service<Request, Response>& one) {
                expect(hook::serve, one.name, [&] { link.send(Request{}, one.request_type); });
            });
            subscription_.emplace(server_.get(), subscription_record{.id = subscription_id});
            subscription_->attach(session_);
            publish(link);
            notify();
            subscription_.reset();
            session_id = link.session_id();
        }
        expect(hook::closing, "the end of a session", [&] { UA_Server_closeSession(server_.get(), &session_id); });
        expect(hook::deleting, "UA_Server_delete", [&] { server_.reset(); });
        return missed_;
    }

    void publish(memory_link& link) {
        UA_SubscriptionAcknowledgement message{subscription_id, 1};
        const auto send = [&] { link.send(UA_PublishRequest{{}, 1, &message}, UA_TYPES_PUBLISHREQUEST); };
        expect(hook::queued, "Publish", send);
        expect(hook::acknowledged, "an acknowledgement", send);
    }

    /// Monitors the Server object's description and events, and causes notifications.
    void notify() {
        const UA_NodeId node = UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER);
        const auto monitor = [&](std::uint32_t id, const UA_MonitoredItemCreateRequest& item) {
            check(subscription_->restore_sampler(id, item), "make the self-test's item");
            check(subscription_->set_sampling(id, true), "start the self-test's item");
        };
        expect(hook::sampled, "a sample", [&] { monitor(1, {{node, UA_ATTRIBUTEID_DESCRIPTION, {}, {}}, {}, {}}); });
        expect(hook::sampled, "a write",
               [&] { UA_Server_writeDescription(server_.get(), node, {{}, borrow("changed")}); });

        UA_QualifiedName field{0, borrow("EventId")};
        UA_SimpleAttributeOperand clause{
            UA_NODEID_NUMERIC(0, UA_NS0ID_BASEEVENTTYPE), 1, &field, UA_ATTRIBUTEID_VALUE, {}};
        UA_EventFilter filter{1, &clause, {}};
        UA_MonitoredItemCreateRequest events{{node, UA_ATTRIBUTEID_EVENTNOTIFIER, {}, {}}, {}, {}};
        UA_ExtensionObject_setValueNoDelete(&events.requestedParameters.filter, &filter,
                                            &UA_TYPES[UA_TYPES_EVENTFILTER]);
        monitor(2, events);
        expect(hook::event, "an event", [&] { check(duraq_ua_raise_event(server_.get()), "raise an event"); });

        const UA_NodeId leaf = UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER_AUDITING);
        monitor(3, {{leaf, UA_ATTRIBUTEID_DESCRIPTION, {}, {}}, {}, {}});
        expect(hook::node, "the deletion of a node", [&] { UA_Server_deleteNode(server_.get(), leaf, true); });
    }

    std::optional<stack_subscription> subscription_;
    duraq_ua_session* session_ = nullptr;
    unsigned called_ = 0;
    std::string missed_;
    /// Declared last, since deleting the server calls a hook that uses the other members.
    std::unique_ptr<UA_Server, release> server_;
};

} // namespace duraq::open62541::detail
