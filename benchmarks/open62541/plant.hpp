#pragma once

#include "collector.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>
#include <string>

// A whole plant in one server: many kept items, many absent clients, and large values.
namespace bench {

struct plant_settings {
    std::uint32_t items = 0;
    /// 0 samples at each write.
    double interval_ms = 0;
    std::string directory;
};

/// What stock open62541 cannot do is not a number.
struct plant_figures {
    double create_seconds = NAN;
    double bytes_per_item = NAN;
    double leave_seconds = NAN;
    double restore_seconds = NAN;
    double return_seconds = NAN;
    double drain_stall_ms = NAN;
    double erase_stall_ms = NAN;
    double expiry_stall_ms = NAN;
};

template <std::invocable Work>
double time_of(const Work& work) {
    const auto start = clock_type::now();
    work();
    return seconds_since(start);
}

template <std::invocable Work>
double stall_during(const examples::child_server& server, const Work& work) {
    stall_probe probe{server};
    work();
    return probe.finish_ms();
}

/// Until the server samples nothing any more.
inline void await_no_items(const examples::child_server& server) {
    const collector watcher{server};
    const auto deadline = clock_type::now() + std::chrono::minutes{10};
    for (bool has_items = true; has_items; std::this_thread::sleep_for(std::chrono::milliseconds{50})) {
        if (clock_type::now() > deadline) throw std::runtime_error{"the server still has items"};
        UA_Variant count{};
        examples::require(UA_Client_readValueAttribute(watcher.get(), examples::named_node("Items"), &count), "read");
        has_items = *static_cast<const double*>(count.data) != 0;
        UA_Variant_clear(&count);
    }
}

class plant_run {
public:
    plant_run(const plant_settings& chosen, bool with_duraq)
        : chosen_{&chosen}, with_duraq_{with_duraq}, scratch_{chosen.directory} {}

    plant_figures measure() {
        const double empty_start = time_of([&] { start(long_lifetime); });
        create();
        if (with_duraq_) {
            figures_.leave_seconds = time_of([&] { client_->leave(true); });
            fill();
            server_.reset();
            figures_.restore_seconds = time_of([&] { start(long_lifetime); }) - empty_start;
            figures_.return_seconds = subscribe(lifetime_count);
        } else {
            fill();
        }
        // A timer sees only the last round. A restart adds its report, and the node's initial value.
        const std::uint64_t each = (chosen_->interval_ms == 0 ? rounds : 1) + (with_duraq_ ? 2 : 0);
        figures_.drain_stall_ms = stall_during(*server_, [&] { client_->receive(each * chosen_->items); });
        if (with_duraq_) client_->leave(true);
        figures_.erase_stall_ms = stall_during(*server_, [&] {
            with_duraq_ ? examples::write_number(collector{*server_}.get(), "Erase", 1) : client_->leave(true);
            await_no_items(*server_);
        });
        expire();
        return figures_;
    }

private:
    static constexpr std::uint32_t long_lifetime = 3600;
    static constexpr std::uint32_t lifetime_count = 3600;
    static constexpr std::uint32_t rounds = 10;

    void start(std::uint32_t keep_seconds) {
        client_.reset();
        server_.emplace(server_command(with_duraq_, scratch_ / "store", chosen_->items, keep_seconds),
                        scratch_ / "log");
    }

    /// With equal intervals, stock open62541 is at its fastest: it makes no timer for an item.
    double subscribe(std::uint32_t lifetime) {
        client_.emplace(*server_).subscribe(chosen_->interval_ms != 0 ? chosen_->interval_ms : 100, lifetime);
        return time_of([&] { client_->monitor(1, chosen_->items, chosen_->interval_ms, rounds); });
    }

    void create() {
        const double before = rss_anon_mib(server_->pid());
        figures_.create_seconds = subscribe(lifetime_count);
        client_->receive(chosen_->items);
        figures_.bytes_per_item = (rss_anon_mib(server_->pid()) - before) * (1U << 20U) / chosen_->items;
    }

    void fill() {
        examples::write_number(collector{*server_}.get(), "Fill", rounds);
        std::this_thread::sleep_for(std::chrono::duration<double, std::milli>{2 * chosen_->interval_ms});
    }

    void expire() {
        server_.reset();
        start(2);
        subscribe(chosen_->interval_ms != 0 ? 3 : 20);
        client_->leave(false);
        figures_.expiry_stall_ms = stall_during(*server_, [&] { await_no_items(*server_); });
    }

    const plant_settings* chosen_;
    bool with_duraq_;
    examples::temporary_directory scratch_;
    std::optional<examples::child_server> server_;
    std::optional<collector> client_;
    plant_figures figures_;
};

/// The share of a core that a server takes, with so many subscriptions of ten still nodes whose clients are away.
inline double idle_load(const std::string& directory, bool with_duraq, std::uint32_t subscriptions, double seconds) {
    const examples::temporary_directory scratch{directory};
    const examples::child_server server{server_command(with_duraq, scratch / "store", 10'000, 3600), scratch / "log"};
    collector client{server};
    for (std::uint32_t count = 0; count < subscriptions; ++count) {
        client.subscribe(100, 36'000);
        client.monitor(1 + (10 * count), 10, 0, 1);
    }
    client.leave(false);
    std::this_thread::sleep_for(std::chrono::duration<double>{seconds / 5});
    const double before = processor_seconds(server.pid());
    std::this_thread::sleep_for(std::chrono::duration<double>{seconds});
    return (processor_seconds(server.pid()) - before) / seconds;
}

struct large_figures {
    double drain_seconds;
    double stall_ms;
    double rss_anon_mib;
};

/// A backlog of values of 1 MiB in one item.
inline large_figures drain_large_values(const std::string& directory, bool with_duraq, std::uint32_t count) {
    const examples::temporary_directory scratch{directory};
    const examples::child_server server{server_command(with_duraq, scratch / "store", 1, 3600), scratch / "log"};
    collector client{server};
    // Stock open62541 would put them all into one message, and fail to send that.
    client.subscribe(100, 36'000, 100);
    client.monitor(1, 1, 0, count);
    client.receive(1);
    examples::write_number(client.get(), "FillLarge", count);
    large_figures found{0, 0, rss_anon_mib(server.pid())};
    found.stall_ms = stall_during(server, [&] { found.drain_seconds = time_of([&] { client.receive(count); }); });
    found.rss_anon_mib = std::max(found.rss_anon_mib, rss_anon_mib(server.pid()));
    return found;
}

inline void print_plant_row(std::string_view name, double stock, double ours) {
    const auto cell = [](double value) { return std::isnan(value) ? "" : fmt::format("{:.3g}", value); };
    fmt::print("  {:<44}{:>10}{:>10}{:>10}\n", name, cell(stock), cell(ours), cell(stock > 0 ? ours / stock : NAN));
    std::ignore = std::fflush(stdout);
}

/// `items` is the larger of two sizes, and the other workloads are sized in proportion.
inline void run_plant(const std::string& directory, std::uint32_t items) {
    fmt::print("open62541 {}; kept items, without a pace; default commits, and a sync before each service's answer\n",
               UA_OPEN62541_VERSION);
    fmt::print("  {:<44}{:>10}{:>10}{:>10}\n", "", "stock", "duraq", "ratio");
    for (const plant_settings& chosen : {plant_settings{items / 10, 0, directory},
                                         {items / 10, 1000, directory},
                                         {items, 0, directory},
                                         {items, 1000, directory}}) {
        fmt::print("{} items, sampled {}\n", chosen.items, chosen.interval_ms == 0 ? "at each write" : "every second");
        const plant_figures stock = plant_run{chosen, false}.measure();
        const plant_figures ours = plant_run{chosen, true}.measure();
        const auto row = [&](std::string_view name, double plant_figures::* column) {
            print_plant_row(name, stock.*column, ours.*column);
        };
        row("creating in one request, s", &plant_figures::create_seconds);
        row("RssAnon for each item, bytes", &plant_figures::bytes_per_item);
        row("leaving, s", &plant_figures::leave_seconds);
        row("restoring after a kill, s", &plant_figures::restore_seconds);
        row("returning in one request, s", &plant_figures::return_seconds);
        row("longest Read during the drain, ms", &plant_figures::drain_stall_ms);
        row("longest Read during an erasure, ms", &plant_figures::erase_stall_ms);
        row("longest Read during an expiry, ms", &plant_figures::expiry_stall_ms);
    }
    const std::uint32_t hundredth = std::max(items / 100, 1U);
    const double seconds = std::max(items / 10'000.0, 0.2);
    fmt::print("{} subscriptions without a client\n", hundredth);
    const auto extra_load = [&](bool with_duraq) {
        return 100 *
               (idle_load(directory, with_duraq, hundredth, seconds) - idle_load(directory, with_duraq, 0, seconds));
    };
    print_plant_row("% of a core, beyond that for none", extra_load(false), extra_load(true));
    for (const std::uint32_t count : {std::max(hundredth / 10, 1U), hundredth}) {
        fmt::print("{} values of 1 MiB\n", count);
        const large_figures stock = drain_large_values(directory, false, count);
        const large_figures ours = drain_large_values(directory, true, count);
        print_plant_row("drain, s", stock.drain_seconds, ours.drain_seconds);
        print_plant_row("longest Read during the drain, ms", stock.stall_ms, ours.stall_ms);
        print_plant_row("RssAnon, MiB", stock.rss_anon_mib, ours.rss_anon_mib);
    }
}

} // namespace bench
