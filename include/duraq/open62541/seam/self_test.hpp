#pragma once

#include <duraq/open62541/seam/hooks.hpp>
#include <duraq/open62541/seam/memory_link.hpp>

#include <open62541/server_config_default.h>

#include <array>
#include <cstdarg>
#include <memory>
#include <set>
#include <string_view>

#include <fmt/ranges.h>

// The linker redirects only calls between object files. After link-time optimisation or amalgamation a server still
// links and answers Good, and stores nothing. So this makes a throwaway server take each path that has a hook.
namespace duraq::open62541::detail {

class self_test {
public:
    static void run() {
#define DURAQ_NAME(name) #name,
        std::set<std::string_view> awaited{DURAQ_OPEN62541_SERVICES(DURAQ_NAME) "ActivateSession"};
#undef DURAQ_NAME
        awaited.insert({"CloseSession", "Publish", "acknowledgement", "sample", "write", "event", "session lookup",
                        "detachment", "deletion with a session", "end of a session", "deletion of the server"});
        {
            const auto stop_noting = [](auto* /*hooks*/) { awaited_hooks = nullptr; };
            const std::unique_ptr<decltype(awaited), decltype(stop_noting)> noting{awaited_hooks = &awaited,
                                                                                   stop_noting};
            std::set<std::string_view> missed = self_test{}.exercise();
            awaited.merge(missed);
        }
        if (awaited.empty()) return;
        fail(errc::not_supported,
             "open62541 bypasses the adapter, so durable subscriptions would lose data. Build it as a static library "
             "with CMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF, without -flto, and with UA_ENABLE_AMALGAMATION=OFF. These "
             "hooks did not fire: {}",
             fmt::to_string(fmt::join(awaited, ", ")));
    }

private:
    struct release {
        void operator()(UA_Server* server) const noexcept { UA_Server_delete(server); }
    };

    self_test() {
        static constinit UA_Logger silence{[](void*, UA_LogLevel, UA_LogCategory, const char*, va_list) {}, nullptr,
                                           nullptr};
        UA_ServerConfig config{};
        config.logging = &silence;
        check(UA_ServerConfig_setMinimal(&config, 0, nullptr), "configure the self-test's server");
        // It is never started, so it listens nowhere.
        server_.reset(UA_Server_newWithConfig(&config));
        if (!server_) fail(errc::invalid_state, "open62541 could not make the self-test's server");
    }

    /// Returns the hooks that only() has missed.
    std::set<std::string_view> exercise() {
        memory_link link{server_.get()};
        link.open_channel();
        subscribe(link);
        call_services(link);
        notify(link);
        UA_Variant attribute{};
        const UA_NodeId nobody{};
        only("session lookup", [&] { UA_Server_getSessionAttribute(server_.get(), &nobody, {}, &attribute); });
        only("detachment", [&] { link.send(UA_CloseSessionRequest{}, UA_TYPES_CLOSESESSIONREQUEST); });
        subscribe(link);
        only("deletion with a session",
             [&] { link.send(UA_CloseSessionRequest{{}, true}, UA_TYPES_CLOSESESSIONREQUEST); });
        UA_EventLoop* loop = server_->config.eventLoop;
        only("end of a session", [&] { loop->run(loop, 0); });
        return missed_;
    }

    /// For a hook with several callers: only a call made during `action` counts.
    template <std::invocable Action>
    void only(std::string_view hook, const Action& action) {
        awaited_hooks->insert(hook);
        action();
        if (awaited_hooks->contains(hook)) missed_.insert(hook);
    }

    void subscribe(memory_link& link) {
        link.send(UA_CreateSessionRequest{}, UA_TYPES_CREATESESSIONREQUEST);
        UA_AnonymousIdentityToken token{borrow("open62541-anonymous-policy#None")};
        UA_ActivateSessionRequest activation{};
        UA_ExtensionObject_setValueNoDelete(&activation.userIdentityToken, &token,
                                            &UA_TYPES[UA_TYPES_ANONYMOUSIDENTITYTOKEN]);
        link.send(activation, UA_TYPES_ACTIVATESESSIONREQUEST);
        link.send(UA_CreateSubscriptionRequest{}, UA_TYPES_CREATESUBSCRIPTIONREQUEST);
    }

    void call_services(memory_link& link) {
        link.send(UA_ModifySubscriptionRequest{}, UA_TYPES_MODIFYSUBSCRIPTIONREQUEST);
        link.send(UA_SetPublishingModeRequest{}, UA_TYPES_SETPUBLISHINGMODEREQUEST);
        link.send(UA_RepublishRequest{}, UA_TYPES_REPUBLISHREQUEST);
        link.send(UA_TransferSubscriptionsRequest{}, UA_TYPES_TRANSFERSUBSCRIPTIONSREQUEST);
        link.send(UA_DeleteSubscriptionsRequest{}, UA_TYPES_DELETESUBSCRIPTIONSREQUEST);
        link.send(UA_ModifyMonitoredItemsRequest{}, UA_TYPES_MODIFYMONITOREDITEMSREQUEST);
        link.send(UA_SetMonitoringModeRequest{}, UA_TYPES_SETMONITORINGMODEREQUEST);
        link.send(UA_SetTriggeringRequest{}, UA_TYPES_SETTRIGGERINGREQUEST);
        link.send(UA_DeleteMonitoredItemsRequest{}, UA_TYPES_DELETEMONITOREDITEMSREQUEST);
        UA_SubscriptionAcknowledgement message{server_->lastSubscriptionId, 1};
        link.send(UA_PublishRequest{{}, 1, &message}, UA_TYPES_PUBLISHREQUEST);
    }

    /// Monitors the Server object's description and events, and causes one notification of each.
    void notify(memory_link& link) {
        const UA_NodeId node = UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER);
        const UA_NodeId event_type = UA_NODEID_NUMERIC(0, UA_NS0ID_BASEEVENTTYPE);
        UA_QualifiedName field{0, borrow("EventId")};
        UA_SimpleAttributeOperand clause{event_type, 1, &field, UA_ATTRIBUTEID_VALUE, {}};
        UA_EventFilter filter{1, &clause, {}};
        std::array<UA_MonitoredItemCreateRequest, 2> items{
            {{{node, UA_ATTRIBUTEID_DESCRIPTION, {}, {}}, UA_MONITORINGMODE_REPORTING, {}},
             {{node, UA_ATTRIBUTEID_EVENTNOTIFIER, {}, {}}, UA_MONITORINGMODE_REPORTING, {}}}};
        UA_ExtensionObject_setValueNoDelete(&items[1].requestedParameters.filter, &filter,
                                            &UA_TYPES[UA_TYPES_EVENTFILTER]);
        only("sample", [&] {
            link.send(UA_CreateMonitoredItemsRequest{{}, server_->lastSubscriptionId, {}, items.size(), items.data()},
                      UA_TYPES_CREATEMONITOREDITEMSREQUEST);
        });
        only("sample", [&] { UA_Server_writeDescription(server_.get(), node, {{}, borrow("changed")}); });
        UA_NodeId event{};
        check(UA_Server_createEvent(server_.get(), event_type, &event), "make the self-test's event");
        check(UA_Server_triggerEvent(server_.get(), event, node, nullptr, true), "raise the self-test's event");
    }

    std::unique_ptr<UA_Server, release> server_;
    std::set<std::string_view> missed_;
};

} // namespace duraq::open62541::detail
