#pragma once

#include "server.hpp"

#include <atomic>
#include <cstdint>

namespace testing {

/// What the killed server and its client had done, by the values of one item that counts up from 1.
struct tally {
    std::atomic<std::uint32_t> accepted;
    std::atomic<std::uint32_t> received;
    std::atomic<std::uint32_t> faults;
};

/// Restores, catches up with the store, and then samples and publishes `rounds` times.
inline void serve(server& at, std::uint32_t id, std::uint32_t item, tally& done, std::uint32_t rounds) {
    at.start();
    const auto session = at->open_session(alice);
    const auto take = [&](const server::engine_type::message& message, bool may_repeat) {
        for (const auto& change : message.data_changes) {
            if (change.content.value == done.received + 1 && !change.content.overflow()) {
                ++done.received;
            } else if (!may_repeat || change.content.value > done.received) {
                ++done.faults;
            }
        }
        at->acknowledge(session, {id, message.sequence_number});
    };
    for (const std::uint32_t number : at->transfer(session, id, false).value)
        take(at->republish(session, id, number).value, true);
    const auto stored =
        static_cast<std::uint32_t>(at->last_pushed(id, item).value_or(duraq::data_value<double>{}).value);
    if (stored != done.accepted && stored != done.accepted + 1) ++done.faults;
    done.accepted = stored;
    for (std::uint32_t round = 0; round < rounds || done.received < done.accepted; ++round) {
        for (int count = 0; count < 9 && round < rounds; ++count, ++done.accepted)
            at.sample(id, item, {done.accepted + 1.0});
        const auto reply = at.publish(session);
        if (reply.message.is_keep_alive()) return void(++done.faults);
        take(reply.message, false);
    }
}

} // namespace testing
