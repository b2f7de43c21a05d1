// usage: kept_store STORY STORE [wait]
// Writes a store with recordings, for the tests of the command and of the alerts. It leaves the running store's metrics
// in STORE.before and STORE.after, and at STORE.killed what a kill at the end would have left.
// With "wait", it then prints a line, and keeps the store open until it has read one.

#include "../support/kept_plant.hpp"

#include <fstream>
#include <functional>
#include <iostream>

namespace {

using namespace std::chrono_literals;
using testing::kept_plant;

/// Each story starts with the client "urn:historian" of "alice" connected, and up to date with the node "Level".
using story = std::function<void(kept_plant& plant, kept_plant::client& historian)>;

story away_for(std::chrono::hours span, int values) {
    return [=](kept_plant& plant, kept_plant::client& historian) {
        historian.reset();
        plant.sample("Level", values);
        plant.pass(span);
    };
}

/// The old container's bookmark keeps the recording full, and has nearly expired at the end.
void new_container(kept_plant& plant, kept_plant::client& historian) {
    historian.reset();
    historian = plant.connect("alice", "urn:container-2", "Level");
    for (int round = 0; round < 9; ++round) {
        plant.sample("Level", 50);
        plant.drain(historian);
        plant.pass(1h);
    }
}

/// Readers in every state, text that must not reach a terminal, and more than a screen can show.
void crowd(kept_plant& plant, kept_plant::client& historian) {
    plant.visit("bob", "urn:gone", "Flow");
    plant.sample("Flow", 4);
    plant.pass(11h);
    plant.visit("alice", "urn:old", "Speed");
    plant.sample("Speed", 7);
    plant.drain(plant.connect("alice", "urn:\x1b[2J\"new\"", "Speed"));
    plant.sample("Speed", 2);
    plant.pass(3599s);
    for (int number = 1; number <= 25; ++number)
        historian = plant.connect("carol", "urn:scada", fmt::format("Tag{}", number));
    for (int number = 1; number <= 6; ++number) plant.visit("carol", fmt::format("urn:laptop-{}", number), "Tag25");
    plant.sample("Tag25", 90);

    auto outbox = plant.store().data_queue<double>("outbox");
    auto cloud = outbox.reader("cloud\x1b");
    auto archive = outbox.reader("archive");
    for (const double value : {1, 2, 3}) outbox.push({.value = value});
    archive.skip(2);
}

} // namespace

int main(int count, char** words) {
    const std::map<std::string, story> stories{
        {"connected", [](kept_plant& plant, kept_plant::client& /*historian*/) { plant.pass(20h); }},
        {"away", away_for(1h, 10)},
        {"long_away", away_for(9h, 10)},
        {"expired", away_for(11h, 10)},
        {"nearly_full", away_for(1h, 90)},
        {"overflow", away_for(1h, 130)},
        {"new_container", new_container},
        {"crowd", crowd},
    };
    if (count < 3 || !stories.contains(words[1])) return 2;
    const std::string path = words[2];
    kept_plant plant{path, kept_plant::usual_terms, 64U << 20U};
    kept_plant::client historian = plant.connect("alice", "urn:historian", "Level");
    plant.sample("Level", 5);
    plant.drain(historian);
    std::ofstream{path + ".before"} << plant.metrics();
    stories.at(words[1])(plant, historian);
    plant.copy_to(path + ".killed");
    std::ofstream{path + ".after"} << plant.metrics();
    if (count > 3) {
        std::cout << "running\n" << std::flush;
        std::cin.get();
    }
    return 0;
}
