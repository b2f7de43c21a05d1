// Forwards 200 tags to a sink that often fails. Each value arrives at least once, and nothing polls.

#include "support/temporary_directory.hpp"

#include <duraq/duraq.hpp>

#include <map>
#include <random>
#include <thread>

using namespace std::chrono_literals;

int main() try {
    const examples::temporary_directory place;
    duraq::store store{place.path()};
    std::map<std::uint32_t, duraq::data_queue<double>> tags;
    for (int number = 0; number < 200; ++number) {
        auto queue = store.data_queue<double>(fmt::format("line1/tag{}", number),
                                              {.max_age_ticks = duraq::ticks_per_second * 3600 * 24});
        tags.emplace(queue.id(), std::move(queue));
    }
    const std::jthread sampler{[&] {
        for (int round = 0; round < 50; ++round) {
            for (auto& [id, queue] : tags) queue.push({.value = round * 0.5, .source_time = duraq::now()});
        }
    }};

    std::map<std::string, double> latest;
    std::size_t received = 0;
    auto send = [&, luck = std::minstd_rand{}](const std::string& tag, const auto& batch) mutable { // NOLINT(cert-*)
        if (luck() % 3 == 0) return false;
        return latest[tag] = batch.back().value, received += batch.size(), true;
    };
    while (received < 50 * tags.size()) {
        for (const std::uint32_t id : store.wait_for_data(1h)) {
            duraq::data_queue<double>& queue = tags.at(id);
            const auto batch = queue.read(500);
            // Until they are consumed, the values outlast a failure and a crash. A real host pauses after a failure.
            if (!batch.empty() && send(queue.name(), batch)) queue.consume(batch.size());
        }
    }
    fmt::print("{} values of {} tags arrived\n", received, latest.size());
} catch (const std::exception& failure) {
    std::ignore = std::fputs(failure.what(), stderr);
    return 1;
}
