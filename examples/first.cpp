#include <duraq/duraq.hpp>

int main() {
    duraq::store store{"plant.db"}; // a directory; created or reopened
    auto temperature = store.data_queue<double>(7, {.capacity = 1'000'000, .discard = duraq::discard::oldest});

    temperature.push({.value = 21.5, .status = 0, .source_time = duraq::now(), .server_time = duraq::now()});
    store.sync(); // on disk when this returns

    while (auto sample = temperature.pop()) fmt::print("{}\n", *sample);
}
