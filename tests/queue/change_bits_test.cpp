#include "support/testing.hpp"

namespace change_bits_test {

using namespace testing;
using duraq::status::semantics_changed;
using duraq::status::structure_changed;

/// A data queue and its store, on real files.
class one_queue {
public:
    explicit one_queue(const duraq::queue_options& options) : options_{options} { open(); }

    duraq::data_queue<double>* operator->() { return &*queue_; }

    void push(int first, int last, duraq::status_code first_status = 0) {
        for (int value = first; value <= last; ++value)
            queue_->push({static_cast<double>(value), value == first ? first_status : 0});
    }

    /// Each value with a bit, as "value:bits".
    [[nodiscard]] std::string flagged() {
        std::string text;
        for (const auto& one : queue_->read(duraq::max_capacity)) {
            if (one.status >= semantics_changed) text += fmt::format("{}:{:x} ", one.value, one.status >> 12U);
        }
        return text;
    }

    void kill_and_open() {
        const std::string image = directory_ / std::to_string(++run_);
        copy_as_killed(directory_ / std::to_string(run_ - 1), image);
        open();
    }

    std::optional<duraq::store> store;

private:
    void open() {
        queue_.reset();
        store.emplace(directory_ / std::to_string(run_), duraq::store_options{.commits = duraq::commit_mode::manual});
        queue_ = store->data_queue<double>(1, options_);
    }

    scratch directory_;
    int run_ = 0;
    duraq::queue_options options_;
    std::optional<duraq::data_queue<double>> queue_;
};

TEST_SUITE("change_bits") {

    TEST_CASE("the value after a dropped one inherits its change bits, once") {
        for (const int size : {1, 3, 5000}) {
            one_queue queue{{.capacity = static_cast<std::uint32_t>(size)}};
            queue.push(1, 40);
            queue.push(41, 40 + size, semantics_changed);
            queue.kill_and_open();
            CHECK(queue.flagged() == "41:4 ");
            queue.push(41 + size, 42 + size);
            CHECK(queue.flagged() == "43:4 ");
            queue.store->commit();
            queue.kill_and_open();
            CHECK(queue->last_pushed()->status == 0);
            CHECK((queue->pop()->status & semantics_changed) != 0);
            queue.push(43 + size, 50 + size);
            queue.kill_and_open();
            CHECK(queue.flagged() == "");
        }
    }

    TEST_CASE("a value that replaces the newest inherits its change bits") {
        one_queue queue{{.capacity = 3, .discard = duraq::discard::newest}};
        queue.push(1, 2);
        queue.push(3, 5, structure_changed);
        CHECK(queue.flagged() == "5:8 ");
        queue->overwrite_newest({6, semantics_changed});
        CHECK(queue.flagged() == "6:c ");
    }

    TEST_CASE("a shrink passes change bits on, and clear() forgets them") {
        for (const auto rule : {duraq::discard::oldest, duraq::discard::newest}) {
            one_queue queue{{.capacity = 10, .discard = rule}};
            queue.push(1, 3);
            queue.push(4, 8, structure_changed);
            queue->resize(2);
            queue.kill_and_open();
            CHECK(queue.flagged() == (rule == duraq::discard::oldest ? "7:8 " : "8:8 "));
            queue->clear();
            queue.push(9, 12);
            CHECK(queue.flagged() == "");
        }
    }

    TEST_CASE("a queue's new key is undone with its group, and survives a kill") {
        one_queue queue{{}};
        queue.push(1, 5000);
        queue.store->commit();
        const auto rename = [&](std::uint32_t to) {
            duraq::detail::queue_access::handle_of(*queue.operator->()).rename({0, to});
        };
        CHECK_THROWS(queue.store->atomically([&] { rename(2), throw std::runtime_error{"undone"}; }));
        CHECK(queue->id() == 1);
        rename(3);
        queue.push(5001, 5002);
        for (int run = 0; run < 2; ++run) {
            queue.kill_and_open();
            CHECK(queue->empty());
            CHECK(queue.store->data_queue<double>(3).size() == 5002);
            queue.store->commit();
        }
    }
}

} // namespace change_bits_test
