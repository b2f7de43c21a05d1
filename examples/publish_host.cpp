// A stack without subscription logic, using the publish engine. Run it twice: the second run's client gets what
// the first run sampled after its client had left.

#include <duraq/publish.hpp>

#include <thread>

using subscriptions = duraq::subscription_store<double, std::string>;

/// The server's side of a restore: it notes which items to sample.
struct sampler {
    std::vector<duraq::item_record> items;

    void recreate(duraq::restored_subscription<subscriptions>& subscription) {
        for (const auto& item : subscription.items) items.push_back(item.record);
    }

    void remove(std::uint32_t id) {
        std::erase_if(items, [id](const duraq::item_record& item) { return item.subscription_id == id; });
    }
};

int main() {
    subscriptions store{{.durable_subscriptions_enabled = true}, "publish_host.db"};
    duraq::publish_engine engine{store};
    sampler plant;
    if (const auto restored = engine.restore(plant); !restored) {
        fmt::print(stderr, "cannot start: {}\n", restored.error);
        return 1;
    }

    const auto session = engine.open_session({.token = duraq::token_type::user_name, .user_id = "historian"});
    if (plant.items.empty()) {
        const std::uint32_t id = engine.create_subscription(session, {.publishing_interval_ms = 100}).value.id;
        fmt::print("subscription {} is durable for {} hours\n", id,
                   engine.set_subscription_durable(session, id, 0).value);
        const auto item = engine.create_item(
            session, id, {.target = {"urn:plant", "s=Temperature"}, .settings = {.queue_size = 100'000}});
        engine.close_session(session, false);
        for (const double degrees : {21.5, 22.0, 22.5})
            engine.sample(id, item.value.id, {.value = degrees, .server_time = duraq::now()});
        return 0;
    }

    const std::uint32_t id = plant.items.front().subscription_id;
    if (!engine.transfer(session, id, false)) return 1;
    engine.publish(session, 1);
    auto responses = engine.poll();
    // A real host goes back to its event loop, which store_options::on_synced can wake.
    for (; responses.empty(); responses = engine.poll()) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    for (const auto& change : responses.front().message.data_changes) fmt::print("received {}\n", change.content);
    engine.close_session(session, true);
}
