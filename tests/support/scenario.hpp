#pragma once

#include "model.hpp"

#include <array>
#include <optional>
#include <stdexcept>

namespace testing {

/// The scenario's queues: 0 to 2 hold data, and 3 to 5 events.
struct models {
    std::array<std::optional<data_model>, 3> data;
    std::array<std::optional<event_model>, 3> events;
};

/// A seeded series of random steps, each one atomic change, applied to the models and to a store if one is attached.
/// The series does not depend on the store, so a process without one can work out the state after any step.
template <class Store>
class scenario {
public:
    explicit scenario(std::uint64_t seed) : dice_{seed} {}

    /// As a store does in the run that has found a side file missing.
    bool marks_new_queues = false;

    void attach(Store& store) { store_ = &store; }

    void detach() {
        store_ = nullptr;
        for_each_lane([](auto& one) { one.queue.reset(); });
    }

    [[nodiscard]] models state() const {
        return {{data_[0].model, data_[1].model, data_[2].model},
                {events_[0].model, events_[1].model, events_[2].model}};
    }

    /// Closes the handles too.
    void rewind(const models& to) {
        for (std::size_t index = 0; index < 3; ++index) {
            data_[index].model = to.data[index];
            events_[index].model = to.events[index];
        }
        for_each_lane([](auto& one) { one.queue.reset(); });
    }

    /// A step that is sure not to commit.
    void plain_step() {
        with_random_lane([this](auto& one) {
            if (!one.model) return;
            open(one);
            push_many(one, dice_.below(20));
        });
    }

    /// Throws std::logic_error where the store disagrees with the models.
    void step() {
        if (dice_.one_in(25)) return group();
        with_random_lane([this](auto& one) {
            if (!one.model) return create(one);
            open(one);
            if (dice_.one_in(30)) return restore(one);
            if (dice_.one_in(200)) return erase(one);
            change(one);
        });
    }

    /// Whether the attached store holds just what the models do.
    [[nodiscard]] bool agrees() {
        std::vector<std::uint32_t> stored;
        std::vector<std::uint32_t> expected;
        for (const auto& info : store_->queues()) stored.push_back(info.id);
        for_each_lane([&](auto& one) {
            if (one.model) expected.push_back(one.id);
        });
        bool result = stored == expected;
        for_each_lane([&](auto& one) {
            if (!result || !one.model) return;
            open(one);
            result = one.queue->options() == one.model->options && one.queue->counters() == one.model->counters &&
                     one.queue->size() == one.model->size() &&
                     starts(one, one.queue->read(duraq::max_capacity), duraq::max_capacity);
            if constexpr (requires { one.model->last_pushed; })
                result = result && one.queue->last_pushed() == one.model->last_pushed;
        });
        return result;
    }

private:
    using serializer = typename Store::serializer_type;
    using staging = typename Store::staging_type;

    template <class Model, class Queue>
    struct lane {
        std::uint32_t id;
        std::optional<Model> model{};
        std::optional<Queue> queue{};
    };
    using data_lane = lane<data_model, duraq::data_queue<double, serializer, staging>>;
    using event_lane = lane<event_model, duraq::event_queue<std::string, serializer, staging>>;

    struct abandoned {};

    static void expect(bool holds, const char* what) {
        if (!holds) throw std::logic_error{what};
    }

    void for_each_lane(const auto& action) {
        for (auto& one : data_) action(one);
        for (auto& one : events_) action(one);
    }

    // The last lane of each kind is seldom used, so that it pins the journal.
    void with_random_lane(const auto& action) {
        const std::size_t index = dice_.one_in(100) ? 2 : dice_.below(2);
        return dice_.one_in(2) ? action(data_[index]) : action(events_[index]);
    }

    void open(data_lane& one, const duraq::queue_options& options = {}) {
        if (store_ && !one.queue) one.queue = store_->template data_queue<double>(one.id, options);
    }

    void open(event_lane& one, const duraq::queue_options& options = {}) {
        if (store_ && !one.queue) one.queue = store_->template event_queue<std::string>(one.id, options);
    }

    duraq::queue_options random_options() {
        constexpr std::array<std::uint32_t, 7> capacities{1, 2, 3, 20, 300, 2000, duraq::max_capacity};
        return {capacities[dice_.below(capacities.size())],
                dice_.one_in(2) ? duraq::discard::oldest : duraq::discard::newest, dice_.one_in(2),
                dice_.one_in(4) ? 1000 : 0};
    }

    data_model::input random_value(const data_lane& /*kind*/) {
        time_ += static_cast<duraq::ticks>(dice_.below(1500)) - 100;
        constexpr std::array<duraq::status_code, 3> statuses{0x40000000, duraq::status::bad_timeout,
                                                             duraq::status::bad_waiting_for_initial_data};
        return {dice_.below(1'000'000) / 7.0, dice_.one_in(8) ? statuses[dice_.below(3)] : 0,
                dice_.one_in(20) ? static_cast<duraq::ticks>(dice_.word()) : time_, time_,
                dice_.one_in(10) ? random_text() : ""};
    }

    std::string random_value(const event_lane& /*kind*/) { return random_text(); }

    std::string random_text() {
        std::string text = std::to_string(dice_.word());
        text.resize(dice_.below(dice_.one_in(100) ? 9000 : 120), '.');
        return text;
    }

    /// Whether `real` is the model's first `count`.
    static bool starts(const auto& one, const auto& real, std::size_t count) {
        const auto& expected = one.model->values;
        return real.size() == std::min(count, expected.size()) &&
               std::equal(real.begin(), real.end(), expected.begin(),
                          [](const auto& left, const auto& right) { return same(left, right); });
    }

    void create(auto& one) {
        one.model.emplace().options = random_options();
        if (marks_new_queues) one.model->mark_gap();
        open(one, one.model->options);
    }

    void erase(auto& one) {
        one.model.reset();
        if (one.queue) one.queue->erase();
        one.queue.reset();
    }

    void change(auto& one) {
        const auto both = [&](const auto& action) {
            action(*one.model);
            if (one.queue) action(*one.queue);
        };
        const std::uint32_t choice = dice_.below(100);
        const std::size_t count = dice_.below(dice_.one_in(5) ? 400 : 6);
        if (choice < 45) return both([value = random_value(one)](auto& queue) { queue.push(value); });
        if (choice < 52) return both([value = random_value(one)](auto& queue) { queue.overwrite_newest(value); });
        if (choice < 55) return both([options = random_options()](auto& queue) { queue.resize(options); });
        if (choice < 57) return both([count](auto& queue) { queue.skip(count); });
        if (choice < 58) return both([](auto& queue) { queue.clear(); });
        if (choice < 59) return both([](auto& queue) { queue.mark_gap(); });
        if (choice < 76) return push_many(one, count);
        if (choice < 94) return take(one, count);
        if (!one.queue) return;
        const auto oldest = one.queue->peek_oldest();
        const auto newest = one.queue->peek_newest();
        const auto& values = one.model->values;
        expect(one.queue->empty() == values.empty(), "empty");
        expect(values.empty() ? !oldest && !newest
                              : same(oldest.value(), values.front()) && same(newest.value(), values.back()),
               "peek");
    }

    void push_many(auto& one, std::size_t count) {
        std::vector<decltype(random_value(one))> values;
        while (values.size() < count) one.model->push(values.emplace_back(random_value(one)));
        if (one.queue) one.queue->push_all(values);
    }

    void take(auto& one, std::size_t count) {
        const bool pops = dice_.one_in(2);
        auto& values = one.model->values;
        const std::size_t taken =
            pops ? std::min(count, values.size()) : dice_.below(std::min(count, values.size()) + 1);
        if (one.queue) expect(starts(one, pops ? one.queue->pop(count) : one.queue->read(count), count), "pop or read");
        if (one.queue && !pops) one.queue->consume(taken);
        values.erase(values.begin(), values.begin() + static_cast<long>(taken));
    }

    void restore(auto& one) {
        const auto before = one.model;
        // Written through, each change is a step of its own.
        constexpr bool staged = std::same_as<staging, duraq::staged>;
        if (one.queue) one.queue->begin_restore();
        for (std::uint32_t left = dice_.below(staged ? 12 : 2); left > 0; --left) {
            change(one);
            if (dice_.one_in(8) && store_) store_->commit();
        }
        if (dice_.one_in(2)) {
            if (one.queue) one.queue->commit_restore();
            return;
        }
        if (staged) one.model = before;
        if (dice_.one_in(2) && one.queue) one.queue->abort_restore();
        one.queue.reset();
    }

    void group() {
        const models before = state();
        const auto changes = [this] {
            for (std::uint32_t left = dice_.below(8); left > 0; --left) {
                with_random_lane([this](auto& one) {
                    if (!one.model) return create(one);
                    open(one);
                    return dice_.one_in(30) ? erase(one) : change(one);
                });
            }
            if (dice_.one_in(3)) throw abandoned{};
        };
        try {
            return store_ ? store_->atomically(changes) : changes();
        } catch (const abandoned&) {
            rewind(before);
        }
    }

    dice dice_;
    duraq::ticks time_ = 133'000'000'000'000'000;
    Store* store_ = nullptr;
    std::array<data_lane, 3> data_{{{0}, {1}, {2}}};
    std::array<event_lane, 3> events_{{{3}, {4}, {5}}};
};

} // namespace testing
