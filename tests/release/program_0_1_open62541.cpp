// A server written against the open62541 adapter of release 0.1. It must build and pass with every later release, so
// never edit it. It replaces the directory that it is given, and listens nowhere.

#include <duraq/open62541.hpp>

#include <open62541/server.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

using server_handle = std::unique_ptr<UA_Server, decltype(&UA_Server_delete)>;

server_handle new_server() {
    return {UA_Server_new(), UA_Server_delete};
}

void expect(bool holds, const char* claim) {
    if (!holds) throw std::runtime_error{claim};
}

template <class Action>
void expect_error(duraq::errc code, const char* claim, const Action& action) {
    try {
        action();
    } catch (const duraq::error& failure) {
        return expect(failure.code() == code, claim);
    }
    expect(false, claim);
}

bool offers_the_method(UA_Server* server) {
    UA_NodeClass kind{};
    return UA_Server_readNodeClass(server, UA_NODEID_NUMERIC(0, 12749), &kind) == UA_STATUSCODE_GOOD &&
           kind == UA_NODECLASS_METHOD;
}

void with_a_directory(const std::string& directory) {
    const server_handle server = new_server();
    expect_error(duraq::errc::invalid_state, "no statistics without a store",
                 [&] { static_cast<void>(duraq::open62541::statistics(server.get())); });
    duraq::open62541::enable_durable_subscriptions(server.get(), directory);
    expect(offers_the_method(server.get()), "SetSubscriptionDurable is offered");
    const duraq::store_statistics figures = duraq::open62541::statistics(server.get());
    expect(!figures.opened_after_possible_loss, "a new store has lost nothing");
    expect_error(duraq::errc::in_use, "a second call is refused",
                 [&] { duraq::open62541::enable_durable_subscriptions(server.get(), "unused"); });
}

void with_every_option(const std::string& directory) {
    const duraq::open62541::options chosen{
        .max_durable_notification_queue_size = 1000,
        .max_durable_event_queue_size = 100,
        .max_durable_subscription_lifetime_hours = 24,
        .continue_on_restore_failure = false,
        .allow_insecure_transfer = true,
        .store = {.commit_interval = std::chrono::milliseconds{50}, .log = [](duraq::log_level, std::string_view) {}},
        .session_context = [](const duraq::identity& owner) -> std::shared_ptr<void> {
            return std::make_shared<std::string>(owner.user_id);
        },
        .issued_user_id = [](void* context) { return *static_cast<std::string*>(context); }};
    const server_handle server = new_server();
    // The first server has closed this store.
    duraq::open62541::enable_durable_subscriptions(
        server.get(), [&] { return duraq::lmdb_storage{directory}; }, chosen);
    expect(offers_the_method(server.get()), "SetSubscriptionDurable is offered with a storage of the host's");

    const server_handle other = new_server();
    expect_error(duraq::errc::invalid_argument, "manual commits are refused", [&] {
        duraq::open62541::enable_durable_subscriptions(other.get(), directory,
                                                       {1, 1, 1, false, false, {duraq::commit_mode::manual}});
    });
}

} // namespace

int main(int count, char** words) {
    try {
        expect(count == 2, "usage: program_0_1_open62541 DIRECTORY");
        std::filesystem::remove_all(words[1]);
        with_a_directory(words[1]);
        with_every_option(words[1]);
        return 0;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "failed: %s\n", failure.what());
        return 1;
    }
}
