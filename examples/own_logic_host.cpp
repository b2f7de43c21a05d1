// A stack with its own subscription logic, without the publish engine. Run it twice: the second run gets back the first
// run's durable subscription, and what was recorded for a kept user who did not ask for anything.

#include <duraq/subscriptions.hpp>

#include <map>
#include <thread>

using subscriptions = duraq::subscription_store<double, std::string>;

/// Stands for the stack's own classes.
struct server {
    struct subscription {
        duraq::subscription_record record;
        std::vector<std::shared_ptr<subscriptions::data_queue>> queues;
    };
    std::map<std::uint32_t, subscription> live;

    void recreate(duraq::restored_subscription<subscriptions>& stored) {
        subscription& added = live[stored.record.id];
        added.record = stored.record;
        for (auto& item : stored.items) {
            if (item.record.target.node != "s=Temperature") item.report_missing_node();
            added.queues.push_back(item.queue.data);
        }
    }

    void remove(std::uint32_t id) { live.erase(id); }
};

/// The stack's sampling of recordings, by their ids.
struct recording_sampler {
    duraq::recorder<subscriptions>* recordings = nullptr;
    std::map<std::uint32_t, duraq::item_record> sampled;

    void follow(const duraq::item_record& recording) {
        sampled.erase(recording.id);
        if (recording.mode != duraq::monitoring_mode::disabled) sampled.emplace(recording.id, recording);
    }

    void recreate(duraq::restored_subscription<subscriptions>& stored) {
        if (!recordings->recreate(stored)) return;
        for (const auto& item : stored.items) follow(item.record);
    }

    void remove(std::uint32_t id) {
        recordings->remove(id);
        std::erase_if(sampled, [id](const auto& one) { return one.second.subscription_id == id; });
    }
};

static int serve_kept_user() {
    subscriptions store{{.durable_subscriptions_enabled = true}, "own_logic_kept.db"};
    recording_sampler stack;
    const auto rule = [](const duraq::identity& who) {
        return duraq::names_user("collector", who) ? std::optional{duraq::keep_terms{}} : std::nullopt;
    };
    const auto follow = [&](const duraq::identity& /*owner*/, const duraq::item_record& one) { stack.follow(one); };
    duraq::recorder recordings{store, {.keep = rule, .on_sampling = follow}};
    stack.recordings = &recordings;
    if (const auto restored = duraq::restore(store, stack); !restored) {
        fmt::print(stderr, "cannot start: {}\n", restored.error);
        return 1;
    }

    // CreateMonitoredItems: for a kept user, a kept_item takes the place of the item's sampler and queue.
    const duraq::identity client{.token = duraq::token_type::user_name, .user_id = "collector"};
    if (!recordings.terms_for(client)) return 1;
    duraq::kept_item item{recordings, {store.new_subscription_id(), store.new_item_id(), {"urn:plant", "s=Level"}}};
    item.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{client}));

    // The event loop. A real stack sends each batch, and passes its receipt on when the client acknowledges that.
    while (!item.empty()) {
        recordings.poll();
        const auto batch = item.read({.values = 100});
        for (const auto& sample : batch.values) fmt::print("the collector gets {}\n", sample);
        recordings.acknowledge(batch.receipt);
        std::this_thread::sleep_for(std::chrono::milliseconds{100});
    }

    // DeleteMonitoredItems, or the end of the session. The recording goes on.
    item.disconnect();
    for (const double level : {7.0, 8.0, 9.0}) {
        for (const auto& [id, recording] : stack.sampled)
            recordings.sample(id, {.value = level, .server_time = duraq::now()});
    }
    return 0;
}

static int serve_durable_subscription() {
    subscriptions store{{.durable_subscriptions_enabled = true}, "own_logic_host.db"};
    server stack;
    if (const auto restored = duraq::restore(store, stack); !restored) {
        fmt::print(stderr, "cannot start: {}\n", restored.error);
        return 1;
    }
    const duraq::identity client{.token = duraq::token_type::user_name, .user_id = "historian"};

    if (stack.live.empty()) {
        // SetSubscriptionDurable, CreateMonitoredItems, and sampling.
        const duraq::subscription_record record{.id = store.new_subscription_id(), .owner = client};
        store.save_subscription(record);
        const std::uint32_t size = store.config().revise_queue_size(duraq::queue_kind::data, true, 1'000'000);
        const auto queue = store.create_item(
            {record.id, store.new_item_id(), {"urn:plant", "s=Temperature"}, {.queue_size = size}}, true);
        for (const double degrees : {21.5, 22.0, 22.5})
            queue.data->push({.value = degrees, .server_time = duraq::now()});
        fmt::print("subscription {} is durable, with a queue of {}\n", record.id, size);
        return 0;
    }

    // TransferSubscriptions, then Publish: values become a stored message in one change, which is sent once it is on
    // disk.
    server::subscription& found = stack.live.begin()->second;
    if (!duraq::may_transfer(found.record.owner, client)) return 1;
    const std::uint32_t number = store.save_message(found.record.id, [&](std::uint32_t sequence_number) {
        std::string encoded = fmt::format("message {}\n", sequence_number);
        for (const auto& sample : found.queues.front()->pop(100)) encoded += fmt::format("received {}\n", sample);
        return encoded;
    });
    store.store().sync();
    fmt::print("{}", store.load_message(found.record.id, number).value_or(""));
    store.erase_subscription(found.record.id);
    return 0;
}

int main() {
    return serve_durable_subscription() != 0 ? 1 : serve_kept_user();
}
