// What single operations cost, with no disk in the way. It takes Google Benchmark's flags.

#include "harness/synthetic_readings.hpp"

#include <duraq/queue_factory.hpp>
#include <duraq/storage/memory.hpp>

#include <cstdint>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>

#ifdef DURAQ_BENCH_BOOST
#include <duraq/serializer/boost.hpp>

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/circular_buffer.hpp>
#endif

namespace {

using value = duraq::data_value<double>;
using memory_policies = duraq::policies<duraq::memory_storage>;
using memory_store = duraq::basic_store<memory_policies>;

constexpr std::size_t value_count = 1024;

const std::vector<value>& values() {
    static const std::vector<value> made = [] {
        const bench::sample_source source{bench::synthetic_readings()};
        std::vector<value> all;
        for (std::size_t index = 0; index < value_count; ++index) {
            const bench::sample one = source.at(0, index);
            all.push_back({one.value, one.status, one.source_time, one.server_time});
        }
        return all;
    }();
    return made;
}

template <class Queue>
void push_and_pop(benchmark::State& state, Queue& queue) {
    const std::vector<value>& input = values();
    std::size_t next = 0;
    for ([[maybe_unused]] const auto round : state) {
        const value& pushed = input[next++ % value_count];
        queue.push(pushed);
        const std::optional<value> popped = queue.pop();
        if (!popped || popped->value != pushed.value) return state.SkipWithError("a value came back wrong");
    }
}

void push_pop_memory_storage(benchmark::State& state) {
    memory_store store{duraq::memory_storage{}};
    auto queue = store.data_queue<double>(1);
    push_and_pop(state, queue);
}
BENCHMARK(push_pop_memory_storage);

void push_pop_ordinary_queue(benchmark::State& state) {
    auto queue = duraq::basic_queue_factory<memory_policies>{}.data_queue<double>(1, false);
    push_and_pop(state, queue);
}
BENCHMARK(push_pop_ordinary_queue);

void push_to_full_queue(benchmark::State& state) {
    memory_store store{duraq::memory_storage{}};
    auto queue = store.data_queue<double>(1, {.capacity = 1000});
    const std::vector<value>& input = values();
    std::size_t next = 0;
    for ([[maybe_unused]] const auto round : state) queue.push(input[next++ % value_count]);
}
BENCHMARK(push_to_full_queue);

void push_pop_1024_in_bulk(benchmark::State& state) {
    memory_store store{duraq::memory_storage{}};
    auto queue = store.data_queue<double>(1);
    for ([[maybe_unused]] const auto round : state) {
        queue.push_all(values());
        if (queue.pop(value_count).size() != value_count) return state.SkipWithError("values are missing");
    }
    state.SetItemsProcessed(state.iterations() * std::int64_t{value_count});
}
BENCHMARK(push_pop_1024_in_bulk);

#ifdef DURAQ_BENCH_BOOST

class guarded_circular_buffer {
public:
    void push(const value& one) {
        const std::lock_guard guard{mutex_};
        buffer_.push_back(one);
    }

    std::optional<value> pop() {
        const std::lock_guard guard{mutex_};
        if (buffer_.empty()) return std::nullopt;
        std::optional<value> oldest{std::move(buffer_.front())};
        buffer_.pop_front();
        return oldest;
    }

private:
    std::mutex mutex_;
    boost::circular_buffer<value> buffer_{value_count};
};

void push_pop_circular_buffer(benchmark::State& state) {
    guarded_circular_buffer queue;
    push_and_pop(state, queue);
}
BENCHMARK(push_pop_circular_buffer);

struct reading {
    double level = 0;
    std::uint32_t status = 0;
    std::int64_t source_time = 0;
    std::int64_t server_time = 0;

    template <class Archive>
    void serialize(Archive& archive, unsigned /*version*/) {
        archive & level & status & source_time & server_time;
    }

    friend bool operator==(const reading&, const reading&) = default;
};

struct default_binary_archive {
    static void save(const reading& one, std::string& out) {
        std::ostringstream stream;
        boost::archive::binary_oarchive{stream} << one;
        out = std::move(stream).str();
    }

    static void load(const std::string& bytes, reading& one) {
        std::istringstream stream{bytes};
        boost::archive::binary_iarchive{stream} >> one;
    }
};

template <class Serializer>
void save_and_load(benchmark::State& state) {
    const value& source = values().front();
    const reading saved{source.value, source.status, source.source_time, source.server_time};
    for ([[maybe_unused]] const auto round : state) {
        std::string bytes;
        Serializer::save(saved, bytes);
        reading loaded;
        Serializer::load(bytes, loaded);
        if (loaded != saved) return state.SkipWithError("a value came back wrong");
    }
}
BENCHMARK_TEMPLATE(save_and_load, duraq::boost_serializer);
BENCHMARK_TEMPLATE(save_and_load, default_binary_archive);

#endif

} // namespace

int main(int count, char** words) {
    // Until a process has had a second thread, glibc's mutexes skip their atomic instructions. No server is like that.
    std::thread{[] {}}.join();
    benchmark::Initialize(&count, words);
    if (benchmark::ReportUnrecognizedArguments(count, words)) return 2;
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
}
