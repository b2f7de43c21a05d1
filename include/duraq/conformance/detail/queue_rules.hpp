#pragma once

#include <duraq/conformance/detail/dice.hpp>
#include <duraq/conformance/detail/lent_storage.hpp>
#include <duraq/store.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

// Real queues on a storage.
namespace duraq::conformance::detail {

/// Random use of a few queues, through several lives of their store.
class queue_workload {
public:
    explicit queue_workload(storage_place& place) : place_{&place} {}

    /// Opens the store, compares what it holds, and changes that. The last changes are not synced.
    void live(commit_mode commits, bool ends_killed = false) {
        place_->reopen();
        std::atomic<bool> killed = false;
        // A small budget, so that values go to the storage and come back from it.
        basic_store<policies<lent_storage>> store{
            lent_storage{&place_->storage(), &killed},
            {.commits = commits, .memory_budget_bytes = std::size_t{64} << 10U, .log = {}}};
        std::vector<data_queue<std::string>> queues;
        for (std::uint32_t id = 0; id < capacities.size(); ++id) {
            queues.push_back(store.data_queue<std::string>(id, {.capacity = capacities[id]}));
            expect(std::ranges::equal(queues[id].read(max_capacity), models_[id]),
                   "after reopening, queue {} has {} values that are not the {} left in it", id, queues[id].size(),
                   models_[id].size());
        }
        for (int count = 1; count <= 1000; ++count) {
            const std::size_t id = random_.below(queues.size());
            change(queues[id], models_[id]);
            if (count % 100 == 50) store.sync();
        }
        killed = ends_killed;
        if (!killed) store.close();
    }

private:
    using sample = data_value<std::string>;
    static constexpr std::array<std::uint32_t, 4> capacities{5, 100, max_capacity, max_capacity};

    void change(data_queue<std::string>& queue, std::deque<sample>& model) {
        if (random_.one_in(500)) {
            queue.clear();
            model.clear();
        } else if (random_.one_in(40)) {
            const auto count = static_cast<std::ptrdiff_t>(std::min(random_.below(30), model.size()));
            const auto popped = queue.pop(static_cast<std::size_t>(count));
            expect(std::equal(popped.begin(), popped.end(), model.begin(), model.begin() + count),
                   "queue {} gave other values than were pushed", queue.id());
            model.erase(model.begin(), model.begin() + count);
        } else {
            const std::size_t size = random_.below(random_.one_in(200) ? 30'000 : 300);
            queue.push(model.emplace_back(sample{.value = random_.bytes(size), .source_time = ++clock_}));
            if (model.size() <= queue.capacity()) return;
            model.pop_front();
            model.front().status |= status::overflow;
        }
    }

    storage_place* place_;
    dice random_;
    ticks clock_ = 0;
    std::array<std::deque<sample>, capacities.size()> models_;
};

inline void check_queues(modelled_storage& subject) {
    queue_workload workload{subject.place};
    for (const commit_mode commits : {commit_mode::manual, commit_mode::background, commit_mode::manual})
        workload.live(commits);
}

inline void check_side_files(modelled_storage& subject) {
    if (subject.storage().traits().directory.empty()) return;
    queue_workload workload{subject.place};
    workload.live(commit_mode::manual, /*ends_killed=*/true);
    workload.live(commit_mode::manual);
}

} // namespace duraq::conformance::detail
