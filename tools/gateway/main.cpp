// duraq-gateway: stands before an OPC UA server, and gives its clients durable subscriptions.

#include "../../examples/support/program.hpp"
#include "front_server.hpp"
#include "metrics_file.hpp"
#include "relay.hpp"
#include "settings.hpp"
#include "store.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>

#include <unistd.h>

namespace {

using namespace gateway;

std::string host_name() {
    std::array<char, 256> name{};
    return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

examples::credentials load_credentials(const settings& chosen) {
    const bool is_everywhere = chosen.address == "0.0.0.0" || chosen.address == "::";
    examples::credentials own{chosen.store, fmt::format("urn:{}:duraq-gateway", host_name()),
                              is_everywhere ? host_name() : chosen.address, "duraq-gateway"};
    if (const certificate shown{own.certificate}; !shown || shown.application_uri().empty()) {
        throw std::runtime_error{fmt::format(
            "{}/server_certificate.der is no certificate with an ApplicationUri; remove it to get a new one",
            chosen.store)};
    }
    return own;
}

/// Silent unless --verbose: open62541 warns at each attempt to connect, and the gateway logs the causes itself.
UA_Logger stack_logger(const settings& chosen) {
    if (!chosen.is_verbose) return {[](void*, UA_LogLevel, UA_LogCategory, const char*, va_list) {}, nullptr, nullptr};
    return *examples::warning_logger<UA_LOGLEVEL_INFO>();
}

duraq::open62541::options store_options(const settings& chosen, feed_table& feeds) {
    duraq::open62541::options options{.max_durable_notification_queue_size = 1'000'000,
                                      .max_durable_event_queue_size = 1'000'000,
                                      .max_durable_subscription_lifetime_hours = 720,
                                      .allow_insecure_transfer = chosen.allows_insecure,
                                      .keep = [&chosen](const duraq::identity& who) { return chosen.terms_for(who); },
                                      .source = &feeds};
    options.store.log = event_log::write;
    options.store.quota_bytes = chosen.quota_mebibytes << 20U;
    options.store.commit_interval = chosen.sync_interval;
    options.store.memory_budget_bytes = std::size_t{48} << 20U;
    return options;
}

void serve(const front_server& front, outbox& network, const upstream_link& link, relay& both_sides) {
    UA_EventLoop& loop = front.loop();
    const auto turn = [&] {
        // Nothing wakes the loop when a socket has room again, so wait only briefly while bytes are unsent.
        loop.run(&loop, network.empty() ? 20 : 1);
        both_sides.turn();
        network.flush();
    };
    // Wait for the first attempt before listening, or early clients would be told that the upstream is down.
    const time_point latest = steady_clock::now() + std::chrono::seconds{3};
    while (!examples::stopping && !link.is_up() && !link.is_down() && steady_clock::now() < latest) turn();
    fmt::print("listening on {}\n", front.listen());
    std::fflush(stdout);
    while (!examples::stopping) turn();
}

void run(const settings& chosen) {
    for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { examples::stopping = true; });
    std::signal(SIGPIPE, SIG_IGN);
    event_log log;
    UA_Logger stack_log = stack_logger(chosen);
    const examples::credentials own = load_credentials(chosen);
    const std::filesystem::path certificates = std::filesystem::path{chosen.store} / "certificates";
    trust_list trusted_clients{certificates / "clients", "a client", log};
    trust_list trusted_upstream{certificates / "upstream", "the upstream server", log};

    figures counted{};
    feed_table feeds;
    upstream_state state{feeds, counted, log};
    feeds.on_attached = [&state] { state.load(); };
    front_server front{chosen, own, trusted_clients, stack_log, log};
    open_store(front.get(), chosen.store, store_options(chosen, feeds));
    own.keep();
    trusted_clients.make_folders();
    trusted_upstream.make_folders();
    if (chosen.allows_insecure)
        log(log_level::warning,
            "--allow-insecure is set: whoever can listen to the network can read passwords and values");

    std::optional<metrics_file> metrics;
    if (!chosen.metrics_file.empty()) metrics.emplace(chosen, front.get(), counted, log);
    outbox network{front.loop()};
    upstream_link link{chosen, own, trusted_upstream, front.loop(), network, stack_log, log};
    relay both_sides{{&chosen, &link, &state, &feeds, &counted, &log}, front};
    serve(front, network, link, both_sides);
}

} // namespace

int main(int count, char** words) {
    return examples::run_main("duraq-gateway", [&] {
        if (const std::optional<settings> chosen = read_settings(count, words)) run(*chosen);
        return 0;
    });
}
