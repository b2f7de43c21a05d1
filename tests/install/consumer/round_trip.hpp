#pragma once

#include <duraq/duraq.hpp>

#include <string>

/// Pushes into the store that `open` returns, then opens it again and says whether just that is popped.
template <class Serializer = duraq::packed_serializer>
bool round_trip(auto open) {
    const std::string text = "valve stuck";
    open().template data_queue<std::string, Serializer>(1).push({.value = text});

    auto store = open();
    auto queue = store.template data_queue<std::string, Serializer>(1);
    const auto popped = queue.pop();
    return popped && popped->value == text && !queue.pop();
}
