#pragma once

#include "keeping_server.hpp"

#include <bitset>

// A program that collects from a keeping_server. The test knows which program is which, and the server does not.
namespace testing {

/// Each node counts up from 1.
inline constexpr std::array plant_nodes{"a", "b", "events"};
inline constexpr std::size_t most_plant_values = 30'000;
using value_set = std::bitset<most_plant_values>;

/// The node of each of a collector's items, by client handle.
inline constexpr std::array<std::size_t, 4> node_of_handle{0, 0, 1, 2};

// Not doctest's, since this also runs in a child.
inline void require(bool holds, std::string_view what) {
    if (!holds) throw std::runtime_error{std::string{what}};
}

/// All nodes take their next value together.
struct plant_history {
    std::size_t written = 0;
    std::array<duraq::ticks, most_plant_values> written_at{};
    /// Values that were being written when the server was killed.
    value_set uncertain;
    /// The first value after each restart.
    value_set first_of_run;

    [[nodiscard]] std::size_t first_after(duraq::ticks time) const {
        const auto past = std::span{written_at}.first(written + 1);
        return static_cast<std::size_t>(std::ranges::lower_bound(past, time) - past.begin());
    }
};

/// What one item of one program has had, over all its runs. It has no pointers, so it can outlive a process.
struct item_history {
    value_set received;
    /// Values that came with or after a gap mark, and after a report of downtime.
    value_set after_gap;
    value_set after_downtime;
    /// The first value that was written after it first subscribed, or 0.
    std::size_t wanted_from = 0;
    /// Of the latest overflow events. Each has the time of the event after it.
    std::array<duraq::ticks, 64> overflow_times{};
    std::size_t overflow_events = 0;
};

struct collector_history {
    std::array<item_history, node_of_handle.size()> items{};
    std::uint32_t renames = 0;
};

/// How a program behaves, for all its life.
struct collector_habits {
    std::string user;
    std::string application;
    bool renames = false;
    bool sets_deadband_later = false;
    bool asks_for_durability = false;
    /// Another program has the same user and ApplicationUri.
    bool has_twin = false;
};

/// One run of a program: one session with one subscription.
class collector_run {
public:
    collector_run(keeping_server& at, const plant_history& plant, const collector_habits& habits,
                  collector_history& history, dice& luck)
        : at_{&at}, plant_{&plant}, habits_{&habits}, history_{&history},
          who_{duraq::token_type::user_name, habits.user, fmt::format("{}-{}", habits.application, history.renames)} {
        session = at->open_session(who_);
        const auto created =
            at->create_subscription(session, {.keep_alive_count = 3, .max_notifications = 2 + luck.below(40)});
        require(created.status == 0, "a subscription was refused");
        id = created.value.id;
        if (habits.asks_for_durability)
            require(at->set_subscription_durable(session, id, 0).status == 0, "it is not durable");
    }

    duraq::session_id session{};
    std::uint32_t id = 0;
    /// What is sent while this is false is lost.
    bool linked = true;
    std::array<std::uint32_t, node_of_handle.size()> items{};
    /// For each item: the highest value that this run has acknowledged, and all before it too.
    std::array<std::size_t, node_of_handle.size()> acknowledged{};
    /// For each item: what the run before a clean restart acknowledged, which must not come again.
    std::array<std::size_t, node_of_handle.size()> not_again{};
    /// It has skipped an acknowledgement, or lost its connection.
    bool is_in_doubt = false;

    [[nodiscard]] keeping_server& server() const { return *at_; }
    [[nodiscard]] bool has_all_items() const { return std::ranges::count(items, 0U) == 0; }

    /// Creates the next item, in the order that this program always has.
    void create_next_item() {
        const auto handle = static_cast<std::uint32_t>(std::ranges::find(items, 0U) - items.begin());
        if (!linked || handle == items.size()) return;
        const std::size_t node = node_of_handle.at(handle);
        duraq::item_settings settings{.client_handle = handle};
        const auto created =
            server()->create_item(session, id, keeping_server::item_for(plant_nodes.at(node), settings));
        require(created.status == 0, "an item was refused");
        items.at(handle) = created.value.id;
        std::size_t& wanted_from = history_->items.at(handle).wanted_from;
        if (wanted_from == 0) wanted_from = plant_->written + 1;
        // Every step is larger than this, so it thins nothing away.
        settings.filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = 0.5};
        if (habits_->sets_deadband_later && node != 2)
            require(server()->modify_item(session, id, created.value.id, settings).status == 0, "a filter was refused");
    }

    void request() {
        if (!linked) return;
        acknowledge();
        server()->publish(session, 0);
    }

    void acknowledge() {
        for (const auto& [number, highest] : std::exchange(unacknowledged_, {})) {
            if (server()->acknowledge(session, {id, number}) != 0) continue;
            for (std::size_t handle = 0; handle < highest.size(); ++handle)
                acknowledged.at(handle) = std::max(acknowledged.at(handle), highest.at(handle));
        }
    }

    void receive(const server::response& reply) {
        if (!linked || reply.session != session || notation(reply).empty()) return;
        unacknowledged_.emplace_back(reply.message.sequence_number, take(reply.message));
    }

    /// Disables an item for a moment.
    void pause_item(std::uint32_t handle, const std::function<void()>& meanwhile) {
        if (!linked || items.at(handle) == 0) return;
        require(server()->set_monitoring_mode(session, id, items.at(handle), duraq::monitoring_mode::disabled) == 0,
                "it was not disabled");
        meanwhile();
        require(server()->set_monitoring_mode(session, id, items.at(handle), duraq::monitoring_mode::reporting) == 0,
                "it was not enabled");
        last_.at(handle) = 0;
        is_in_doubt = true;
        in_order_ = false;
    }

    /// Goes on in the same session or by a transfer. False if the server no longer has the subscription.
    bool resume(bool transfers, dice& luck, const std::function<void(const server::response&)>& pass_on) {
        linked = false;
        server()->channel_closed(session);
        for (const auto& reply : server()->poll()) pass_on(reply);
        if (transfers || server()->update_session(session, who_) != 0) {
            server()->close_session(session, false);
            session = server()->open_session(who_);
        }
        const auto available = server()->transfer_or_confirm(session, id, false);
        if (!available) return false;
        linked = is_in_doubt = true;
        last_ = {};
        if (luck.one_in(2)) unacknowledged_.clear();
        // As real clients, it does not acknowledge what it gets by Republish.
        const std::size_t fetched = luck.one_in(2) ? 0 : luck.below(available.value.size() + 1);
        in_order_ = fetched == 0 && unacknowledged_.empty() && !habits_->asks_for_durability;
        for (const std::uint32_t number : std::span{available.value}.first(fetched))
            take(server()->republish(session, id, number).value);
        return true;
    }

private:
    using highest_values = std::array<std::size_t, node_of_handle.size()>;

    highest_values take(const server::engine_type::message& message) {
        highest_values highest{};
        for (const auto& [item_id, handle, sample] : message.data_changes) {
            item_history& history = history_->items.at(handle);
            const bool is_down = (sample.status & ~duraq::status::overflow) == duraq::status::bad_no_communication;
            require(is_down || (sample.status & ~duraq::status::overflow) == 0, "a value has a strange status");
            const auto value =
                is_down ? plant_->first_after(sample.source_time) : static_cast<std::size_t>(sample.value);
            if (sample.overflow()) history.after_gap.set(value);
            is_down ? void(history.after_downtime.set(value)) : take(handle, value, highest);
        }
        for (const auto& [item_id, handle, event] : message.events) {
            item_history& history = history_->items.at(handle);
            if (event.overflow) {
                history.overflow_times.at(history.overflow_events++ % history.overflow_times.size()) = event.time;
                continue;
            }
            const std::size_t value = std::stoul(event.value);
            if (std::ranges::count(history.overflow_times, event.time) != 0) {
                history.after_gap.set(value);
                history.after_downtime.set(value);
            }
            take(handle, value, highest);
        }
        return highest;
    }

    void take(std::uint32_t handle, std::size_t value, highest_values& highest) {
        // A data item starts with the present value, also if that is not new.
        const std::size_t may_repeat = node_of_handle.at(handle) != 2 ? 1 : 0;
        require(value + may_repeat > not_again.at(handle),
                fmt::format("a clean restart repeated {} on item {} of subscription {}", value, handle, id));
        require(!in_order_ || value > last_.at(handle), "a value came twice on one connection, or out of order");
        last_.at(handle) = highest.at(handle) = value;
        history_->items.at(handle).received.set(value);
    }

    keeping_server* at_;
    const plant_history* plant_;
    const collector_habits* habits_;
    collector_history* history_;
    duraq::identity who_;
    std::vector<std::pair<std::uint32_t, highest_values>> unacknowledged_;
    highest_values last_{};
    bool in_order_ = true;
};

} // namespace testing
