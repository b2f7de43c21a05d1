#pragma once

#include "reader_model.hpp"

#include <array>
#include <stdexcept>

namespace testing {

/// Seeded steps on one queue with named readers, each one atomic change. They are applied to the model, and to a store
/// if one is attached. They do not depend on the store, so a process without one can work out the state after any step.
template <class Store, duraq::queue_kind Kind>
class reader_scenario {
public:
    explicit reader_scenario(std::uint64_t seed) : dice_{seed} { model_.add_reader("first"); }

    void attach(Store& store) {
        store_ = &store;
        open();
        if (queue_->readers().empty()) std::ignore = queue_->reader("first");
    }

    void detach() {
        store_ = nullptr;
        queue_.reset();
    }

    /// Throws std::logic_error where the store disagrees with the model.
    void step() {
        if (dice_.one_in(30)) return group();
        if (dice_.one_in(40)) return restore();
        change();
    }

    /// Empty if the attached store holds just what the model does.
    [[nodiscard]] std::string difference() {
        if (queue_->size() != model_.size() || queue_->options() != model_.options) return "the size or the options";
        if (queue_->readers() != model_.infos() || store_->queues().at(0).readers != model_.infos())
            return "the list of readers";
        for (const reader_model& expected : model_.readers) {
            auto reader = queue_->reader(expected.name);
            const std::string real = contents(reader);
            if (real != expected.peek({}) || reader.empty() != real.empty())
                return fmt::format("reader {} has '{}', and not '{}'", expected.name, real, expected.peek({}));
        }
        return "";
    }

private:
    static constexpr bool holds_events = Kind == duraq::queue_kind::event;
    using staging = typename Store::staging_type;
    using queue_type = duraq::basic_queue<Kind, std::string, typename Store::serializer_type, staging>;

    struct abandoned {};

    void open() {
        queue_.reset();
        if (store_ == nullptr) return;
        if constexpr (holds_events) {
            queue_ = store_->template event_queue<std::string>(1);
        } else {
            queue_ = store_->template data_queue<std::string>(1);
        }
    }

    std::string next_value() {
        return std::to_string(++pushed_) + std::string(dice_.below(dice_.one_in(100) ? 5000 : 30), '.');
    }

    duraq::queue_options random_options() {
        constexpr std::array<std::uint32_t, 6> capacities{holds_events ? 1 : 2, 2, 3, 8, 300, duraq::max_capacity};
        return {capacities[dice_.below(capacities.size())],
                dice_.one_in(2) ? duraq::discard::oldest : duraq::discard::newest};
    }

    void both(const auto& action) {
        action(model_);
        if (queue_) action(*queue_);
    }

    void change() {
        const std::uint32_t choice = dice_.below(100);
        const std::size_t count = dice_.below(dice_.one_in(6) ? 300 : 4);
        if (choice < 30) return both([value = next_value()](auto& queue) { queue.push({value}); });
        if (choice < 37) return both([value = next_value()](auto& queue) { queue.overwrite_newest({value}); });
        if (choice < 43) return push_many(count);
        if (choice < 48) return both([options = random_options()](auto& queue) { queue.resize(options); });
        if (choice < 49) return both([count](auto& queue) { queue.skip(count); });
        if (choice < 50) return both([](auto& queue) { queue.clear(); });
        if (choice < 55) return both([](auto& queue) { queue.mark_gap(); });
        if (choice < 59) return add_or_erase_reader();
        // Early readers come more often, so that some are fast and others slow.
        reader_model& reader = model_.readers[dice_.below(dice_.below(model_.readers.size()) + 1)];
        choice < 62 ? skip(reader, count) : take(reader, count);
        model_.drop_passed();
    }

    void push_many(std::size_t count) {
        std::vector<typename queue_type::input_type> values;
        while (values.size() < count) {
            const std::string value = next_value();
            model_.push(value);
            values.push_back({value});
        }
        if (queue_) queue_->push_all(values);
    }

    void add_or_erase_reader() {
        const std::size_t slot = dice_.below(6);
        if (slot >= model_.readers.size() || model_.readers.size() == 1) {
            const std::string name = fmt::format("r{}", ++added_);
            model_.add_reader(name);
            if (queue_) std::ignore = queue_->reader(name);
            return;
        }
        if (queue_) queue_->erase_reader(model_.readers[slot].name);
        model_.readers.erase(model_.readers.begin() + static_cast<long>(slot));
        model_.drop_passed();
    }

    void skip(reader_model& reader, std::size_t count) {
        reader.lose_all_but(reader.size() - std::min(count, reader.size()));
        if (queue_) queue_->reader(reader.name).skip(count);
    }

    void take(reader_model& reader, std::size_t count) {
        const duraq::read_limit limit{count, dice_.one_in(4) ? dice_.below(400) : SIZE_MAX};
        const bool pops = dice_.one_in(2);
        const std::string expected = reader.peek(limit);
        const auto returned = expected.empty() ? 0 : static_cast<std::size_t>(std::ranges::count(expected, ' ') + 1);
        const std::size_t taken = pops || dice_.one_in(2) ? returned : dice_.below(returned + 1);
        reader.pop({taken});
        if (!queue_) return;
        auto real = queue_->reader(reader.name);
        const std::string found = notation(pops ? real.pop(limit) : real.read(limit));
        if (found != expected)
            throw std::logic_error{fmt::format("reader {} got '{}', and not '{}'", reader.name, found, expected)};
        if (!pops) real.consume(taken);
    }

    void restore() {
        const shared_queue_model before = model_;
        // Written through, each change is a step of its own.
        constexpr bool staged = std::same_as<staging, duraq::staged>;
        if (queue_) queue_->begin_restore();
        for (std::uint32_t left = dice_.below(staged ? 12 : 2); left > 0; --left) change();
        if (dice_.one_in(2)) {
            if (queue_) queue_->commit_restore();
            return;
        }
        if (staged) model_ = before;
        open();
    }

    void group() {
        const shared_queue_model before = model_;
        const auto changes = [this] {
            for (std::uint32_t left = dice_.below(8); left > 0; --left) change();
            if (dice_.one_in(2)) throw abandoned{};
        };
        try {
            return store_ ? store_->atomically(changes) : changes();
        } catch (const abandoned&) {
            model_ = before;
        }
    }

    dice dice_;
    int pushed_ = 0;
    int added_ = 0;
    shared_queue_model model_{holds_events};
    Store* store_ = nullptr;
    std::optional<queue_type> queue_;
};

} // namespace testing
