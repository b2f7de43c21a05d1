#pragma once

// Only the headers in this folder use what open62541 keeps private.

#include <open62541/config.h>

#if UA_OPEN62541_VER_MAJOR != 1 || UA_OPEN62541_VER_MINOR != 4 ||                                                      \
    (UA_OPEN62541_VER_PATCH != 11 && UA_OPEN62541_VER_PATCH != 18)
#error "duraq: this open62541 version is untested, and the adapter depends on its internals; use 1.4.11.1 or 1.4.18"
#endif
#if !defined(UA_ENABLE_SUBSCRIPTIONS_EVENTS) || !defined(UA_ENABLE_METHODCALLS) || !defined(UA_GENERATED_NAMESPACE_ZERO)
#error "duraq: build open62541 with subscriptions, events, method calls, and a reduced or full namespace zero"
#endif
#ifdef UA_ENABLE_IMMUTABLE_NODES
#error "duraq: build open62541 without UA_ENABLE_IMMUTABLE_NODES, under which a write cannot be sampled as its owner"
#endif
#if !__has_include(<server/ua_server_internal.h>)
#error "duraq: the adapter needs open62541's source tree, not an installed copy; link the target duraq::open62541"
#endif

#include <server/ua_server_internal.h>
#include <server/ua_services.h>
#include <server/ua_subscription.h>

/// The services that take a session, a request and a response, and that may name a durable subscription.
#define DURAQ_OPEN62541_SERVICES(X)                                                                                    \
    X(CreateSubscription)                                                                                              \
    X(ModifySubscription)                                                                                              \
    X(SetPublishingMode)                                                                                               \
    X(Republish)                                                                                                       \
    X(TransferSubscriptions)                                                                                           \
    X(DeleteSubscriptions)                                                                                             \
    X(CreateMonitoredItems)                                                                                            \
    X(ModifyMonitoredItems)                                                                                            \
    X(SetMonitoringMode)                                                                                               \
    X(SetTriggering)                                                                                                   \
    X(DeleteMonitoredItems)

// The linker's --wrap=NAME sends calls of NAME to __wrap_NAME, and calls of __real_NAME to NAME. So a link that lacks
// one of the options in cmake/open62541.cmake fails.
extern "C" {
#define DURAQ_DECLARE_REAL(name) decltype(Service_##name) __real_Service_##name;
DURAQ_OPEN62541_SERVICES(DURAQ_DECLARE_REAL)
DURAQ_DECLARE_REAL(ActivateSession)
DURAQ_DECLARE_REAL(CloseSession)
DURAQ_DECLARE_REAL(Publish)
#undef DURAQ_DECLARE_REAL
decltype(getSessionById) __real_getSessionById;
decltype(UA_MonitoredItem_processSampledValue) __real_UA_MonitoredItem_processSampledValue;
decltype(UA_Notification_enqueueAndTrigger) __real_UA_Notification_enqueueAndTrigger;
decltype(UA_Server_delete) __real_UA_Server_delete;
decltype(UA_Session_clear) __real_UA_Session_clear;
decltype(UA_Session_detachSubscription) __real_UA_Session_detachSubscription;
decltype(UA_Subscription_delete) __real_UA_Subscription_delete;
decltype(UA_Subscription_removeRetransmissionMessage) __real_UA_Subscription_removeRetransmissionMessage;
}

namespace duraq::open62541::detail {

/// The lock is recursive.
class server_lock {
public:
    explicit server_lock(UA_Server* server) noexcept : server_{server} { lockServer(server_); }
    server_lock(const server_lock&) = delete;
    server_lock& operator=(const server_lock&) = delete;
    ~server_lock() { unlockServer(server_); }

private:
    UA_Server* server_;
};

[[nodiscard]] inline size_t namespace_count(const UA_Server* server) noexcept {
    return server->namespacesSize;
}

[[nodiscard]] inline UA_UInt32& last_subscription_id(UA_Server* server) noexcept {
    return server->lastSubscriptionId;
}

} // namespace duraq::open62541::detail
