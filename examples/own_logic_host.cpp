// A stack with its own subscription logic, using only the store, the queues and the restore. Run it twice: the second
// run gets back the first run's subscription and its values.

#include <duraq/subscriptions.hpp>

#include <map>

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

int main() {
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
}
