#pragma once

#include <duraq/core/detail/platform/files.hpp>
#include <duraq/core/store_options.hpp>
#include <duraq/detail/engine/space/space_gauge.hpp>
#include <duraq/detail/engine/state/staged_restores.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace duraq::detail {

/// Applies a store's rule for its quota and a full disk. It asks the storage after each commit, whenever the changes
/// outgrow its last answer, and before it refuses. Guarded by the store's lock, which it lets go of while it asks.
class space_rule {
public:
    space_rule(store_state& state, staged_restores& restores, const checked_storage& storage,
               const store_options& options) noexcept
        : state_{&state}, restores_{&restores}, storage_{&storage}, options_{&options}, gauge_{options.quota_bytes} {}

    /// The memory budget, reduced for a small quota or disk, so that the journal and commits take little of that space.
    [[nodiscard]] static std::size_t memory_budget(const checked_storage& storage, const store_options& options) {
        if (!storage.measures_space() && options.quota_bytes != 0) {
            fail(errc::not_supported, "quota_bytes is set, but storage '{}' does not report its space", storage.name());
        }
        if (!storage.measures_space()) return options.memory_budget_bytes;
        space_gauge first{options.quota_bytes};
        first.update(storage.reserve(0), {});
        return static_cast<std::size_t>(std::min<std::uint64_t>(
            options.memory_budget_bytes, std::max(first.whole() / 4, space_gauge::least_margin)));
    }

    [[nodiscard]] const space_gauge& gauge() const noexcept { return gauge_; }
    [[nodiscard]] space_level level() const noexcept {
        return state_->log().size() >= full_from_ ? space_level::full : gauge_.level();
    }

    /// Whether adding `bytes` needs require_fit() or must_discard() first.
    [[nodiscard]] bool needs_check(std::size_t bytes = 0) const noexcept {
        return state_->log().size() + bytes >= check_from_;
    }
    [[nodiscard]] std::size_t check_from() const noexcept { return check_from_; }
    /// The call that grows the segment to this size must commit it.
    [[nodiscard]] std::size_t commit_from() const noexcept { return commit_from_; }

    /// The size of the segment that is being committed.
    void set_in_flight(std::size_t bytes) noexcept {
        in_flight_ = bytes;
        set_thresholds();
    }

    void count_staged(queue_record& queue, std::size_t bytes) noexcept {
        restores_->count(queue, bytes);
        set_thresholds();
    }

    /// A commit has found no room, so the store is full whatever the gauge says. But if only changes trigger commits,
    /// or the storage cannot measure its room, the store accepts changes until the segment is full.
    void note_commit_without_room() noexcept {
        const bool at_once = storage_->measures_space() && options_->commits != commit_mode::every_change;
        full_from_ = at_once ? 0 : state_->segment_limit();
        set_thresholds();
    }

    void note_commit() noexcept {
        in_flight_ = 0;
        full_from_ = no_limit;
        measure();
    }

    /// Asks the storage for its room, and to reserve room for `bytes` more. If that fails, the last answer stands.
    void measure(std::size_t bytes = 0) noexcept {
        const std::uint64_t question = ++questions_;
        const std::uint64_t usual = std::min(state_->log().previous_size(), state_->segment_limit());
        const std::uint64_t expected = std::max<std::uint64_t>({uncommitted() + bytes, usual, 16U << 10U});
        const std::uint64_t ahead = expected + std::min<std::uint64_t>(expected, state_->segment_limit());
        const space_gauge::overhead needs{state_->snapshot_bytes(),
                                          state_->log().on_disk() ? 2 * std::uint64_t{state_->side_file_bytes()} : 0,
                                          large_page_bytes()};
        std::optional<storage_space> answer;
        // Errors are ignored here: a storage that has really failed reports that at the next commit.
        if (const std::uint64_t wanted = gauge_.to_reserve(ahead, needs); storage_->measures_space())
            state_->unlocked([&] { attempt([&] { answer = storage_->reserve(wanted); }); });
        if (question < latest_answered_) return;

        latest_answered_ = question;
        if (answer) gauge_.update(*answer, needs);
        if (storage_->measures_space()) asked_for_ = ahead;
        used_when_tight_ = gauge_.level() == space_level::roomy
                               ? std::nullopt
                               : std::optional{std::min(used_when_tight_.value_or(gauge_.used()), gauge_.used())};
        set_thresholds();
        if (gauge_.level() > reported_) report_level();
        // Warn again only after use has fallen below half, so that a store near a threshold is reported once.
        if (gauge_.level() == space_level::roomy && gauge_.used() < gauge_.whole() / 2) reported_ = space_level::roomy;
    }

    [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
        return level() != space_level::full && uncommitted() + bytes <= gauge_.covered();
    }

    /// Whether a commit may make `bytes` fit. Until then, new changes count three times, and consumed values still
    /// count.
    [[nodiscard]] bool commit_may_help(std::size_t bytes) const noexcept {
        if (full_from_ != no_limit || state_->log().size() + in_flight_ == 0) return false;
        return bytes > state_->segment_limit() / 4 ||
               (level() != space_level::full && restores_->bytes() + bytes <= gauge_.covered());
    }

    /// Throws unless `bytes` more fit. It takes no disk space for a change that is refused.
    void require_fit(std::size_t bytes) {
        if (!fits(bytes)) measure();
        if (state_->is_closed()) storage_->fail_closed();
        if (fits(bytes)) return;
        refuse(level() == space_level::full || bytes == 0
                   ? std::string{"it is full"}
                   : fmt::format("a change of {} bytes needs three times that much room", bytes));
    }

    /// Asks the storage to reserve room for `bytes` more.
    void reserve(std::size_t bytes) noexcept {
        if (uncommitted() + bytes > asked_for_) measure(bytes);
    }

    /// The side files may be unable to grow.
    [[nodiscard]] bool is_cramped() const noexcept {
        return state_->log().on_disk() && !gauge_.disk_has(4 * std::uint64_t{state_->segment_limit()});
    }

    /// Says whether the queue must give up a value for a new one, or throws if that is refused.
    [[nodiscard]] bool must_discard(const queue_record& queue) const {
        if (!is_over_share(queue)) return false;
        // A queue at its capacity drops a value anyway. If it still grows and may not shrink, the push is refused.
        if (queue.state().full() && (options_->when_full != when_full::refuse || !may_outgrow_share(queue)))
            return false;
        if (options_->when_full == when_full::discard) return true;
        // Never refuse a staged copy: its restore would fail, and the store could then not be drained.
        if (!queue.journalled) return false;
        refuse("it is nearly full, and this queue has more than its share");
    }

    /// Whether the queue must drop more of its oldest values now. True at most once per queue and segment.
    [[nodiscard]] bool must_shrink(queue_record& queue) const noexcept {
        const std::uint64_t segment = state_->log().segment().commit;
        if (options_->when_full == when_full::refuse || queue.shrunk_in == segment || !may_outgrow_share(queue))
            return false;
        queue.shrunk_in = segment;
        return true;
    }

    [[nodiscard]] room_report report() const noexcept {
        room_report room{.whole_bytes = gauge_.whole(), .queues = state_->queues().live_count()};
        if (level() != space_level::roomy) room.share_bytes = gauge_.share(room.queues);
        if (level() == space_level::roomy && !is_cramped()) return room;
        constexpr std::uint64_t allowance = space_gauge::least_margin / (2 * space_gauge::growth);
        const std::uint64_t sure = std::min<std::uint64_t>(gauge_.covered() + allowance, commit_from_);
        room.record_bytes = static_cast<std::size_t>(sure - std::min(sure, uncommitted()));
        return room;
    }

private:
    static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();
    static constexpr std::string_view storage_limit =
        "; the disk has room, but the storage has a limit of its own: for LMDB, that is lmdb_options::map_bytes or "
        "half of the address space, and by default 1 GiB in a 32-bit program";

    [[nodiscard]] std::uint64_t uncommitted() const noexcept {
        return std::uint64_t{state_->log().size()} + in_flight_ + restores_->bytes();
    }

    /// Releases up to 0.2 gave a data file the system's page size. The 8 extra pages are for the journal and the index.
    [[nodiscard]] std::uint64_t large_page_bytes() const noexcept {
        constexpr std::size_t usual = 4096;
        if (!state_->log().on_disk() || storage_->ideal_value_bytes() <= usual) return 0;
        return std::uint64_t{storage_->ideal_value_bytes() - usual} * (state_->queues().size() + 8);
    }

    [[nodiscard]] bool is_over_share(const queue_record& queue) const noexcept {
        return level() != space_level::roomy && queue.state().size() != 0 &&
               queue.stored.bytes - queue.freed_bytes() + queue.state().bytes_in_memory() >
                   gauge_.share(state_->queues().live_count());
    }

    /// Dropping one old value for each new value does not stop the growth if the new values are larger.
    [[nodiscard]] bool may_outgrow_share(const queue_record& queue) const noexcept {
        const bool keeps_growing = used_when_tight_ && gauge_.used() > *used_when_tight_ + (gauge_.whole() / 32);
        const queue_options& options = queue.state().options;
        return keeps_growing && options.discard == discard::oldest && options.capacity > 1 && is_over_share(queue);
    }

    void report_level() noexcept {
        reported_ = gauge_.level();
        bool at_limit = false;
        state_->unlocked([&, now = gauge_, full = reported_ == space_level::full] {
            at_limit = is_held_by_storage(now);
            write_log(options_->log, log_level::warning, "store '{}' holds {} bytes and is {}{}", storage_->name(),
                      now.used(),
                      full ? "full; pushes are refused until it is drained" : "nearly full; large queues cannot grow",
                      at_limit ? storage_limit : "");
        });
        at_storage_limit_ = at_limit;
    }

    /// Whether the quota and the disk would both allow more than the storage does.
    [[nodiscard]] bool is_held_by_storage(const space_gauge& now) const noexcept {
        if (now.whole() == options_->quota_bytes || storage_->directory().empty()) return false;
        std::optional<os::disk_space> disk;
        attempt([&] { disk = os::space_of(os::file::directory(storage_->directory())); });
        return disk &&
               disk->free_bytes / 2 > now.whole() - std::min(now.whole(), now.used()) + space_gauge::least_margin;
    }

    [[noreturn]] void refuse(std::string_view reason) const {
        fail(errc::no_space, "store '{}' takes no more: {}{}", storage_->name(), reason,
             at_storage_limit_ ? storage_limit : "; drain it, free disk space or raise quota_bytes");
    }

    void set_thresholds() noexcept {
        const std::uint64_t known = level() == space_level::roomy ? std::min(gauge_.covered(), asked_for_) : 0;
        const std::uint64_t left = known - std::min(known, std::uint64_t{in_flight_} + restores_->bytes());
        check_from_ = static_cast<std::size_t>(std::min<std::uint64_t>(left, full_from_));
        commit_from_ = is_cramped() ? state_->log().least_capacity() / 4 * 3 : no_limit;
        state_->log().end_calm();
    }

    store_state* state_;
    staged_restores* restores_;
    const checked_storage* storage_;
    const store_options* options_;
    space_gauge gauge_;
    std::size_t check_from_ = no_limit;
    std::size_t commit_from_ = no_limit;
    std::size_t in_flight_ = 0;
    bool at_storage_limit_ = false;
    /// The uncommitted bytes for which the storage was last asked.
    std::uint64_t asked_for_ = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t questions_ = 0;
    std::uint64_t latest_answered_ = 0;
    /// While commits find no room, the segment's size at which the store counts as full.
    std::size_t full_from_ = no_limit;
    /// The least that the store has held since space became tight.
    std::optional<std::uint64_t> used_when_tight_;
    space_level reported_ = space_level::roomy;
};

} // namespace duraq::detail
