// A program written against what release 0.3 added. It must build and pass with every later release, so never edit it.

#include <duraq/duraq.hpp>
#include <duraq/publish.hpp>
#include <duraq/subscriptions.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__) // NOLINT(*-macro-usage): it quotes

namespace {

using namespace std::chrono_literals;
using subscriptions = duraq::subscription_store<double, std::string>;

void expect(bool holds, const char* what) {
    if (!holds) throw std::logic_error{what};
}

duraq::identity historian() {
    return {.token = duraq::token_type::user_name, .user_id = "historian", .application_uri = "urn:client"};
}

std::optional<duraq::keep_terms> keep_historian(const duraq::identity& who) {
    if (!duraq::names_user("historian", who)) return std::nullopt;
    return duraq::keep_terms{.lifetime = 48h,
                             .min_queue_size = 100,
                             .pace = duraq::backlog_pace{.speed = 20, .min_values_per_second = 1000},
                             .live_first = false};
}

void use_named_readers(const std::string& path) {
    duraq::store store{path};
    auto level = store.data_queue<double>(1);
    duraq::data_queue<double>::reader_type cloud = level.reader("cloud");
    auto archive = level.reader(std::string(duraq::max_reader_name_bytes, 'a'));
    for (int number = 1; number <= 6; ++number) level.push({.value = number * 1.0});

    const std::optional<decltype(cloud)::value_type> first = cloud.pop();
    EXPECT(first && first->value == 1 && cloud.pop(1).size() == 1 && cloud.read(1).at(0).value == 3);
    cloud.consume(1);
    EXPECT(cloud.read({.values = 9, .bytes = 16}).size() == 2 && cloud.pop(duraq::read_limit{.values = 2}).size() == 2);
    archive.skip(2);
    EXPECT(archive.missed() == 2 && archive.size() == 4 && !archive.empty() && cloud.name() == "cloud");
    EXPECT(cloud.wait_for_data(0ms) && cloud.wait_for_data(1h, std::stop_token{}));

    const std::vector<duraq::reader_info> readers = store.queues().at(0).readers;
    EXPECT(readers == level.readers() && readers.size() <= duraq::max_readers);
    EXPECT(readers.at(0).name == "cloud" && readers.at(0).size == 1 && readers.at(1).missed == 2);
    EXPECT(level.erase_reader("cloud") && level.erase_reader(archive.name()));
    EXPECT(level.read({.values = 2}).size() == 2 && level.pop({.values = 9, .bytes = 1}).size() == 1);
}

void use_commit_reasons(const std::string& path) {
    duraq::store store{path, {.commits = duraq::commit_mode::manual}};
    store.data_queue<double>(1).push({});
    store.commit();
    const duraq::store_statistics figures = store.statistics();
    static_assert(figures.storage_commits.size() == duraq::commit_reason_count);
    using enum duraq::commit_reason;
    std::uint64_t all = 0;
    for (const duraq::commit_reason reason :
         {no_log, confirmation, log_in_doubt, first_change, restore, retry, tight_space, bulk, remote_copy, low_disk,
          log_size, consumed, hourly, requested, closing})
        all += figures.storage_commits.at(static_cast<std::size_t>(reason));
    EXPECT(all == 1 && duraq::to_string(requested) == fmt::format("{}", requested));
}

/// A stack with its own subscription logic.
struct stack {
    explicit stack(const std::string& path) : store{{.durable_subscriptions_enabled = true}, path} {
        EXPECT(duraq::restore(store, *this));
    }

    void recreate(duraq::restored_subscription<subscriptions>& stored) {
        EXPECT(recordings.recreate(stored));
        for (const auto& item : stored.items) sampled = item.record.id;
    }

    void remove(std::uint32_t id) { recordings.remove(id); }

    duraq::kept_batch<subscriptions> read_from(duraq::kept_item<subscriptions>& item) {
        for (int seconds = 0; seconds < 60; ++seconds) {
            time += duraq::ticks_per_second;
            if (recordings.next_deadline().value_or(time) <= time) recordings.poll();
            if (!item.has_notifications()) continue;
            if (auto batch = item.read({.values = 1}); batch.values.size() + batch.events.size() != 0) return batch;
        }
        throw std::logic_error{"nothing was read"};
    }

    duraq::ticks time = duraq::now();
    std::uint32_t sampled = 0;
    duraq::sampling_callback follow = [this](const duraq::identity&, const duraq::item_record& one) {
        sampled = one.id;
    };
    subscriptions store;
    duraq::recorder<subscriptions> recordings{store, duraq::recorder_options{.keep = keep_historian,
                                                                             .on_sampling = follow,
                                                                             .allow_insecure_transfer = false,
                                                                             .max_recordings_per_user = 10,
                                                                             .steady_clock = [this] { return time; },
                                                                             .wall_clock = [this] { return time; }}};
};

void use_recorder(const std::string& path) {
    const auto session = std::make_shared<duraq::kept_session>(duraq::kept_session{.who = historian()});
    {
        stack host{path};
        EXPECT(host.recordings.terms_for(historian()) && !host.recordings.terms_for({}, std::nullopt));
        duraq::kept_item item{host.recordings, {.subscription_id = 71, .id = 1, .target = {.node = "Level"}}, 72h};
        bool was_woken = false;
        item.on_data([&] { was_woken = true; });
        item.connect(session);
        item.modify({.client_handle = 5});
        item.set_lifetime(96h);
        const duraq::recorder<subscriptions>::sample_type first{.value = 1, .server_time = host.time};
        EXPECT(host.recordings.sample(host.sampled, first) && was_woken && item.record().settings.client_handle == 5);

        const duraq::kept_receipt receipt = host.read_from(item).receipt;
        EXPECT(receipt.subscription_id == 71 && receipt.item_id == 1 && receipt.recording_id == host.sampled &&
               receipt.from < receipt.to && item.empty());
        host.recordings.send_again(receipt);
        EXPECT(!item.empty());
        host.recordings.note_sent(receipt);
        host.recordings.acknowledge(receipt);
        item.repeat_last_value();
        item.restart_pace();
        EXPECT(host.read_from(item).values.at(0).value == 1);
        item.disconnect();
        host.recordings.mark_gap(host.sampled);
        EXPECT(!item.connected() && host.recordings.sample(host.sampled, {.value = 2, .server_time = host.time}));
    }
    stack host{path};
    const std::uint32_t level = host.sampled;
    EXPECT(host.recordings.find_recording(level)->target.node == "Level");
    {
        duraq::kept_item item{host.recordings, {.subscription_id = 72, .id = 1, .target = {.node = "Level"}}};
        item.connect(session);
        const duraq::data_value<double> missed = host.read_from(item).values.at(0);
        EXPECT(missed.value == 2 && missed.overflow());

        const duraq::item_target alarms{.node = "Plant", .attribute_id = duraq::item_target::event_notifier};
        duraq::kept_item events{host.recordings, {.subscription_id = 72, .id = 2, .target = alarms}};
        events.connect(session);
        EXPECT(host.recordings.report_event(host.sampled, "stuck", duraq::event_key{1}));
        EXPECT(host.read_from(events).events.at(0).value == "stuck");
    }
    EXPECT(host.recordings.erase_bookmarks(72, 2) && host.recordings.erase_recording(level));
    EXPECT(!host.recordings.erase_bookmarks(72));
}

void use_publish_engine(const std::string& path) {
    subscriptions store{{.durable_subscriptions_enabled = true}, path};
    duraq::item_record recording;
    duraq::publish_engine<subscriptions> engine{
        store,
        {.keep = keep_historian,
         .on_sampling = [&](const duraq::identity&, const duraq::item_record& one) { recording = one; },
         .max_recordings_per_user = 1}};
    EXPECT(engine.restore());
    const duraq::session_id session = engine.open_session(historian());
    const std::uint32_t id = engine.create_subscription(session, {}).value.id;
    const duraq::item_record item = engine.create_item(session, id, {.target = {.node = "Level"}}).value;
    EXPECT(!engine.create_item(session, id, {.target = {.node = "Flow"}}));
    EXPECT(engine.delete_item(session, id, item.id) == duraq::status::good);
    EXPECT(engine.sample(recording.subscription_id, recording.id, {.value = 3}) == duraq::status::good);
    EXPECT(engine.last_pushed(recording.subscription_id, recording.id).value_or(duraq::data_value<double>{}).value ==
           3);
}

} // namespace

int main() {
    try {
        const std::filesystem::path directory{"program_0_3.stores"};
        std::filesystem::remove_all(directory);
        std::filesystem::create_directories(directory);
        use_named_readers(directory / "readers");
        use_commit_reasons(directory / "commits");
        use_recorder(directory / "recorder");
        use_publish_engine(directory / "engine");
        return 0;
    } catch (const std::exception& failure) {
        return std::fprintf(stderr, "failed: %s\n", failure.what()), 1;
    }
}
