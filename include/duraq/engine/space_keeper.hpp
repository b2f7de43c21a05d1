#pragma once

#include <duraq/core/store_options.hpp>
#include <duraq/engine/checked_storage.hpp>
#include <duraq/engine/ledger.hpp>
#include <duraq/engine/space_gauge.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace duraq::detail {

/// Applies a store's rule for its quota and a full disk. Guarded by the store's lock.
class space_keeper {
public:
    space_keeper(const ledger& state, const checked_storage& storage, const store_options& options) noexcept
        : ledger_{&state}, storage_{&storage}, options_{&options}, gauge_{options.quota_bytes} {}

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
        return ledger_->log.size() + bytes >= check_from_;
    }
    /// A segment of this size is committed by the call that made it so.
    [[nodiscard]] std::size_t commit_from() const noexcept { return commit_from_; }

    /// The size of the segment that is being committed.
    void set_in_flight(std::size_t bytes) noexcept {
        in_flight_ = bytes;
        set_thresholds();
    }

    /// Has the storage set room aside for `bytes` more. If it cannot say, the last answer stands.
    void measure(std::size_t bytes = 0) noexcept {
        const space_level before = gauge_.level();
        const std::uint64_t tails = ledger_->snapshot_bytes();
        const std::uint64_t expected = std::max<std::uint64_t>(uncommitted() + bytes, ledger_->log.previous_size());
        if (storage_->measures_space())
            attempt([&] { gauge_.update(storage_->reserve(gauge_.wanted(expected, tails)), tails); });
        set_thresholds();
        if (gauge_.level() <= std::max(before, reported_)) return;
        reported_ = gauge_.level();
        write_log(options_->log, log_level::warning, "store '{}' holds {} bytes and is {}", storage_->name(),
                  gauge_.used(),
                  reported_ == space_level::full ? "full; pushes are refused until it is drained"
                                                 : "nearly full; large queues cannot grow");
    }

    /// Throws unless `bytes` more are sure to fit.
    void require_room(std::size_t bytes) {
        if (!fits(bytes)) measure(bytes);
        if (!fits(bytes)) refuse("it is full");
        // So that a store which hovers at a level is reported once.
        if (gauge_.level() == space_level::roomy && gauge_.share(1) > gauge_.used() / 4) reported_ = space_level::roomy;
    }

    /// Says whether the queue must give up a value for a new one of `bytes`, or throws if that is refused.
    [[nodiscard]] bool must_discard(const queue_state& queue, std::size_t bytes) {
        require_room(bytes);
        if (gauge_.level() == space_level::roomy || queue.full() || queue.size() == 0) return false;
        if (queue.backlog_bytes() <= gauge_.share(ledger_->queues.size())) return false;
        if (options_->when_full == when_full::refuse)
            refuse("it is nearly full, and this queue has more than its share");
        return true;
    }

    /// The most that a message should take, since draining a full store through messages needs room as well.
    [[nodiscard]] std::size_t message_allowance() const noexcept {
        if (gauge_.level() == space_level::roomy && !is_cramped()) return no_limit;
        constexpr std::uint64_t allowance = space_gauge::least_margin / (2 * space_gauge::growth);
        const std::uint64_t sure = std::min<std::uint64_t>(gauge_.covered() + allowance, commit_from_);
        return static_cast<std::size_t>(sure - std::min(sure, uncommitted()));
    }

private:
    static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

    [[nodiscard]] std::uint64_t uncommitted() const noexcept { return std::uint64_t{ledger_->log.size()} + in_flight_; }
    [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
        return gauge_.level() != space_level::full && uncommitted() + bytes <= gauge_.covered();
    }
    /// The side files may be unable to grow.
    [[nodiscard]] bool is_cramped() const noexcept {
        return ledger_->log.on_disk() && !gauge_.disk_has(4 * std::uint64_t{ledger_->segment_limit});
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
        commit_from_ = is_cramped() ? ledger_->log.least_capacity() / 4 * 3 : no_limit;
    }

    const ledger* ledger_;
    const checked_storage* storage_;
    const store_options* options_;
    space_gauge gauge_;
    std::size_t check_from_ = no_limit;
    std::size_t commit_from_ = no_limit;
    std::size_t in_flight_ = 0;
    space_level reported_ = space_level::roomy;
};

} // namespace duraq::detail
