// A server with what the example lacks: access control of its own, structures, namespaces that move, and a thread.
// With STOCK it is built without duraq.

#include "../../examples/support/certificates.hpp"
#include "../../examples/support/command_line.hpp"
#include "../../examples/support/plant.hpp"
#include "changes.hpp"
#include "refused_syncs.hpp"
#include "workbench.hpp"

#ifndef STOCK
#include <duraq/open62541.hpp>
#endif

#include <open62541/plugin/accesscontrol_default.h>
#include <open62541/server_config_default.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <set>
#include <thread>
#include <vector>

#include <unistd.h>

namespace {

using namespace examples;

struct settings {
    /// Each is tried in turn. The last also holds the certificate.
    std::vector<std::string> stores;
    std::vector<std::string> namespaces;
    /// Nodes that are not added, users who have been removed, and hooks and terms that are not set.
    std::set<std::string, std::less<>> missing;
    bool count = false;
    /// X has callbacks for reading and writing.
    bool callbacks = false;
    /// A file for workbench::apply_writes().
    std::string writes;
    /// The users whom the keep rule names; an anonymous one has the empty name.
    std::set<std::string, std::less<>> kept;
    std::chrono::seconds keep_for{3600};
    bool live_first = false;
    /// While a file with a user's name exists in this directory, that user has been removed.
    std::filesystem::path removed;
    bool report_downtime = false;
    /// It prints what open62541's callbacks say of subscriptions and items.
    bool watch_items = false;
    bool meter = false;
    /// It starts and stops once before it serves.
    bool start_twice = false;
    /// The server's limits. 0 is none.
    UA_UInt32 subscriptions = 0;
    UA_UInt32 subscriptions_per_session = 4;
    UA_UInt32 items = 0;
};

/// A session's context is its user's name. Anonymous and certificate users have none.
UA_StatusCode activate(UA_Server* /*server*/, UA_AccessControl* /*control*/, const UA_EndpointDescription* /*endpoint*/,
                       const UA_ByteString* /*certificate*/, const UA_NodeId* /*session*/,
                       const UA_ExtensionObject* token, void** context) {
    delete static_cast<std::string*>(std::exchange(*context, nullptr));
    const auto& [type, data] = token->content.decoded;
    if (type == &UA_TYPES[UA_TYPES_USERNAMEIDENTITYTOKEN])
        *context = new std::string{text_of(static_cast<UA_UserNameIdentityToken*>(data)->userName)};
    if (type == &UA_TYPES[UA_TYPES_ISSUEDIDENTITYTOKEN]) {
        const std::string_view secret = text_of(static_cast<UA_IssuedIdentityToken*>(data)->tokenData);
        *context = new std::string{secret.substr(0, secret.find('.'))};
    }
    return UA_STATUSCODE_GOOD;
}

/// Anyone writes. Only alice reads ByContext and ByAttribute, which look her up in the two ways that there are.
UA_Byte access_level(UA_Server* server, UA_AccessControl* /*control*/, const UA_NodeId* session, void* context,
                     const UA_NodeId* node, void* /*node_context*/) {
    const std::string_view name = changes::name_of(*node);
    bool reads = true;
    if (name == "ByContext") reads = context != nullptr && *static_cast<std::string*>(context) == "alice";
    if (name == "ByAttribute") reads = changes::user_of(server, session) == "alice";
    if (name == "X") changes::note_reader(server, session);
    return reads ? 0xFF : 0xFF ^ UA_ACCESSLEVELMASK_READ;
}

server_handle configure(const credentials& own, const settings& chosen) {
    const UA_ByteString certificate = ua_text(own.certificate);
    const UA_ByteString key = ua_text(own.key);
    UA_ServerConfig config{};
    config.logging = warning_logger();
    require(UA_ServerConfig_setDefaultWithSecurityPolicies(&config, 0, &certificate, &key, nullptr, 0, nullptr, 0,
                                                           nullptr, 0),
            "configure");
    accept_all_certificates(config);
    const UA_UsernamePasswordLogin anyone{ua_text("any"), ua_text("any")};
    UA_AccessControl& control = config.accessControl;
    require(UA_AccessControl_default(&config, true, nullptr, 1, &anyone), "set up access control");
    const UA_UserTokenPolicy issued{ua_text("issued"), UA_USERTOKENTYPE_ISSUEDTOKEN, {}, {}, {}};
    require(UA_Array_appendCopy(reinterpret_cast<void**>(&control.userTokenPolicies), &control.userTokenPoliciesSize,
                                &issued, &UA_TYPES[UA_TYPES_USERTOKENPOLICY]),
            "add a token policy");
    control.activateSession = activate;
    control.closeSession = [](UA_Server*, UA_AccessControl*, const UA_NodeId*, void* context) {
        delete static_cast<std::string*>(context);
    };
    control.getUserAccessLevel = access_level;
    set_text(config.applicationDescription.applicationUri, "urn:test:host");
    config.publishingIntervalLimits.min = 2;
    // 1.5.7 does not send its certificate to a client without one, which then cannot encrypt a password.
    config.allowNonePolicyPassword = true;
    config.samplingIntervalLimits.min = 10;
    config.lifeTimeCountLimits.max = 1'000'000;
    config.maxSubscriptions = chosen.subscriptions;
    config.maxSubscriptionsPerSession = chosen.subscriptions_per_session;
    config.maxMonitoredItems = chosen.items == 0 ? 0 : chosen.items + items_for_a_watch;
    config.maxMonitoredItemsPerCall = 100;
    return make_server(config, "127.0.0.1", 0);
}

/// struct { NodeId target; optional QualifiedName name; ExtensionObject next; }, encoded as i=5001.
void add_structure(UA_Server* server, UA_UInt16 space) {
    struct link {
        UA_NodeId target;
        UA_QualifiedName* name;
        UA_ExtensionObject next;
    };
    static std::array<UA_DataTypeMember, 3> members{{{"Target", &UA_TYPES[UA_TYPES_NODEID], 0, false, false},
                                                     {"Name", &UA_TYPES[UA_TYPES_QUALIFIEDNAME], 0, false, true},
                                                     {"Next", &UA_TYPES[UA_TYPES_EXTENSIONOBJECT], 0, false, false}}};
    static UA_DataType type{};
    type.typeName = "Link";
    type.typeId = UA_NODEID_NUMERIC(space, 5000);
    type.binaryEncodingId = UA_NODEID_NUMERIC(space, 5001);
    type.memSize = sizeof(link);
    type.typeKind = UA_DATATYPEKIND_OPTSTRUCT;
    type.membersSize = members.size();
    type.members = members.data();
    static UA_DataTypeArray types{nullptr, 1, &type, false};
    UA_Server_getConfig(server)->customDataTypes = &types;
}

void add_nodes(UA_Server* server, const settings& chosen, UA_UInt16 space) {
    const auto add = [&](std::string_view name, const UA_NodeId& parent, const UA_DataType& type, void* first) {
        if (chosen.missing.contains(name)) return;
        UA_VariableAttributes variable = UA_VariableAttributes_default;
        variable.accessLevel = 0xFF;
        variable.dataType = type.typeId;
        if (first != nullptr) UA_Variant_setScalar(&variable.value, first, &type);
        require(UA_Server_addVariableNode(server, named_node(name, space), parent, standard_node(UA_NS0ID_HASCOMPONENT),
                                          {0, ua_text(name)}, standard_node(UA_NS0ID_BASEDATAVARIABLETYPE), variable,
                                          nullptr, nullptr),
                "add a variable");
    };
    const UA_NodeId folder = standard_node(UA_NS0ID_OBJECTSFOLDER);
    double zero = 0;
    UA_Range range{0, 200};
    for (const char* name : {"A", "B", "ByContext", "ByAttribute", "Counter"})
        add(name, folder, UA_TYPES[UA_TYPES_DOUBLE], &zero);
    add("Any", folder, UA_TYPES[UA_TYPES_VARIANT], nullptr);
    add("Duration", folder, UA_TYPES[UA_TYPES_DURATION], &zero);
    add("EURange", named_node("A", space), UA_TYPES[UA_TYPES_RANGE], &range);
}

void enable_durability([[maybe_unused]] UA_Server* server, const settings& chosen) {
#ifdef STOCK
    std::filesystem::create_directories(chosen.stores.back());
#else
    duraq::open62541::options options{.allow_insecure_transfer = !chosen.missing.contains("insecure_transfer")};
    options.store.log = [](duraq::log_level, std::string_view line) { fmt::print(stderr, "duraq: {}\n", line); };
    if (!chosen.missing.contains("session_context")) {
        options.session_context = [&chosen](const duraq::identity& owner) -> std::shared_ptr<void> {
            const bool is_removed = !chosen.removed.empty() && is_regular_file(chosen.removed / owner.user_id);
            if (is_removed || chosen.missing.contains(owner.user_id)) throw std::runtime_error{"no such user"};
            return std::make_shared<std::string>(owner.user_id);
        };
    }
    if (!chosen.missing.contains("issued_user_id"))
        options.issued_user_id = [](void* context) { return *static_cast<std::string*>(context); };
    options.report_downtime = chosen.report_downtime;
    if (!chosen.kept.empty()) {
        options.keep = [&chosen](const duraq::identity& who) -> std::optional<duraq::keep_terms> {
            if (!chosen.kept.contains(who.user_id)) return std::nullopt;
            duraq::keep_terms terms{
                .lifetime = chosen.keep_for, .min_queue_size = 5000, .live_first = chosen.live_first};
            if (chosen.missing.contains("pace")) terms.pace.reset();
            return terms;
        };
    }
    for (const std::string& directory : chosen.stores) {
        try {
            duraq::open62541::enable_durable_subscriptions(server, directory, options);
        } catch (const duraq::error& failure) {
            fmt::print(stderr, "refused: {}\n", failure.what());
        }
    }
#endif
}

/// Raises one event from each of two new objects.
void start_machines(UA_Server* server, UA_UInt16 space) {
    for (const char* name : {"Pump", "Valve"}) {
        require(UA_Server_addObjectNode(server, named_node(name, space), standard_node(UA_NS0ID_OBJECTSFOLDER),
                                        standard_node(UA_NS0ID_ORGANIZES), {space, ua_text(name)},
                                        standard_node(UA_NS0ID_BASEOBJECTTYPE), {}, nullptr, nullptr),
                "add an object");
        require(raise_event(server, {named_node(name, space), ua_text(name), 100, {}}), "raise an event");
    }
}

void count_up(const std::stop_token& stop, UA_Server* server, UA_UInt16 space) {
    for (double next = 1; !stop.stop_requested(); ++next) {
        UA_Variant value{};
        UA_Variant_setScalar(&value, &next, &UA_TYPES[UA_TYPES_DOUBLE]);
        UA_Server_writeValue(server, named_node("Counter", space), value);
        std::this_thread::sleep_for(std::chrono::microseconds{200});
    }
}

settings parse(int count, char** words) {
    settings chosen;
    command_line line{"host"};
    line.add_repeatable("--store", [&](const std::string& path) { chosen.stores.insert(chosen.stores.begin(), path); });
    line.add_repeatable("--namespace", [&](const std::string& uri) { chosen.namespaces.push_back(uri); });
    line.add_repeatable("--without", [&](const std::string& name) { chosen.missing.insert(name); });
    line.add_repeatable("--keep", [&](const std::string& user) { chosen.kept.insert(user); });
    line.add_flag("--count", chosen.count);
    line.add_flag("--callbacks", chosen.callbacks);
    line.add_option("--writes", chosen.writes);
    line.add_number("--keep-seconds", chosen.keep_for, 0, UINT32_MAX);
    line.add_flag("--live-first", chosen.live_first);
    line.add_option("--removed", chosen.removed);
    line.add_option("--banned", changes::state().banned);
    line.add_flag("--watch-items", chosen.watch_items);
    line.add_flag("--meter", chosen.meter);
    line.add_flag("--start-twice", chosen.start_twice);
    line.add_option("--refuse-syncs-while", refusal_marker());
    line.add_flag("--report-downtime", chosen.report_downtime);
    line.add_number("--subscriptions", chosen.subscriptions, 0, UINT32_MAX);
    line.add_number("--subscriptions-per-session", chosen.subscriptions_per_session, 0, UINT32_MAX);
    line.add_number("--items", chosen.items, 0, UINT32_MAX);
    // The tests give it some of the example server's flags.
    line.allow_extras();
    line.parse(count, words);
    return chosen;
}

} // namespace

int main(int count, char** words) {
    return run_main("host", [&] {
        const settings chosen = parse(count, words);
        const credentials own{chosen.stores.back(), "urn:test:host", "127.0.0.1"};
        const server_handle server = configure(own, chosen);
        for (const std::string& uri : chosen.namespaces) UA_Server_addNamespace(server.get(), uri.c_str());
        const UA_UInt16 space = UA_Server_addNamespace(server.get(), "urn:test:nodes");
        add_structure(server.get(), space);
        add_nodes(server.get(), chosen, space);
        workbench::add_nodes(server.get());
        if (!chosen.writes.empty()) workbench::apply_writes(server.get(), chosen.writes);
        const UA_ValueCallback nothing{[](auto...) {}, [](auto...) {}};
        if (chosen.callbacks)
            require(UA_Server_setVariableNode_valueCallback(server.get(), named_node("X"), nothing), "add callbacks");
        plant simulated{server.get()};
        workbench::add_method(server.get(), "Line", "Change", changes::change);
        if (chosen.meter) changes::add_meter(server.get());
        if (chosen.watch_items) changes::watch_items(server.get());
        enable_durability(server.get(), chosen);
        own.keep();
        start_machines(server.get(), space);
        std::jthread counter;
        if (chosen.count) counter = std::jthread{count_up, server.get(), space};
        if (chosen.start_twice) changes::start_and_stop(server.get());
        serve(server.get());
        return 0;
    });
}
