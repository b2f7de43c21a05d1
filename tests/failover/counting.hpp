#pragma once

#include "support.hpp"

namespace testing {

/// Three queues that get each number together, so that any one point of their history shows them equal.
class counting {
public:
    explicit counting(mirrored_store& store, std::uint32_t capacity = duraq::max_capacity) : store_{&store} {
        store.atomically([&] {
            for (std::uint32_t id = 0; id < 3; ++id) queues_.push_back(store.event_queue<std::string>(id, {capacity}));
        });
    }

    void push_through(std::uint32_t last, std::size_t bytes = 10) {
        store_->atomically([&] {
            for (std::uint32_t number = pushed_ + 1; number <= last; ++number) {
                std::string text = std::to_string(number);
                text.resize(bytes, ' ');
                for (auto& queue : queues_) queue.push(text);
            }
        });
        pushed_ = last;
    }

    [[nodiscard]] std::uint32_t pushed() const { return pushed_; }

    /// Checks that the queues hold the same unbroken series, and then a gap mark. Returns its last number.
    std::uint32_t newest_before_gap() {
        std::optional<std::uint32_t> newest;
        for (auto& queue : queues_) {
            auto events = queue.read(duraq::max_capacity);
            REQUIRE((!events.empty() && events.back().overflow));
            events.pop_back();
            // Left by values that the queue had no room for.
            if (!events.empty() && events.front().overflow) events.erase(events.begin());
            REQUIRE(!events.empty());
            const auto breaks = [](const auto& one, const auto& next) {
                return next.overflow || std::stoul(next.value) != std::stoul(one.value) + 1;
            };
            CHECK(std::ranges::adjacent_find(events, breaks) == events.end());
            const auto last = static_cast<std::uint32_t>(std::stoul(events.back().value));
            CHECK(last == newest.value_or(last));
            newest = last;
        }
        return newest.value_or(0);
    }

    [[nodiscard]] std::size_t size() const { return queues_.front().size(); }

private:
    mirrored_store* store_;
    std::vector<duraq::event_queue<std::string>> queues_;
    std::uint32_t pushed_ = 0;
};

inline std::uint32_t newest_after_promotion(const std::string& url) {
    machine standby{url, true};
    auto store = standby.open();
    return counting{store}.newest_before_gap();
}

inline void await_state(const mirrored_store& store, duraq::mirror_state state) {
    REQUIRE(eventually([&] { return status_of(store).state == state; }));
}

} // namespace testing
