#pragma once

#include <duraq/core/log.hpp>
#include <duraq/detail/engine/state/store_state.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>

namespace duraq::detail {

/// Syncs the side files while the store runs, and knows when they cannot be relied on. A commit may go on
/// meanwhile.
///
/// The kernel reports a failed write once, marks its pages clean and may drop them, so a later success proves nothing.
/// After a fault the log is therefore in doubt, until a commit that was planned later has succeeded.
class log_syncer {
public:
    /// The parts of the log that the storage lacks. Each segment ends in a sync point.
    struct extent {
        std::uint64_t commit = 0;
        std::size_t size = 0;
        /// The size of the previous segment, or 0 once the storage has that segment.
        std::size_t previous_size = 0;
    };

    log_syncer(store_mutex& store_lock, journal& log, const log_sink& messages) noexcept
        : lock_{&store_lock}, log_{&log}, messages_{&messages} {}

    [[nodiscard]] const lock_holder& turn() const noexcept { return syncing_; }

    /// Says whether the extent now survives a power cut. `end_log` runs under the store's lock.
    [[nodiscard]] bool sync(function_ref<extent()> end_log) noexcept {
        const mutex_guard turn{syncing_};
        extent wanted;
        {
            const mutex_guard guard{*lock_};
            if (stopped_ || !log_->on_disk() || is_in_doubt()) return false;
            wanted = end_log();
            if (is_in_doubt()) return false;
        }
        try {
            if (wanted.commit > commit_) sync_segment(wanted.commit - 1, wanted.previous_size);
            sync_segment(wanted.commit, wanted.size);
            return true;
        } catch (...) {
            write_log(*messages_, log_level::warning, "{}; the changes will be written anew", current_failure());
            const mutex_guard guard{*lock_};
            note_fault();
            return false;
        }
    }

    /// Waits for a sync under way, and refuses later ones.
    void stop() noexcept {
        const mutex_guard turn{syncing_};
        stopped_ = true;
    }

    /// Ends the doubt if a commit has stored all that the log held at this count of faults, and no fault is newer.
    void note_mended(std::uint64_t faults) noexcept {
        const mutex_guard guard{*lock_};
        if (faults != faults_ || faults == mended_) return;
        mended_ = faults;
        // If this fails, the only harm is a needless gap mark after a kill.
        attempt([this] { log_->mark_current_again(); });
    }

    // These three need the store's lock.
    [[nodiscard]] bool is_in_doubt() const noexcept {
        lock_->assert_held();
        return faults_ != mended_ || log_->is_distrusted();
    }

    [[nodiscard]] std::uint64_t faults() const noexcept {
        lock_->assert_held();
        return faults_;
    }

    std::uint64_t note_fault() noexcept {
        lock_->assert_held();
        // If the kernel drops a page, the header may go back to an earlier change. Without the seal, the next start
        // marks a gap even after a mere kill.
        log_->files().break_seal();
        return ++faults_;
    }

private:
    void sync_segment(std::uint64_t commit, std::size_t size) DURAQ_LOCKING(requires_capability(syncing_)) {
        DURAQ_ASSERT(commit >= commit_);
        if (commit != commit_) synced_ = 0;
        commit_ = commit;
        if (size <= synced_) return;
        log_->files().of(commit).sync(synced_, size);
        synced_ = size;
    }

    store_mutex* lock_;
    journal* log_;
    const log_sink* messages_;
    ordered_mutex<std::mutex> syncing_{lock_};
    /// The latest segment that was synced, and how much of it.
    std::uint64_t commit_ DURAQ_GUARDED_BY(syncing_) = 0;
    std::size_t synced_ DURAQ_GUARDED_BY(syncing_) = 0;
    bool stopped_ DURAQ_GUARDED_BY(syncing_) = false;
    std::uint64_t faults_ DURAQ_GUARDED_BY(lock_) = 0;
    std::uint64_t mended_ DURAQ_GUARDED_BY(lock_) = 0;
};

} // namespace duraq::detail
