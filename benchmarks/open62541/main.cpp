// Builds the same backlog in open62541 with and without duraq, and drains it to open62541's own client.
// With --plant it runs the workloads of plant.hpp instead.

#include "../../examples/support/command_line.hpp"
#include "plant.hpp"

#include <open62541/client_subscriptions.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace {

using namespace examples;
using namespace bench;

struct settings {
    std::uint32_t items = 1000;
    std::uint64_t values = 5'000'000;
    std::uint16_t requests = 10;
    std::uint64_t runs = 3;
    std::uint32_t plant_items = 0;
    std::string directory = ".";
};

struct figures {
    double rss_anon_mib;
    double filled_per_second;
    double drained_per_second;
};

/// Each item must count up from 0.
struct tally {
    std::vector<double> next;
    std::uint64_t received = 0;
    bool in_order = true;
    clock_type::time_point first{};

    static void on_value(UA_Client* /*client*/, UA_UInt32 /*subscription*/, void* self, UA_UInt32 /*item*/,
                         void* expected, UA_DataValue* sample) {
        auto& own = *static_cast<tally*>(self);
        if (own.received++ == 0) own.first = clock_type::now();
        own.in_order = own.in_order && sample->status == UA_STATUSCODE_GOOD && sample->value.data != nullptr &&
                       *static_cast<double*>(sample->value.data) == (*static_cast<double*>(expected))++;
    }
};

double per_second(std::uint64_t count, clock_type::time_point start) {
    return static_cast<double>(count) / std::chrono::duration<double>(clock_type::now() - start).count();
}

/// With publishing off.
UA_UInt32 subscribe(UA_Client* client, bool durable, std::uint32_t queue_size, tally& seen) {
    const UA_CreateSubscriptionResponse created =
        UA_Client_Subscriptions_create(client, {{}, 100, 1'000'000, 10, 0, false, 0}, &seen, nullptr, nullptr);
    require(created.responseHeader.serviceResult, "subscribe");
    if (durable) set_durable(client, created.subscriptionId, 1);
    for (std::uint32_t item = 0; item < seen.next.size(); ++item) {
        const UA_MonitoredItemCreateRequest request{{UA_NODEID_NUMERIC(1, item + 1), UA_ATTRIBUTEID_VALUE, {}, {}},
                                                    UA_MONITORINGMODE_REPORTING,
                                                    {0, 0, {}, queue_size, true}};
        require(UA_Client_MonitoredItems_createDataChange(client, created.subscriptionId, UA_TIMESTAMPSTORETURN_BOTH,
                                                          request, &seen.next[item], tally::on_value, nullptr)
                    .statusCode,
                "monitor a node");
    }
    return created.subscriptionId;
}

figures measure(const settings& chosen, bool durable) {
    const temporary_directory scratch{chosen.directory};
    const child_server server{server_command(durable, scratch / "store", chosen.items), scratch / "log"};
    tally seen{std::vector<double>(chosen.items)};
    const client_handle client = connect(server);
    UA_Client_getConfig(client.get())->outStandingPublishRequests = chosen.requests;
    const auto each = static_cast<std::uint32_t>(chosen.values / chosen.items);
    const std::uint64_t total = std::uint64_t{each} * chosen.items;
    UA_UInt32 id = subscribe(client.get(), durable, each, seen);

    figures result{};
    const auto start = clock_type::now();
    write_number(client.get(), "Fill", each - 1);
    result.filled_per_second = per_second(total, start);
    result.rss_anon_mib = rss_anon_mib(server.pid());

    UA_SetPublishingModeResponse enabled = UA_Client_Subscriptions_setPublishingMode(client.get(), {{}, true, 1, &id});
    require(enabled.responseHeader.serviceResult, "enable publishing");
    UA_SetPublishingModeResponse_clear(&enabled);
    const auto deadline = clock_type::now() + std::chrono::minutes{10};
    while (seen.received < total && seen.in_order && clock_type::now() < deadline)
        require(UA_Client_run_iterate(client.get(), 100), "receive");
    result.drained_per_second = per_second(total, seen.first);
    if (seen.received != total || !seen.in_order)
        throw std::runtime_error{fmt::format("a value is missing or out of order, {} of {} in", seen.received, total)};
    result.rss_anon_mib = std::max(result.rss_anon_mib, rss_anon_mib(server.pid()));
    return result;
}

void print_row(std::string_view name, std::span<figures> stock, std::span<figures> durable, double figures::* column,
               double unit) {
    const auto summary = [&](std::span<figures> runs) {
        std::ranges::sort(runs, {}, column);
        return fmt::format("{:.2f} ({:.2f} to {:.2f})", runs[runs.size() / 2].*column / unit,
                           runs.front().*column / unit, runs.back().*column / unit);
    };
    const std::string cells = fmt::format("{:<30}{:<30}", summary(stock), summary(durable));
    const std::size_t middle = stock.size() / 2;
    fmt::print("{:<20}{}{:.3f}\n", name, cells, durable[middle].*column / stock[middle].*column);
}

int run(int count, char** words) {
    settings chosen;
    command_line line{"open62541_bench"};
    line.add_number("--items", chosen.items, 1, 40'000, "monitored items (1000)");
    line.add_number("--values", chosen.values, 1, 100'000'000, "the backlog, over all items (5000000)");
    line.add_number("--requests", chosen.requests, 1, 100,
                    "Publish requests that the client keeps outstanding (10, its own default)");
    line.add_number("--runs", chosen.runs, 1, 100, "of each server, in turns; medians are reported (3)");
    line.add_number("--plant", chosen.plant_items, 10, 100'000,
                    "measure a plant of up to so many kept items instead, such as 100000");
    line.add_option("--dir", chosen.directory, "where the store is made (the current directory)");
    if (!line.read(count, words)) return 0;
    if (chosen.plant_items != 0) return run_plant(chosen.directory, chosen.plant_items), 0;
    if (chosen.values < chosen.items) throw usage_error{"--values must be at least --items"};
    std::vector<figures> stock;
    std::vector<figures> durable;
    while (stock.size() < chosen.runs) {
        stock.push_back(measure(chosen, false));
        durable.push_back(measure(chosen, true));
    }
    fmt::print("open62541 {}; {} values over {} items; {} requests outstanding; median and range of {} runs\n",
               UA_OPEN62541_VERSION, chosen.values / chosen.items * chosen.items, chosen.items, chosen.requests,
               chosen.runs);
    fmt::print("{:<20}{:<30}{:<30}{}\n", "", "stock", "duraq, synced before sending", "ratio");
    print_row("RssAnon, MiB", stock, durable, &figures::rss_anon_mib, 1);
    print_row("drain, M values/s", stock, durable, &figures::drained_per_second, 1e6);
    print_row("fill, M values/s", stock, durable, &figures::filled_per_second, 1e6);
    return 0;
}

} // namespace

int main(int count, char** words) {
    return run_main("open62541_bench", [&] { return run(count, words); });
}
