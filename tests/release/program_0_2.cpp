// A program written against what release 0.2 added. It must build and pass with every later release, so never edit it.

#include <duraq/benchmark.hpp>
#include <duraq/duraq.hpp>
#include <duraq/maintenance.hpp>
#include <duraq/publish.hpp>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#define EXPECT(...)                                                                                                    \
    expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__) // NOLINT(*-macro-usage): it quotes its argument

namespace {

using namespace std::chrono_literals;

void expect(bool holds, const char* what) {
    if (!holds) throw std::logic_error{what};
}

void use_benchmark(const std::string& directory) {
    const duraq::benchmark_options sizes{
        .directory = directory, .queues = 2, .values = 200, .sync_every = 100, .repeats = 1};
    duraq::policy_benchmark<double> benchmark{{1.5, 2.5}, sizes};
    benchmark.add<duraq::policies<>>("by its path");
    benchmark.add<duraq::policies<>>("by a function",
                                     [](const std::string& path) { return duraq::lmdb_storage{path}; });
    EXPECT(benchmark.run().find("by a function") != std::string::npos);
}

void use_queues(const std::string& path) {
    bool woken = false;
    duraq::store store{duraq::lmdb_storage{path, {.map_bytes = 1U << 28U, .check_all_pages = true}},
                       {.quota_bytes = 1U << 26U, .file_permissions = 0640, .on_data = [&] { woken = true; }}};
    using reading = std::variant<bool, std::optional<double>>;
    auto level = store.data_queue<reading>("tank/level", {.max_age_ticks = duraq::ticks_per_second * 86'400});
    const std::string notes{store.event_queue<std::string>(std::string(duraq::max_queue_name_bytes, 'n')).name()};
    std::stop_source stop; // NOLINT(misc-const-correctness): only in libstdc++ is request_stop const
    stop.request_stop();
    EXPECT(!level.wait_for_data(1h, stop.get_token()) && store.wait_for_data(1h, stop.get_token()).empty() && !woken);

    level.push({.value = std::optional{2.5}, .status = duraq::status::semantics_changed});
    EXPECT(woken && level.wait_for_data(0ms) && store.wait_for_data(0ms) == std::vector{level.id()});
    EXPECT(level.read(1).at(0).value == reading{std::optional{2.5}} && level.counters().dropped_after_read == 0);
    EXPECT(store.erase_queue(notes) && store.queues().at(0).name == "tank/level");
    EXPECT(level.options().max_age_ticks > 0 && store.statistics().quota_bytes == 1U << 26U);
    EXPECT(duraq::prometheus_metrics(store).find("duraq_") != std::string::npos);
}

/// A policy with only the members that 0.2 asks of a storage that confirms later.
struct confirming_storage : duraq::memory_storage {
    struct at_once : duraq::storage_confirmations {
        [[nodiscard]] bool delays_sync() const noexcept override { return true; }
        void when_confirmed(std::function<void()> done) override { done(); }
        void await_confirmation() override {}
        [[nodiscard]] std::optional<duraq::mirror_status> mirror() const override {
            return duraq::mirror_status{.epoch = 7};
        }
    };

    static constexpr bool durable = true;

    std::shared_ptr<duraq::storage_confirmations> confirmations() { return later; }

    std::shared_ptr<at_once> later = std::make_shared<at_once>();
};

void use_confirmations() {
    duraq::basic_store<duraq::policies<confirming_storage>> store{confirming_storage{}};
    store.data_queue<double>(1).push({.value = 1});
    store.sync();
    EXPECT(store.is_synced(store.last_change()) &&
           store.statistics().mirror.value_or(duraq::mirror_status{}).epoch == 7);
}

void use_keep_rule(const std::string& path) {
    using subscriptions = duraq::subscription_store<double, std::string>;
    subscriptions store{{.durable_subscriptions_enabled = true}, path, {.commits = duraq::commit_mode::manual}};
    const duraq::keep_rule rule = [](const duraq::identity&) {
        return duraq::keep_terms{.lifetime = 1h, .min_queue_size = 500};
    };
    std::vector<std::uint32_t> left;
    std::vector<std::uint32_t> taken_over;
    duraq::publish_engine<subscriptions> engine{
        store,
        {.keep = rule,
         .on_taken_over = [&](std::uint32_t, std::uint32_t item) { taken_over.push_back(item); },
         .on_left = [&](std::uint32_t subscription) { left.push_back(subscription); },
         .report_downtime = true}};
    EXPECT(engine.restore());
    const auto subscribe = [&] {
        const duraq::session_id session = engine.open_session({.token = duraq::token_type::user_name,
                                                               .user_id = "historian",
                                                               .application_uri = "urn:client",
                                                               .security = duraq::security_mode::sign});
        const std::uint32_t id = engine.create_subscription(session, {}).value.id;
        return std::pair{session, engine.create_item(session, id, {.target = {.node = "i=1"}}).value};
    };
    const auto [first_session, first] = subscribe();
    EXPECT(engine.delete_subscription(first_session, first.subscription_id) == duraq::status::good);
    const std::optional<duraq::keep_state> kept =
        store.find_subscription(first.subscription_id).value_or(duraq::subscription_record{}).kept;
    EXPECT(kept && kept->left && left == std::vector{first.subscription_id});
    const duraq::session_id second_session = subscribe().first;
    EXPECT(taken_over == std::vector{first.id} && engine.channel_closed(second_session) == duraq::status::good);
}

static_assert(duraq::status::structure_changed == 0x8000 && duraq::status::bad_filter_not_allowed == 0x8045'0000 &&
              duraq::status::bad_no_communication == 0x8031'0000 &&
              duraq::status::bad_secure_channel_closed == 0x8086'0000);

} // namespace

int main() {
    try {
        const std::filesystem::path directory{"program_0_2.stores"};
        std::filesystem::remove_all(directory);
        std::filesystem::create_directories(directory);
        use_benchmark(directory);
        use_queues(directory / "queues");
        use_confirmations();
        use_keep_rule(directory / "subscriptions");
        return 0;
    } catch (const std::exception& failure) {
        return std::fprintf(stderr, "failed: %s\n", failure.what()), 1;
    }
}
