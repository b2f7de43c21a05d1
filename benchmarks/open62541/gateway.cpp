// Measures duraq-gateway beside a direct connection to the same stock server.

#include "../../examples/support/command_line.hpp"
#include "collector.hpp"
#include "server_process.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <future>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using namespace examples;
using bench::clock_type;
using bench::seconds_since;

struct workload {
    std::uint32_t items = 10'000;
    std::uint32_t rounds = 300;
    std::uint32_t runs = 5;

    /// The server writes this many to each item before it looks at its connections again.
    static constexpr std::uint32_t rounds_a_step = 10;

    [[nodiscard]] std::uint32_t steps() const noexcept { return (rounds + rounds_a_step - 1) / rounds_a_step; }
    [[nodiscard]] std::uint32_t queue_size() const noexcept { return 2 * steps() * rounds_a_step; }
    [[nodiscard]] double values() const noexcept { return 1.0 * items * steps() * rounds_a_step; }
};

double median(std::vector<double> figures) {
    std::ranges::sort(figures);
    return figures[figures.size() / 2];
}

double read_microseconds(UA_Client* client) {
    std::vector<double> times(2000);
    for (double& time : times) {
        const auto start = clock_type::now();
        UA_Variant value{};
        require(UA_Client_readValueAttribute(client, UA_NODEID_NUMERIC(1, 1), &value), "read");
        time = seconds_since(start) * 1e6;
        UA_Variant_clear(&value);
    }
    return median(times);
}

/// Publishes with five requests outstanding, as the gateway does, until a message ends with a negative value.
class end_watch {
public:
    explicit end_watch(UA_Client* client) : client_{client} {}

    void run() {
        const auto deadline = clock_type::now() + std::chrono::minutes{10};
        for (int request = 0; request < 5; ++request) publish({});
        while (outstanding_ != 0) {
            require(UA_Client_run_iterate(client_, 10), "publish");
            if (clock_type::now() > deadline) throw std::runtime_error{"the last value did not come"};
        }
        if (ended == clock_type::time_point{}) throw std::runtime_error{"a Publish request failed"};
    }

    clock_type::time_point ended;

private:
    void publish(UA_SubscriptionAcknowledgement last) {
        const UA_PublishRequest request{{}, last.sequenceNumber != 0 ? 1U : 0U, &last};
        const auto on_response = [](UA_Client*, void* self, UA_UInt32, void* response) {
            static_cast<end_watch*>(self)->take(*static_cast<UA_PublishResponse*>(response));
        };
        if (__UA_Client_AsyncService(client_, &request, &UA_TYPES[UA_TYPES_PUBLISHREQUEST], on_response,
                                     &UA_TYPES[UA_TYPES_PUBLISHRESPONSE], this, nullptr) == UA_STATUSCODE_GOOD)
            ++outstanding_;
    }

    void take(const UA_PublishResponse& response) {
        --outstanding_;
        if (response.responseHeader.serviceResult != UA_STATUSCODE_GOOD || ended != clock_type::time_point{}) return;
        const UA_NotificationMessage& message = response.notificationMessage;
        if (message.notificationDataSize == 0) return publish({});
        const auto& changes = *static_cast<UA_DataChangeNotification*>(message.notificationData->content.decoded.data);
        const UA_Variant& last = changes.monitoredItems[changes.monitoredItemsSize - 1].value.value;
        if (last.data == nullptr || *static_cast<const double*>(last.data) >= 0)
            return publish({response.subscriptionId, message.sequenceNumber});
        ended = clock_type::now();
    }

    UA_Client* client_;
    int outstanding_ = 0;
};

/// From the server's first write until `reader` has the last one. The server sends them in the order of writing.
double values_a_second(const child_server& plc, const bench::collector& reader, const workload& load) {
    const client_handle writer = connect(plc);
    const auto start = clock_type::now();
    auto writing = std::async(std::launch::async, [&] {
        for (std::uint32_t step = 0; step < load.steps(); ++step)
            write_number(writer.get(), "Fill", workload::rounds_a_step);
        double end = -1;
        UA_Variant value{};
        UA_Variant_setScalar(&value, &end, &UA_TYPES[UA_TYPES_DOUBLE]);
        require(UA_Client_writeValueAttribute(writer.get(), UA_NODEID_NUMERIC(1, 1), &value), "write the last value");
    });
    end_watch watch{reader.get()};
    watch.run();
    writing.get();
    return load.values() / std::chrono::duration<double>(watch.ended - start).count();
}

void subscribe(bench::collector& reader, std::uint32_t items, const workload& load) {
    reader.subscribe(100, 10'000);
    reader.monitor(1, items, 0, load.queue_size());
    reader.receive(items);
}

double metric(const std::string& path, const std::string& name) {
    std::ifstream file{path};
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(name + '{')) return std::stod(line.substr(line.rfind(' ')));
    }
    throw std::runtime_error{fmt::format("the metrics lack {}", name)};
}

struct figures {
    std::vector<double> read_us;
    std::vector<double> rates;
    std::vector<double> memory_mib;
};

void run_direct(const workload& load, figures& found) {
    const temporary_directory scratch;
    const child_server plc{bench::server_command(false, scratch / "unused", load.items), scratch / "plc.log"};
    bench::collector reader{plc};
    found.read_us.push_back(read_microseconds(reader.get()));
    subscribe(reader, load.items, load);
    found.rates.push_back(values_a_second(plc, reader, load));
}

/// The kept client is away, so the gateway only records. A second client watches the first item for the end.
void run_gateway(const workload& load, figures& found) {
    const temporary_directory scratch;
    const child_server plc{bench::server_command(false, scratch / "unused", load.items), scratch / "plc.log"};
    const child_server gateway{{DURAQ_GATEWAY, "--upstream", plc.url(), "--store", scratch / "store", "--port", "0",
                                "--allow-insecure", "--anonymous", "--keep-anonymous", "--user", "watcher:secret",
                                "--upstream-queue", std::to_string(load.queue_size()), "--metrics", scratch / "metrics",
                                "--metrics-interval", "3600"},
                               scratch / "gateway.log"};
    bench::collector kept{gateway};
    found.read_us.push_back(read_microseconds(kept.get()));
    subscribe(kept, load.items, load);
    kept.leave(false);

    bench::collector watcher{gateway};
    require(UA_ClientConfig_setAuthenticationUsername(UA_Client_getConfig(watcher.get()), "watcher", "secret"),
            "log in");
    require(UA_Client_activateCurrentSession(watcher.get()), "log in");
    subscribe(watcher, 1, load);
    found.rates.push_back(values_a_second(plc, watcher, load));
    found.memory_mib.push_back(bench::rss_anon_mib(gateway.pid()));
    if (!gateway.stop()) throw std::runtime_error{"the gateway did not stop cleanly"};
    if (metric(scratch / "metrics", "duraq_gateway_upstream_notifications_total") != load.values() + load.items + 1 ||
        metric(scratch / "metrics", "duraq_gateway_upstream_gaps_total") != 0)
        throw std::runtime_error{"the gateway has not recorded every value"};
}

} // namespace

int main(int count, char** words) {
    return run_main("gateway_bench", [&] {
        workload load;
        command_line line{"gateway_bench", "Measures duraq-gateway beside a direct connection, on loopback."};
        line.add_number("--items", load.items, 1, 100'000, "default 10000");
        line.add_number("--rounds", load.rounds, 1, 100'000, "values for each item; default 300");
        line.add_number("--runs", load.runs, 1, 100, "default 5");
        if (!line.read(count, words)) return 0;
        figures direct;
        figures through;
        for (std::uint32_t run = 0; run < load.runs; ++run) {
            run_direct(load, direct);
            run_gateway(load, through);
        }
        fmt::print("| Median of {} runs, {} items | Direct | Gateway | |\n|---|---|---|---|\n", load.runs, load.items);
        fmt::print("| a Read, µs | {:.0f} | {:.0f} | {:+.0f} |\n", median(direct.read_us), median(through.read_us),
                   median(through.read_us) - median(direct.read_us));
        fmt::print("| M values a second, received or recorded | {:.2f} | {:.2f} | {:.2f} x |\n",
                   median(direct.rates) / 1e6, median(through.rates) / 1e6,
                   median(through.rates) / median(direct.rates));
        fmt::print("| the gateway's `RssAnon`, MiB | | {:.0f} | |\n", median(through.memory_mib));
        return 0;
    });
}
