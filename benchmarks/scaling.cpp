// What each operation on one queue costs among ten times as many other queues, erased names and waiting threads.

#include "../examples/support/command_line.hpp"

#include <duraq/duraq.hpp>
#include <duraq/storage/memory.hpp>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using store_type = duraq::basic_store<duraq::policies<duraq::memory_storage>>;
using queue_type = duraq::data_queue<int>;

constexpr duraq::queue_options for_a_day{.max_age_ticks = 86'400 * duraq::ticks_per_second};
constexpr duraq::queue_options for_a_moment{.max_age_ticks = 1};

/// A store with much that does not concern `own`.
struct crowded_store {
    explicit crowded_store(std::uint32_t queues) {
        for (std::uint32_t number = 0; number < queues; ++number) {
            others.push_back(store.data_queue<int>(fmt::format("other {}", number), for_a_day));
            if (number % 2 == 1) others.back().push({1});
        }
        // These have a value, and are not open.
        std::erase_if(others, [](const queue_type& queue) { return !queue.empty(); });
        for (std::uint32_t number = 0; number < queues / 500; ++number) {
            waiters.emplace_back(
                [this, number](const std::stop_token& stop) { std::ignore = others[number].wait_for_data(1h, stop); });
        }
    }

    /// Leaves erased queues that the next commit has yet to forget.
    void erase_names() {
        store.commit();
        for (std::size_t count = 0; count < others.size() / 2; ++count) store.data_queue<int>("again").erase();
    }

    // Enough for whole blocks in both stores, so that only the counts differ.
    store_type store{duraq::memory_storage{},
                     {.commits = duraq::commit_mode::manual, .memory_budget_bytes = std::size_t{1} << 30U}};
    queue_type own = store.data_queue<int>(1);
    queue_type shared = store.data_queue<int>(2);
    queue_type::reader_type reader = shared.reader("first");
    queue_type ageing = store.data_queue<int>(3, for_a_moment);
    std::vector<queue_type> others;
    std::vector<std::jthread> waiters;
};

struct operation {
    const char* name;
    std::function<void(crowded_store&)> run;
};

/// Pushes a value first, and removes what is left afterwards.
operation with_a_value(const char* name, const std::function<void(crowded_store&)>& action) {
    return {name, [action](crowded_store& at) {
                at.own.push({1});
                action(at);
                at.own.pop();
            }};
}

void undo_a_pop(crowded_store& at) {
    try {
        at.store.atomically([&] {
            at.own.pop();
            throw std::runtime_error{"undo"};
        });
    } catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): it has done its job
    }
}

void restore(crowded_store& at) {
    at.own.begin_restore();
    at.own.overwrite_newest({2});
    at.own.commit_restore();
}

void use_readers(crowded_store& at) {
    at.shared.push({1});
    at.shared.reader("second").pop();
    at.reader.consume(at.reader.read(1).size());
    at.shared.erase_reader("second");
}

std::vector<operation> operations() {
    using at = crowded_store&;
    return {
        with_a_value("push, pop", [](at) {}),
        {"push_all, pop(count)",
         [](at s) {
             s.own.push_all({{1}, {2}});
             s.own.pop(2);
         }},
        with_a_value("read, consume", [](at s) { s.own.consume(s.own.read(1).size()); }),
        with_a_value("peek_oldest", [](at s) { std::ignore = s.own.peek_oldest(); }),
        with_a_value("peek_newest", [](at s) { std::ignore = s.own.peek_newest(); }),
        with_a_value("last_pushed", [](at s) { std::ignore = s.own.last_pushed(); }),
        with_a_value("overwrite_newest", [](at s) { s.own.overwrite_newest({2}); }),
        with_a_value("mark_gap", [](at s) { s.own.mark_gap(); }),
        with_a_value("skip", [](at s) { s.own.skip(1); }),
        with_a_value("clear", [](at s) { s.own.clear(); }),
        with_a_value("resize", [](at s) { s.own.resize(s.own.capacity() ^ 1U); }),
        with_a_value("atomically", [](at s) { s.store.atomically([&] { s.own.pop(); }); }),
        with_a_value("atomically, undone", undo_a_pop),
        with_a_value("a restore", restore),
        with_a_value("wait_for_data, of the queue", [](at s) { std::ignore = s.own.wait_for_data(1s); }),
        with_a_value("wait_for_data, of the store", [](at s) { std::ignore = s.store.wait_for_data(1s); }),
        with_a_value("commit", [](at s) { s.store.commit(); }),
        with_a_value("sync", [](at s) { s.store.sync(); }),
        {"named readers", use_readers},
        {"an age limit, and a commit",
         [](at s) {
             s.ageing.resize(s.ageing.options() == for_a_day ? for_a_moment : for_a_day);
             s.store.commit();
         }},
        {"statistics", [](at s) { std::ignore = s.store.statistics(); }},
        {"open by name", [](at s) { std::ignore = s.store.data_queue<int>("other 1"); }},
        {"create and erase by name", [](at s) { s.store.data_queue<int>("again").erase(); }},
        {"create, and erase_queue by id",
         [](at s) {
             std::ignore = s.store.data_queue<int>(9);
             s.store.erase_queue(9);
         }},
    };
}

/// Processor time of all threads, so that needless wake-ups count and other programs do not.
double seconds_for(const operation& measured, crowded_store& at, int calls) {
    at.erase_names();
    // The first commits pay for the erasing.
    for (int call = 0; call < calls; ++call) measured.run(at);
    const std::clock_t start = std::clock();
    for (int call = 0; call < calls; ++call) measured.run(at);
    return static_cast<double>(std::max<std::clock_t>(std::clock() - start, 1)) / CLOCKS_PER_SEC / calls;
}

void run(std::uint32_t queues, int calls) {
    constexpr int repeats = 5;
    crowded_store usual{queues};
    crowded_store large{10 * queues};
    fmt::print("Processor time of an operation, least of {} (memory storage, manual commits, no sync to a disk).\n"
               "Usual: {} queues, {} erased ones of one name, {} waiting threads.\n\n{:<32}{:>10}{:>12}\n",
               repeats, queues, queues / 4, queues / 500, "", "usual", "ten times");
    for (const operation& measured : operations()) {
        double few = 1e9;
        double many = 1e9;
        for (int repeat = 0; repeat < repeats; ++repeat) {
            few = std::min(few, seconds_for(measured, usual, calls));
            many = std::min(many, seconds_for(measured, large, calls));
        }
        fmt::print("{:<32}{:>7.0f} ns{:>10.2f} x\n", measured.name, few * 1e9, many / few);
    }
}

} // namespace

int main(int count, char** words) {
    return examples::run_main("duraq_scaling_bench", [&] {
        bool quick = false;
        examples::command_line line{"duraq_scaling_bench"};
        line.add_flag("--quick", quick, "a small size, to check that it runs");
        if (line.read(count, words)) run(quick ? 50 : 5000, quick ? 5 : 500);
        return 0;
    });
}
