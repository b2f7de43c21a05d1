// Fills 1,000 queues in a child process, kills it, and checks what a reader finds afterwards.

#include "support/program.hpp"
#include "support/readings.hpp"
#include "support/temporary_directory.hpp"

#include <duraq/duraq.hpp>

#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <thread>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr std::string_view usage = R"(usage: demo [--values FILE] [--directory DIR]

Feeds readings and alarms into 1,000 queues while no one reads, kills the writer
with SIGKILL, reopens the store, drains it and checks every value.

  --values FILE    one reading a line, in place of the built-in signal
  --directory DIR  where the temporary store goes (default: the system's temporary directory)
)";

constexpr std::uint32_t sensors = 900;
constexpr std::uint32_t alarm_sources = 100;
constexpr std::uint64_t rounds_per_sync = 100;
constexpr std::uint64_t rounds_before_kill = 3000;

/// A plant whose every value can be worked out again by the reader.
class plant {
public:
    explicit plant(std::vector<double> readings) : readings_{std::move(readings)} {
        std::vector<double> sorted = readings_;
        std::ranges::sort(sorted);
        high_limit_ = sorted[sorted.size() * 95 / 100];
    }

    /// Each sensor plays the signal from its own place, one reading every 100 ms.
    [[nodiscard]] duraq::data_value<double> sample(std::uint32_t sensor, std::uint64_t round) const {
        const duraq::ticks time = start_ + (static_cast<duraq::ticks>(round) * 100 * duraq::ticks_per_millisecond);
        return {.value = readings_[((sensor * 7919ULL) + round) % readings_.size()],
                .source_time = time,
                .server_time = time + sensor};
    }

    /// Each source watches one sensor for readings in the signal's top twentieth.
    [[nodiscard]] std::optional<std::string> alarm(std::uint32_t source, std::uint64_t round) const {
        const double reading = sample(source, round).value;
        if (reading < high_limit_) return std::nullopt;
        return fmt::format("sensor {} is high in round {}: {}", source, round, reading);
    }

private:
    std::vector<double> readings_;
    double high_limit_;
    duraq::ticks start_ = duraq::now();
};

struct plant_queues {
    explicit plant_queues(duraq::store& store) {
        for (std::uint32_t id = 0; id < sensors; ++id) samples.push_back(store.data_queue<double>(id));
        for (std::uint32_t id = 0; id < alarm_sources; ++id)
            alarms.push_back(store.event_queue<std::string>(sensors + id));
    }

    std::vector<duraq::data_queue<double>> samples;
    std::vector<duraq::event_queue<std::string>> alarms;
};

/// How far the writer got, in memory that both processes share.
struct progress {
    std::atomic<std::uint64_t> accepted_rounds;
    std::atomic<std::uint64_t> synced_rounds;
};

[[noreturn]] void write_until_killed(const std::string& path, const plant& signal, progress& done) {
    duraq::store store{path};
    plant_queues queues{store};
    for (std::uint64_t round = 0;; ++round) {
        for (std::uint32_t id = 0; id < sensors; ++id) queues.samples[id].push(signal.sample(id, round));
        for (std::uint32_t id = 0; id < alarm_sources; ++id) {
            if (const auto text = signal.alarm(id, round)) queues.alarms[id].push(*text);
        }
        done.accepted_rounds = round + 1;
        if (done.accepted_rounds % rounds_per_sync != 0) continue;
        store.sync();
        done.synced_rounds = round + 1;
    }
}

void run_and_kill_writer(const std::string& path, const plant& signal, progress& done) {
    std::fflush(stdout);
    const pid_t writer = fork();
    if (writer < 0) throw std::system_error{errno, std::generic_category(), "cannot start the writer"};
    if (writer == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(examples::run_main("writer", [&]() -> int { write_until_killed(path, signal, done); }));
    }
    // Between two syncs, so that the kill also tests what was accepted but not synced.
    while (done.accepted_rounds < rounds_before_kill || done.accepted_rounds % rounds_per_sync < 10 ||
           done.accepted_rounds % rounds_per_sync > 50) {
        if (waitpid(writer, nullptr, WNOHANG) != 0) throw std::runtime_error{"the writer stopped by itself"};
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
}

void require(bool holds, const char* fault, std::uint32_t queue, std::uint64_t round) {
    if (!holds) throw std::runtime_error{fmt::format("queue {}, round {}: {}", queue, round, fault)};
}

// The round that the kill interrupted may be there too.
std::uint64_t drain_samples(plant_queues& queues, const plant& signal, std::uint64_t accepted_rounds) {
    std::uint64_t total = 0;
    for (std::uint32_t id = 0; id < sensors; ++id) {
        std::uint64_t round = 0;
        while (const auto sample = queues.samples[id].pop()) {
            require(round <= accepted_rounds && *sample == signal.sample(id, round), "a wrong reading", id, round);
            ++round;
        }
        require(round >= accepted_rounds, "a reading is missing", id, round);
        total += round;
    }
    return total;
}

std::uint64_t drain_alarms(plant_queues& queues, const plant& signal, std::uint64_t accepted_rounds) {
    std::uint64_t total = 0;
    for (std::uint32_t id = 0; id < alarm_sources; ++id) {
        for (std::uint64_t round = 0; round <= accepted_rounds; ++round) {
            const auto expected = signal.alarm(id, round);
            if (!expected) continue;
            const auto found = queues.alarms[id].pop();
            require(found ? found->value == *expected : round == accepted_rounds, "an alarm is wrong or missing",
                    sensors + id, round);
            total += found ? 1U : 0U;
        }
        require(queues.alarms[id].empty(), "an alarm too many", sensors + id, accepted_rounds);
    }
    return total;
}

std::vector<double> built_in_signal() {
    std::vector<double> readings;
    readings.reserve(20'000);
    for (int step = 0; step < 20'000; ++step)
        readings.push_back(80 + (10 * std::sin(step / 300.0)) + std::sin(step * 1.7));
    return readings;
}

void run(const std::string& path, const plant& signal) {
    void* shared = mmap(nullptr, sizeof(progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw std::bad_alloc{};
    progress& done = *new (shared) progress{};

    fmt::print("Writing  {} sensor queues and {} alarm queues, with no reader and a sync every {} rounds\n", sensors,
               alarm_sources, rounds_per_sync);
    run_and_kill_writer(path, signal, done);
    fmt::print("Killed   the writer with SIGKILL: {} readings synced, {} more accepted since\n",
               done.synced_rounds * sensors, (done.accepted_rounds - done.synced_rounds) * sensors);

    const auto start = std::chrono::steady_clock::now();
    duraq::store store{path};
    const std::chrono::duration<double, std::milli> reopening = std::chrono::steady_clock::now() - start;
    fmt::print("Reopened {} queues in {:.0f} ms\n", store.queues().size(), reopening.count());

    plant_queues queues{store};
    const std::uint64_t readings = drain_samples(queues, signal, done.accepted_rounds);
    const std::uint64_t alarms = drain_alarms(queues, signal, done.accepted_rounds);
    fmt::print("Drained  {} readings and {} alarms\n", readings, alarms);
    fmt::print("Checked  every synced and every accepted value is there, in order and once\n");
}

} // namespace

int main(int count, char** words) {
    return examples::run_main("demo", [&] {
        std::optional<std::string> values_path;
        std::string path = std::filesystem::temp_directory_path();
        // Not CLI11, so that this needs no more than the library does.
        for (int next = 1; next < count; next += 2) {
            const std::string flag = words[next];
            if (flag == "--help") return fmt::print("{}", usage), 0;
            if (flag != "--values" && flag != "--directory")
                throw examples::usage_error{fmt::format("'{}' is not an option here", flag)};
            if (next + 1 == count) throw examples::usage_error{flag + " needs a value"};
            (flag == "--values" ? values_path.emplace() : path) = words[next + 1];
        }
        std::vector<double> readings = values_path ? examples::load_readings(*values_path) : built_in_signal();
        const auto [low, high] = std::ranges::minmax(readings);
        fmt::print("Signal   {} {} readings from {:g} to {:g}, with synthetic times\n", readings.size(),
                   values_path ? "recorded" : "built-in", low, high);

        run(examples::temporary_directory{path}.path(), plant{std::move(readings)});
        return 0;
    });
}
