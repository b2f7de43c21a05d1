#pragma once

#include "server.hpp"

#include <duraq/maintenance.hpp>

namespace testing {

/// A server that has subscription 1 with two items and a retained message. Item 1 holds 11 to 1,500 and item 2 three
/// events; the plain queue 7 holds 1 to 1,500. All that takes several commits and blocks.
inline void run_plant(server& at) {
    at.start();
    const auto session = at->open_session(alice);
    const auto id = at.subscribe(session, true, {.max_notifications = 10});
    const auto item = at.monitor(session, id, {.queue_size = 5000});
    const auto alarms = at.monitor(session, id, {}, duraq::queue_kind::event);
    auto plain = at.disk->store().data_queue<double>(7);
    for (int value = 1; value <= 1500; ++value) {
        at.sample(id, item, {1.0 * value});
        plain.push({.value = 1.0 * value, .server_time = value});
        if (value == 10) at.publish(session);
        if (value % 500 == 0) at->report_event(id, alarms, std::to_string(value));
        if (value % 200 == 0) at.disk->store().commit();
    }
}

/// Everything that a server would find in it, as text. It throws, or returns the error, where there is damage.
inline std::string plant_contents(const std::string& path, const duraq::store_options& options = {.log = nullptr}) {
    using store_type = duraq::subscription_store<double, std::string>;
    store_type store{{true}, path, options};
    recording_host<store_type> host;
    if (const auto outcome = duraq::restore(store, host); !outcome)
        throw duraq::error{duraq::errc::damaged, outcome.error};
    std::string text;
    const auto add = [&](auto& queue) {
        while (!queue.empty()) text += notation(queue.pop(5000)) + " ";
        text += "\n";
    };
    for (const auto& [id, one] : host.live) {
        text += fmt::format("subscription {} of {}, message of {} bytes\n", id, one.record.owner.user_id,
                            store.load_message(id, 1).value_or("").size());
        for (const auto& item : one.items) duraq::detail::with_queue(item.queue, add);
    }
    auto plain = store.store().data_queue<double>(7);
    add(plain);
    return text;
}

/// The same, from a copy, so that the store keeps its values.
inline std::string plant_contents_of_copy(const std::string& path) {
    const scratch copy;
    copy_as_killed(path, copy.root());
    return plant_contents(copy.root());
}

} // namespace testing
