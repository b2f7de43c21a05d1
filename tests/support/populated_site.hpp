#pragma once

#include "server.hpp"

namespace testing {

inline auto saying(const char* text) {
    return [text](std::uint32_t /*sequence_number*/) { return std::string{text}; };
}

template <class Store>
recording_host<Store> start(site<Store>& disk) {
    recording_host<Store> host;
    REQUIRE(duraq::restore(disk.open(), host).error == "");
    return host;
}

/// Subscriptions 1 to 3, each with a message, a full data item 1 and an event item 2.
template <class Store>
void populate(site<Store>& disk) {
    start(disk);
    for (const std::uint32_t id : {1U, 2U, 3U}) {
        disk->save_subscription({.id = id, .owner = alice});
        disk->save_message(id, saying("message"));
        push_range(*disk->create_item({id, 1, {}, {.queue_size = 1500}}, true).data, 1, 1500);
        disk->create_item({id, 2, {.attribute_id = 12}, {.queue_size = 5}}, true).events->push("alarm");
    }
    disk.close();
}

} // namespace testing
