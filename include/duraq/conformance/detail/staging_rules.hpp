#pragma once

#include <duraq/conformance/detail/rule.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/storage/memory.hpp>
#include <duraq/store.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

namespace duraq::conformance::detail {

enum class ending : std::uint8_t { commit, abort };

/// A queue that writes down what a staging policy does to it.
class recording_queue final : public staging_control {
public:
    void hold_writes() override {
        if (refuses) {
            refused = true;
            throw std::runtime_error{"the queue cannot hold its writes"};
        }
        if (held_) throw violation{story + " hold_writes", "writes that are held are not held again"};
        held_ = true;
        story += " hold_writes";
    }

    void release_writes() noexcept override {
        held_ = false;
        story += " release_writes";
    }

    template <staging_policy Staging>
    void begin(Staging& staging) {
        story += "begin:";
        staging.begin(*this);
    }

    /// Returns the list of calls made during the restore, as text.
    template <staging_policy Staging>
    std::string end(Staging& staging, ending how) {
        story += how == ending::commit ? "; commit:" : "; abort:";
        if (how == ending::commit) {
            staging.commit(*this);
        } else {
            staging.abort(*this);
        }
        held_ = false;
        return std::exchange(story, {});
    }

    std::string story;
    bool refuses = false;
    bool refused = false;

private:
    bool held_ = false;
};

/// A policy may stage as it likes, so most rules compare a restore with an undisturbed restore by a new policy object.
template <staging_policy Staging>
class staging_rules {
public:
    [[nodiscard]] static result check() {
        for (const ending how : {ending::commit, ending::abort}) {
            result checked = first_broken<staging_rules>(
                {{"nothing throws unless the queue does", &staging_rules::check_restore},
                 {"every restore is treated alike", &staging_rules::check_next_restore},
                 {"objects share no state", &staging_rules::check_two_objects},
                 {"each call uses the queue that it is given", &staging_rules::check_moved_queue},
                 {"a moved object carries on with its restore", &staging_rules::check_moved_object},
                 {"a failure of hold_writes() passes through begin(), and begins nothing",
                  &staging_rules::check_refusal},
                 {"a commit stores all of a restore, and an abort all or nothing", &staging_rules::check_queue}},
                how);
            if (!checked) return checked;
        }
        return {};
    }

    explicit staging_rules(ending how) : how_{how} {
        Staging alone{};
        usual_ = restore(alone, how);
    }

private:
    std::string restore(Staging& staging, ending how) {
        queue_.begin(staging);
        return queue_.end(staging, how);
    }

    void expect_usual(const std::string& story) const {
        expect(story == usual_, "it did '{}' in place of '{}'", story, usual_);
    }

    void check_restore() {
        restore(staging_, ending::commit);
        restore(staging_, ending::abort);
    }

    void check_next_restore() {
        for (const ending before : {ending::commit, ending::abort}) {
            restore(staging_, before);
            expect_usual(restore(staging_, how_));
        }
    }

    void check_two_objects() {
        Staging other{};
        queue_.begin(staging_);
        other_queue_.begin(other);
        expect_usual(queue_.end(staging_, how_));
        expect_usual(other_queue_.end(other, how_));
    }

    void check_moved_queue() {
        queue_.begin(staging_);
        other_queue_ = queue_;
        queue_.story.clear();
        const std::string story = other_queue_.end(staging_, how_);
        expect(queue_.story.empty(), "it called{} on the queue that begin() was given, which has moved", queue_.story);
        expect_usual(story);
    }

    void check_moved_object() {
        queue_.begin(staging_);
        Staging constructed{std::move(staging_)};
        Staging assigned{};
        assigned = std::move(constructed);
        expect_usual(queue_.end(assigned, how_));
    }

    void check_refusal() {
        other_queue_.refuses = true;
        const bool began = attempt([this] { other_queue_.begin(staging_); });
        if (!other_queue_.refused) {
            other_queue_.refuses = false;
            other_queue_.end(staging_, how_);
        }
        expect(!began || !other_queue_.refused, "begin() returned, though hold_writes() threw");
        expect_usual(restore(staging_, how_));
    }

    void check_queue() {
        const std::vector<int> before{1, 2, 3};
        const std::vector<int> after{3, 4};
        using staged_store = basic_store<policies<memory_storage, packed_serializer, Staging>>;
        const memory_storage storage;
        {
            staged_store store{storage, {.commits = commit_mode::manual}};
            auto first_handle = store.template event_queue<int>(1);
            first_handle.push_all(before);
            first_handle.begin_restore();
            first_handle.pop(2);
            store.sync();
            auto queue = std::move(first_handle);
            queue.push(4);
            if (how_ == ending::commit) {
                queue.commit_restore();
            } else {
                queue.abort_restore();
            }
        }
        staged_store store{storage, {.commits = commit_mode::manual}};
        std::vector<int> stored;
        for (const auto& event : store.template event_queue<int>(1).pop(max_capacity)) stored.push_back(event.value);
        expect(stored == after || (how_ == ending::abort && stored == before),
               "a restore made {} of {}, and after '{}' the store has {}", after, before, usual_, stored);
    }

    ending how_;
    std::string usual_;
    recording_queue queue_;
    recording_queue other_queue_;
    Staging staging_{};
};

} // namespace duraq::conformance::detail
