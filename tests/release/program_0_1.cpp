// A program written against release 0.1. It must build and pass with every later release, so never edit it.

#include <duraq/conformance.hpp>
#include <duraq/duraq.hpp>
#include <duraq/failover.hpp>
#include <duraq/maintenance.hpp>
#include <duraq/publish.hpp>
#include <duraq/serializer/boost.hpp>
#include <duraq/storage/encrypted.hpp>
#include <duraq/storage/redis.hpp>
#include <duraq/subscriptions.hpp>

#include <boost/serialization/string.hpp>

#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#define EXPECT(...)                                                                                                    \
    expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__) // NOLINT(*-macro-usage): it quotes its argument

namespace {

using namespace std::chrono_literals;

struct plant_alarm {
    std::string text;

    void serialize(auto& archive, unsigned /*version*/) { archive & text; }
};

struct own_value {
    float level = 0;
};

} // namespace

template <>
inline constexpr std::string_view duraq::stored_name<plant_alarm> = "plant.alarm";

template <>
struct duraq::data_value_traits<own_value> {
    using payload_type = float;
    static data_value<float> to_data_value(const own_value& own) { return {.value = own.level}; }
    static own_value from_data_value(const data_value<float>& stored) { return {stored.value}; }
};

namespace {

void expect(bool holds, const char* what) {
    if (!holds) throw std::logic_error{what};
}

std::optional<duraq::errc> code_of(const auto& action) {
    try {
        action();
        return std::nullopt;
    } catch (const duraq::error& failure) {
        return failure.code();
    }
}

/// A policy with only the members that 0.1 asks for.
struct own_storage {
    static constexpr bool durable = true;

    [[nodiscard]] static std::string name() { return "own"; }
    [[nodiscard]] std::optional<std::string> get(std::string_view key) const { return records.get(key); }
    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) const {
        records.scan(from, to, each);
    }
    void apply(std::span<const duraq::storage_write> writes) { records.apply(writes); }

    duraq::memory_storage records;
};

struct own_shared_storage : own_storage {
    static void claim(duraq::writer_claim /*claim*/) {}
    static duraq::writer_claim promote() { return {.store_id = 1, .epoch = 2}; }
};

void use_queues(const std::string& path) {
    duraq::store store{path,
                       {.commits = duraq::commit_mode::background,
                        .commit_interval = 50ms,
                        .memory_budget_bytes = 1U << 24U,
                        .when_busy = duraq::when_busy::wait,
                        .quota_bytes = 1U << 26U,
                        .when_full = duraq::when_full::refuse,
                        .skip_damaged_blocks = false,
                        .log = duraq::log_to_stderr,
                        .on_synced = [] {}}};
    auto values = store.data_queue<double>(
        1, {.capacity = 3, .discard = duraq::discard::oldest, .keep_diagnostics = true, .sampling_interval_ticks = 0});
    values.push(
        {.value = 1, .status = duraq::status::good, .source_time = duraq::now(), .server_time = 0, .diagnostics = ""});
    values.push_all(std::vector<duraq::data_value<double>>{{.value = 2}, {.value = 3}, {.value = 4}});
    values.overwrite_newest({.value = 5});
    EXPECT(values.size() == values.capacity() && values.counters().dropped == 1 && values.durable());
    EXPECT(values.peek_oldest().value_or(duraq::data_value<double>{}).overflow() && values.peek_newest());
    EXPECT(values.read(2).size() == 2 && duraq::status::has_overflow(values.read(1).front().status));
    values.consume(1);
    values.begin_restore();
    values.clear();
    values.abort_restore();
    values = store.data_queue<double>(1);
    values.resize(10);
    EXPECT(values.options().capacity == 10 && values.id() == 1 && values.last_pushed());

    auto alarms = store.event_queue<plant_alarm, duraq::boost_serializer>(2);
    store.atomically([&] {
        alarms.push({"hot"}, duraq::event_key{7});
        alarms.mark_gap();
    });
    const std::vector<duraq::queued_event<plant_alarm>> events = alarms.pop(9);
    EXPECT(events.size() == 2 && events[0].value.text == "hot" && events[1].overflow && alarms.empty());
    alarms.erase();
    auto levels = duraq::queue_factory{store}.data_queue<own_value>(3, true);
    levels.push({1.5F});
    EXPECT(levels.pop(1).at(0).level == 1.5F);

    const duraq::change_id change = store.last_change();
    store.request_commit();
    store.sync();
    EXPECT(store.is_synced(change) && store.commit() && store.statistics().committed_bytes > 0);
    EXPECT(store.queues().front().kind == duraq::queue_kind::data && !store.erase_queue(9));
    EXPECT(!fmt::format("{} {}", store.statistics(), duraq::errc::busy).empty() && duraq::printable("a") == "a");
    store.close();
    EXPECT(code_of([&] { values.pop(); }) == duraq::errc::closed);
}

void use_maintenance(const std::string& path) {
    const duraq::progress_sink progress = [](std::uint64_t, std::uint64_t) {};
    EXPECT(duraq::verify_store(path, progress).empty() && duraq::salvage_store(path, path + ".salvaged").empty());
    EXPECT(duraq::erase_queue(path, 3) && !duraq::erase_subscription(path, 1));
    duraq::compact_store(path);
    duraq::export_store(path, path + ".archive");
    duraq::import_store(path + ".archive", path + ".imported");
    const duraq::store_reader reader{path + ".imported"};
    std::vector<double> found;
    reader.read_queue(0, 1, [&](const duraq::stored_value& one) { found.push_back(std::get<double>(one.value)); });
    EXPECT(found == std::vector<double>{3, 5} && reader.queues().at(0).info.size == 2 &&
           reader.subscriptions().empty());
}

using subscriptions = duraq::subscription_store<double, std::string>;
const duraq::subscription_config config{.durable_subscriptions_enabled = true,
                                        .max_durable_subscription_lifetime_hours = 24};
const duraq::identity owner{.token = duraq::token_type::user_name,
                            .user_id = "operator",
                            .application_uri = "urn:client",
                            .security = duraq::security_mode::sign};

void use_publish_engine(const std::string& path) {
    subscriptions store{config, path, {.commits = duraq::commit_mode::manual}};
    duraq::ticks time = 1;
    duraq::publish_engine<subscriptions> engine{store, {.steady_clock = [&] { return time; }}};
    EXPECT(engine.restore());
    duraq::session_id session = engine.open_session(owner);
    const std::uint32_t id = engine.create_subscription(session, {.publishing_interval_ms = 100}).value.id;
    EXPECT(engine.set_subscription_durable(session, id, 48).value == 24);
    const auto item = engine.create_item(
        session, id,
        {.target = {.namespace_uri = "urn:plant", .node = "i=1"}, .settings = {.client_handle = 4, .queue_size = 10}});
    EXPECT(engine.sample(id, item.value.id, {.value = 1}) == duraq::status::good);
    engine.close_session(session, false);
    session = engine.open_session(owner);
    EXPECT(engine.transfer(session, id, false));
    engine.publish(session, 9, {});
    time += duraq::ticks_per_second;
    EXPECT(engine.poll().empty() && engine.waits_for_disk());
    store.store().sync();
    const auto response = engine.poll().at(0);
    EXPECT(response.request_handle == 9 && response.message.data_changes.at(0).client_handle == 4);
    EXPECT(engine.republish(session, id, response.message.sequence_number).value.data_changes.at(0).content.value == 1);
    EXPECT(engine.sample(id, item.value.id, {.value = 2}) == duraq::status::good && engine.statistics().messages == 1);
}

struct own_host {
    void recreate(duraq::restored_subscription<subscriptions>& subscription) { live.push_back(subscription); }
    void remove(std::uint32_t /*id*/) { live.pop_back(); }

    std::vector<duraq::restored_subscription<subscriptions>> live;
};

void use_restore(const std::string& path) {
    subscriptions store{config, path};
    own_host host;
    const duraq::restore_result result = duraq::restore(store, host, {.progress = [](std::uint64_t, std::uint64_t) {}});
    EXPECT(result && result.restored == 1 && result.failures.empty() && store.supports_durable_queues());
    const auto& restored = host.live.at(0);
    EXPECT(duraq::may_transfer(restored.record.owner, owner, false) && restored.record.unacknowledged.size() == 1);
    EXPECT(restored.items.at(0).queue.data->pop(9).at(0).value == 2 &&
           restored.items.at(0).record.target.node == "i=1");
    const std::uint32_t id = restored.record.id;
    EXPECT(store.save_message(id, [](std::uint32_t) { return std::string{"bytes"}; }) ==
           duraq::sequence_number_after(1));
    EXPECT(store.load_message(id, 2) == "bytes" && store.erase_message(id, 2) && store.new_subscription_id() > id);
    store.erase_subscription(id);
    EXPECT(!store.find_subscription(id));
}

void use_policies() {
    using mirror = duraq::mirror_storage<own_storage, duraq::encrypted_storage<own_shared_storage>>;
    using store_type = duraq::basic_store<duraq::policies<mirror, duraq::native_serializer, duraq::write_through>>;
    const std::array<std::byte, duraq::encryption_key_bytes> key{};
    const own_shared_storage shared;
    {
        store_type active{mirror{own_storage{}, {shared, key}, {.sync_waits = true, .timeout = 1min}}};
        active.data_queue<double>(1).push({.value = 6});
        active.sync();
        EXPECT(active.statistics().mirror.value_or(duraq::mirror_status{}).state == duraq::mirror_state::following);
    }
    store_type standby{mirror{own_storage{}, {shared, key}, {.promote = true, .on_fenced = [] {}}}, {.log = nullptr}};
    EXPECT(standby.data_queue<double>(1).pop(9).at(0).value == 6);

    static_assert(duraq::shared_storage_policy<duraq::redis_storage> && duraq::staging_policy<duraq::staged>);
    EXPECT(code_of([] {
               const duraq::redis_storage storage{"no URL", {.timeout = 1s, .password = "", .replicas = 0}};
           }) == duraq::errc::invalid_argument);
    EXPECT(duraq::conformance::check_staging<duraq::staged>());
}

} // namespace

int main() {
    try {
        const std::filesystem::path directory{"program_0_1.stores"};
        std::filesystem::remove_all(directory);
        std::filesystem::create_directories(directory);
        use_queues(directory / "queues");
        use_maintenance(directory / "queues");
        use_publish_engine(directory / "subscriptions");
        use_restore(directory / "subscriptions");
        use_policies();
        return 0;
    } catch (const std::exception& failure) {
        return std::fprintf(stderr, "failed: %s\n", failure.what()), 1;
    }
}
