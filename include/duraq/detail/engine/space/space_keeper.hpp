#pragma once

#include <duraq/core/store_options.hpp>
#include <duraq/detail/engine/space/space_gauge.hpp>
#include <duraq/detail/engine/state/store_state.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace duraq::detail {

/// Applies a store's rule for its quota and a full disk. Guarded by the store's lock, which
/// measure() and require_room() let go of while the storage answers.
class space_keeper {
public:
    space_keeper(store_state& state, const checked_storage& storage, const store_options& options) noexcept
        : state_{&state}, storage_{&storage}, options_{&options}, gauge_{options.quota_bytes} {}

    /// Scaled down for a small quota or disk, so that the journal and the commits under way are a small part of it.
    [[nodiscard]] static std::size_t memory_budget(const checked_storage& storage, const store_options& options) {
        if (!storage.measures_space() && options.quota_bytes != 0) {
            fail(errc::not_supported, "quota_bytes is set, but storage '{}' does not report its space", storage.name());
        }
        if (!storage.measures_space()) return options.memory_budget_bytes;
        const storage_space space = storage.reserve(0);
        std::uint64_t capacity = space.used_bytes + space.reserved_bytes + space.free_bytes;
        if (options.quota_bytes != 0) capacity = std::min(capacity, options.quota_bytes);
        return static_cast<std::size_t>(
            std::min<std::uint64_t>(options.memory_budget_bytes, std::max(capacity / 4, space_gauge::least_margin)));
    }

    [[nodiscard]] const space_gauge& gauge() const noexcept { return gauge_; }
    /// Whether adding `bytes` needs require_room() or must_discard() first.
    [[nodiscard]] bool needs_check(std::size_t bytes = 0) const noexcept {
        return state_->log().size() + bytes >= check_from_;
    }
    /// A segment of this size is committed by the call that made it so.
    [[nodiscard]] std::size_t commit_from() const noexcept { return commit_from_; }

    /// The size of the segment that is being committed.
    void set_in_flight(std::size_t bytes) noexcept {
        in_flight_ = bytes;
        set_thresholds();
    }

    /// Has the storage set room aside for `bytes` more. If it cannot say, the last answer stands.
    /// Returns false if other threads have made the answer out of date.
    bool measure(std::size_t bytes = 0, bool ends_commit = false) noexcept {
        const std::uint64_t question = ++questions_;
        const std::uint64_t tails = state_->snapshot_bytes();
        const std::uint64_t expected = std::max<std::uint64_t>(uncommitted() + bytes - (ends_commit ? in_flight_ : 0),
                                                               state_->log().previous_size());
        const std::uint64_t wanted = gauge_.wanted(expected, tails);
        std::optional<storage_space> answer;
        if (storage_->measures_space()) state_->unlocked([&] { attempt([&] { answer = storage_->reserve(wanted); }); });

        const space_level before = gauge_.level();
        const bool is_latest = question > latest_answered_;
        latest_answered_ = std::max(latest_answered_, question);
        if (answer && is_latest) gauge_.update(*answer, tails);
        set_in_flight(ends_commit ? 0 : in_flight_);
        if (gauge_.level() > std::max(before, reported_)) report_level();
        return is_latest && uncommitted() + bytes <= 2 * expected;
    }

    [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
        return gauge_.level() != space_level::full && uncommitted() + bytes <= gauge_.covered();
    }

    /// The side files may be unable to grow.
    [[nodiscard]] bool is_cramped() const noexcept {
        return state_->log().on_disk() && !gauge_.disk_has(4 * std::uint64_t{state_->segment_limit()});
    }

    /// Throws unless `bytes` more are sure to fit.
    void require_room(std::size_t bytes) {
        while (!fits(bytes) && !measure(bytes)) {}
        if (state_->is_closed()) storage_->fail_closed();
        if (!fits(bytes)) refuse("it is full");
        // So that a store which hovers at a level is reported once.
        if (gauge_.level() == space_level::roomy && gauge_.share(1) > gauge_.used() / 4) reported_ = space_level::roomy;
    }

    /// Says whether the queue must give up a value for a new one, or throws if that is refused.
    [[nodiscard]] bool must_discard(const queue_state& queue) const {
        if (gauge_.level() == space_level::roomy || queue.full() || queue.size() == 0) return false;
        if (queue.backlog_bytes() <= gauge_.share(state_->queues().size())) return false;
        if (options_->when_full == when_full::refuse)
            refuse("it is nearly full, and this queue has more than its share");
        return true;
    }

    [[nodiscard]] std::size_t record_allowance() const noexcept {
        if (gauge_.level() == space_level::roomy && !is_cramped()) return no_limit;
        constexpr std::uint64_t allowance = space_gauge::least_margin / (2 * space_gauge::growth);
        const std::uint64_t sure = std::min<std::uint64_t>(gauge_.covered() + allowance, commit_from_);
        return static_cast<std::size_t>(sure - std::min(sure, uncommitted()));
    }

private:
    static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

    [[nodiscard]] std::uint64_t uncommitted() const noexcept {
        return std::uint64_t{state_->log().size()} + in_flight_;
    }

    void report_level() noexcept {
        reported_ = gauge_.level();
        state_->unlocked([this, used = gauge_.used(), full = reported_ == space_level::full] {
            write_log(options_->log, log_level::warning, "store '{}' holds {} bytes and is {}", storage_->name(), used,
                      full ? "full; pushes are refused until it is drained" : "nearly full; large queues cannot grow");
        });
    }

    [[noreturn]] void refuse(const char* reason) const {
        fail(errc::no_space, "store '{}' takes no more: {}; drain it, free disk space or raise quota_bytes",
             storage_->name(), reason);
    }

    void set_thresholds() noexcept {
        const std::uint64_t covered = gauge_.level() == space_level::roomy
                                          ? gauge_.covered() - std::min<std::uint64_t>(gauge_.covered(), in_flight_)
                                          : 0;
        check_from_ = static_cast<std::size_t>(std::min<std::uint64_t>(covered, no_limit));
        commit_from_ = is_cramped() ? state_->log().least_capacity() / 4 * 3 : no_limit;
    }

    store_state* state_;
    const checked_storage* storage_;
    const store_options* options_;
    space_gauge gauge_;
    std::size_t check_from_ = no_limit;
    std::size_t commit_from_ = no_limit;
    std::size_t in_flight_ = 0;
    std::uint64_t questions_ = 0;
    std::uint64_t latest_answered_ = 0;
    space_level reported_ = space_level::roomy;
};

} // namespace duraq::detail
