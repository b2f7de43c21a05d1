#pragma once

#include "open62541_server.hpp"

#include <duraq/open62541.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace examples {

/// The object `Administration`, whose methods list and erase durable subscriptions. duraq checks no rights for that, so
/// this does: only sessions that logged in as one of the named users may call them. A process has one of these.
class administration {
public:
    static void add_to(UA_Server* server, std::set<std::string> users) {
        administrators = std::move(users);
        UA_AccessControl& control = UA_Server_getConfig(server)->accessControl;
        stock_activate = std::exchange(control.activateSession, activate);
        stock_close = std::exchange(control.closeSession, close);

        UA_ObjectAttributes object = UA_ObjectAttributes_default;
        object.displayName.text = ua_text(object_name);
        require(UA_Server_addObjectNode(server, named_node(object_name), standard_node(UA_NS0ID_OBJECTSFOLDER),
                                        standard_node(UA_NS0ID_ORGANIZES), {1, ua_text(object_name)},
                                        standard_node(UA_NS0ID_BASEOBJECTTYPE), object, nullptr, nullptr),
                "add the administration");
        const UA_Argument subscription = argument("SubscriptionId", UA_TYPES_UINT32, UA_VALUERANK_SCALAR);
        const UA_Argument item = argument("MonitoredItemId", UA_TYPES_UINT32, UA_VALUERANK_SCALAR);
        add_method<list>(server, "ListSubscriptions", {},
                         {argument("Lines", UA_TYPES_STRING, UA_VALUERANK_ONE_DIMENSION)});
        add_method<erase_subscription>(server, "EraseSubscription", {subscription}, {});
        add_method<erase_kept_item>(server, "EraseKeptItem", {subscription, item}, {});
    }

private:
    using method = UA_StatusCode (*)(UA_Server*, const UA_Variant* input, UA_Variant* output);

    static UA_StatusCode list(UA_Server* server, const UA_Variant* /*input*/, UA_Variant* output) {
        std::vector<std::string> lines;
        for (const auto& one : duraq::open62541::list_subscriptions(server)) {
            const std::string end = one.expires != 0 ? duraq::to_iso_string(one.expires) : "now";
            lines.push_back(fmt::format("subscription {} of '{}'{}: {}", one.id, duraq::printable(one.owner.user_id),
                                        one.kept ? ", kept" : "", one.connected ? "connected" : "expires " + end));
            for (const auto& item : one.items)
                lines.push_back(
                    fmt::format("item {} on {}: {} values", item.id, duraq::printable(item.node), item.values));
        }
        std::vector<UA_String> views(lines.size());
        std::ranges::transform(lines, views.begin(), [](const std::string& line) { return ua_text(line); });
        return UA_Variant_setArrayCopy(output, views.data(), views.size(), &UA_TYPES[UA_TYPES_STRING]);
    }

    static UA_StatusCode erase_subscription(UA_Server* server, const UA_Variant* input, UA_Variant* /*output*/) {
        const bool found = duraq::open62541::erase_subscription(server, id_in(input[0]));
        return found ? UA_STATUSCODE_GOOD : UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID;
    }

    static UA_StatusCode erase_kept_item(UA_Server* server, const UA_Variant* input, UA_Variant* /*output*/) {
        const bool found = duraq::open62541::erase_kept_item(server, id_in(input[0]), id_in(input[1]));
        return found ? UA_STATUSCODE_GOOD : UA_STATUSCODE_BADMONITOREDITEMIDINVALID;
    }

    /// No subscription or item has the id 0.
    static std::uint32_t id_in(const UA_Variant& input) noexcept {
        return UA_Variant_hasScalarType(&input, &UA_TYPES[UA_TYPES_UINT32]) ? *static_cast<UA_UInt32*>(input.data) : 0;
    }

    template <method Serve>
    static UA_StatusCode if_allowed(UA_Server* server, const UA_NodeId* session, void* /*session_context*/,
                                    const UA_NodeId* /*method*/, void* /*method_context*/, const UA_NodeId* /*object*/,
                                    void* /*object_context*/, std::size_t /*input_size*/, const UA_Variant* input,
                                    std::size_t /*output_size*/, UA_Variant* output) noexcept {
        if (std::ranges::none_of(sessions, is(session))) return UA_STATUSCODE_BADUSERACCESSDENIED;
        try {
            return Serve(server, input, output);
        } catch (const std::exception& failure) {
            std::fprintf(stderr, "administration: %s\n", failure.what());
            return UA_STATUSCODE_BADINVALIDSTATE;
        }
    }

    static UA_Argument argument(std::string_view name, std::size_t type, UA_Int32 rank) {
        UA_Argument made{};
        made.name = ua_text(name);
        made.dataType = UA_TYPES[type].typeId;
        made.valueRank = rank;
        return made;
    }

    template <method Serve>
    static void add_method(UA_Server* server, std::string_view name, const std::vector<UA_Argument>& input,
                           const std::vector<UA_Argument>& output) {
        UA_MethodAttributes attributes = UA_MethodAttributes_default;
        attributes.displayName.text = ua_text(name);
        attributes.executable = attributes.userExecutable = true;
        require(UA_Server_addMethodNode(server, named_node(name), named_node(object_name),
                                        standard_node(UA_NS0ID_HASCOMPONENT), {1, ua_text(name)}, attributes,
                                        if_allowed<Serve>, input.size(), input.data(), output.size(), output.data(),
                                        nullptr, nullptr),
                "add a method");
    }

    /// A session's id is a GUID, so a plain copy of it owns nothing.
    struct is {
        explicit is(const UA_NodeId* session) noexcept : wanted{session} {}
        bool operator()(const UA_NodeId& other) const noexcept { return UA_NodeId_equal(wanted, &other); }
        const UA_NodeId* wanted;
    };

    /// A session can be activated again as another user, so each activation decides anew.
    static UA_StatusCode activate(UA_Server* server, UA_AccessControl* control, const UA_EndpointDescription* endpoint,
                                  const UA_ByteString* certificate, const UA_NodeId* session,
                                  const UA_ExtensionObject* token, void** context) noexcept {
        std::erase_if(sessions, is(session));
        const UA_StatusCode outcome = stock_activate(server, control, endpoint, certificate, session, token, context);
        if (outcome != UA_STATUSCODE_GOOD || token->encoding < UA_EXTENSIONOBJECT_DECODED ||
            token->content.decoded.type != &UA_TYPES[UA_TYPES_USERNAMEIDENTITYTOKEN])
            return outcome;
        const auto& login = *static_cast<const UA_UserNameIdentityToken*>(token->content.decoded.data);
        try {
            if (administrators.contains(std::string{text_of(login.userName)})) sessions.push_back(*session);
        } catch (const std::bad_alloc&) {
            return UA_STATUSCODE_BADOUTOFMEMORY;
        }
        return outcome;
    }

    static void close(UA_Server* server, UA_AccessControl* control, const UA_NodeId* session, void* context) noexcept {
        std::erase_if(sessions, is(session));
        stock_close(server, control, session, context);
    }

    static constexpr std::string_view object_name = "Administration";

    // open62541's access control has no place for a second context.
    static inline std::set<std::string> administrators;
    static inline std::vector<UA_NodeId> sessions;
    static inline decltype(UA_AccessControl::activateSession) stock_activate = nullptr;
    static inline decltype(UA_AccessControl::closeSession) stock_close = nullptr;
};

} // namespace examples
