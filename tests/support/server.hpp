#pragma once

#include "rig.hpp"

#include <duraq/publish.hpp>
#include <duraq/publish/detail/guest_engine.hpp>

#include <set>

namespace testing {

using subscriptions = duraq::subscription_store<double, std::string, duraq::policies<probed_storage>>;
using restored = duraq::restored_subscription<subscriptions>;

inline const duraq::identity alice{duraq::token_type::user_name, "alice", "urn:historian", duraq::security_mode::sign};

/// A subscription store on real files, which a test can stop in every way.
template <class Store = subscriptions>
class site {
public:
    site() {
        options.commits = duraq::commit_mode::manual;
        options.log = log.sink();
    }

    [[nodiscard]] std::string path() const { return location.empty() ? directory_ / "store" : location; }

    /// A new process's store, not yet restored.
    Store& open() {
        store_.reset();
        return store_.emplace(
            config, [this] { return probed_storage{duraq::lmdb_storage{path()}, spy, false}; }, options);
    }

    void close() { store_.reset(); }
    Store* operator->() { return &*store_; }
    Store& operator*() { return *store_; }

    /// Ends the process, by `stop`, without letting it write any more.
    void kill(const std::function<void()>& stop = [] {}) {
        copy_as_killed(path(), directory_ / "image");
        stop();
        close();
        fs::remove_all(path());
        fs::rename(directory_ / "image", path());
    }

    /// After kill(): loses everything that was not synced, as a power cut can.
    void lose_side_files() const {
        for (const char* name : {"/side.0", "/side.1"})
            write_file(path() + name, read_file(path() + name).replace(0, 64, 64, '\0'));
    }

    /// For a store that another process uses too.
    std::string location;
    duraq::subscription_config config{.durable_subscriptions_enabled = true};
    duraq::store_options options;
    probe spy;
    log_capture log;

private:
    scratch directory_;
    std::optional<Store> store_;
};

/// Keeps what it is handed, and does what a test tells it to.
template <class Store = subscriptions>
struct recording_host {
    std::map<std::uint32_t, duraq::restored_subscription<Store>> live;
    std::set<std::uint32_t> removed;
    std::function<void(duraq::restored_subscription<Store>&)> on_recreate;
    std::function<void(std::uint32_t)> on_remove;

    void recreate(duraq::restored_subscription<Store>& subscription) {
        live.insert_or_assign(subscription.record.id, subscription);
        if (on_recreate) on_recreate(subscription);
    }

    void remove(std::uint32_t id) {
        if (on_remove) on_remove(id);
        live.erase(id);
        removed.insert(id);
    }
};

/// A publish engine on a site, with a clock that the test moves.
class server {
public:
    using engine_type = duraq::detail::guest_engine<subscriptions>;
    using response = engine_type::response;

    server() {
        limits.steady_clock = limits.wall_clock = [this] { return time_; };
    }

    engine_type* operator->() { return &*engine_; }

    /// A new process, which has not restored yet.
    void launch() {
        engine_.reset();
        engine_.emplace(disk.open(), limits, render_overflow);
    }

    void start() {
        launch();
        REQUIRE(engine_->restore().error == "");
    }

    void kill() {
        disk.kill([this] { engine_.reset(); });
    }

    void stop() {
        engine_.reset();
        disk.close();
    }

    void kill_and_start() {
        kill();
        start();
    }

    void pass_ms(std::int64_t milliseconds) { time_ += milliseconds * duraq::ticks_per_millisecond; }

    /// Polls, commits, and polls for what the commit released.
    std::vector<response> settle() {
        auto responses = engine_->poll();
        if (disk->supports_durable_queues()) disk->store().commit();
        for (auto& later : engine_->poll()) responses.push_back(std::move(later));
        return responses;
    }

    /// Sends a Publish request, and lets whole seconds pass until it is answered.
    response publish(duraq::session_id session, const std::vector<duraq::acknowledgement>& acknowledgements = {}) {
        engine_->publish(session, 0, acknowledgements);
        auto responses = settle();
        for (int seconds = 0; responses.empty() && seconds < 100; ++seconds, responses = settle()) pass_ms(1000);
        REQUIRE(responses.size() == 1);
        return responses.front();
    }

    std::uint32_t subscribe(duraq::session_id session, bool durable, const duraq::subscription_settings& settings = {},
                            std::uint32_t first_number = 1) {
        const auto created =
            engine_->adopt_subscription(session, {.settings = settings, .next_sequence_number = first_number});
        REQUIRE(created.status == 0);
        if (durable) REQUIRE(engine_->set_subscription_durable(session, created.value.id, 0).status == 0);
        return created.value.id;
    }

    std::uint32_t monitor(duraq::session_id session, std::uint32_t subscription,
                          const duraq::item_settings& settings = {.queue_size = 100},
                          duraq::queue_kind kind = duraq::queue_kind::data) {
        const auto created = engine_->create_item(
            session, subscription,
            {.target = {.attribute_id = kind == duraq::queue_kind::data ? 13U : 12U}, .settings = settings});
        REQUIRE(created.status == 0);
        return created.value.id;
    }

    void sample(std::uint32_t subscription, std::uint32_t item, std::initializer_list<double> values) {
        for (const double value : values) REQUIRE(engine_->sample(subscription, item, {.value = value}) == 0);
    }

    /// A new session that has taken the subscription over.
    duraq::session_id take_over(std::uint32_t subscription, const duraq::identity& who = alice) {
        const auto session = engine_->open_session(who);
        REQUIRE(engine_->transfer(session, subscription, false).status == 0);
        return session;
    }

    site<> disk;
    duraq::publish_options limits;
    engine_type::overflow_renderer render_overflow;

private:
    duraq::ticks time_ = 133'000'000'000'000'000;
    std::optional<engine_type> engine_;
};

template <class Content>
std::string notation(const std::vector<duraq::notification<Content>>& notifications) {
    std::vector<Content> values;
    values.reserve(notifications.size());
    for (const auto& one : notifications) values.push_back(one.content);
    return notation(values);
}

/// A message's values, then its events.
inline std::string notation(const server::response& reply) {
    const std::string values = notation(reply.message.data_changes);
    const std::string events = notation(reply.message.events);
    return values + (values.empty() || events.empty() ? "" : " ") + events;
}

} // namespace testing
