#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/failover/detail/backlog.hpp>
#include <duraq/failover/detail/progress.hpp>
#include <duraq/failover/detail/records.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail::mirror {

template <shared_storage_policy Shared>
[[nodiscard]] std::string inbox_batch(Shared& storage, std::uint64_t number) {
    auto found = get_checked(storage, inbox_key(number));
    if (!found) fail(errc::damaged, "'{}' is damaged: batch {} of its inbox is missing", storage.name(), number);
    return std::move(*found);
}

/// The copy in the shared storage. After each call, a standby finds one point of the store's history there, or, before
/// the first copy is whole, an error. So changes that are too many for one batch wait in an inbox until all have come.
/// After a call has thrown, open() must come next.
template <shared_storage_policy Shared>
class shared_copy {
public:
    shared_copy(Shared& storage, progress& tracker) : storage_{&storage}, progress_{&tracker} {}

    [[nodiscard]] Shared& storage() const noexcept { return *storage_; }
    [[nodiscard]] const copy_state& state() const noexcept { return state_; }
    /// Whether the copy's position counts this run's commits.
    [[nodiscard]] bool is_of_this_run() const noexcept { return state_.whole && state_.run == run_; }

    [[nodiscard]] std::uint64_t run() const noexcept { return run_; }

    /// The storage must have granted `claim`.
    void open(writer_claim claim) {
        claim_ = claim;
        state_ = get_record<copy_state>(*storage_).value_or(copy_state{});
    }

    /// `changes` must continue the copy.
    void ship(const shipment& changes) {
        if (state_.has_inbox()) {
            staged_end_ = state_.inbox_end;
            stage(changes);
            return publish_staged(changes.position);
        }
        std::vector<storage_write> writes;
        for (const auto& one : changes.batches) batch::decode(one->bytes, writes);
        stamp(changes.position);
        write(std::move(writes), {});
    }

    /// Moves more than `bytes` from the inbox to the records, if there are as many.
    void fold(std::size_t bytes) {
        for (std::size_t done = 0; state_.has_inbox() && done <= bytes;) {
            const std::string waiting = inbox_batch(*storage_, state_.inbox_first);
            std::vector<storage_write> writes;
            batch::decode(waiting, writes);
            batch tidy;
            tidy.erase(inbox_key(0), inbox_key(++state_.inbox_first));
            write(std::move(writes), std::move(tidy));
            done += waiting.size();
        }
    }

    /// Needs an empty inbox. Drops what an earlier catch-up had staged.
    void begin_staging() {
        staged_end_ = state_.inbox_end;
        batch tidy;
        tidy.erase(inbox_key(0), inbox_key(UINT64_MAX));
        write({}, std::move(tidy));
    }

    /// Adds changes that a standby gets only after publish_staged(). Until a copy is whole, they skip the inbox.
    void stage(std::string changes) {
        if (changes.empty()) return;
        std::vector<storage_write> writes;
        if (!state_.whole) return batch::decode(changes, writes), write(std::move(writes), {});
        const std::string key = inbox_key(staged_end_++);
        const std::string value = with_checksum(key, std::move(changes));
        write({{.key = key, .value = value}}, {});
    }

    void stage(const shipment& changes) {
        std::string joined;
        joined.reserve(changes.bytes + checksum_bytes);
        for (const auto& one : changes.batches) joined += one->bytes;
        stage(std::move(joined));
    }

    void publish_staged(std::uint64_t position) {
        state_.inbox_end = staged_end_;
        stamp(position);
        write({}, {});
    }

    void rewrite_state() { write({}, {}); }

    /// Lets an idle mirror notice a promotion, or a copy that has been lost.
    void check() const {
        if (get_record<copy_state>(*storage_) != state_)
            fail(errc::damaged, "the copy on '{}' has been changed or lost", storage_->name());
    }

private:
    void stamp(std::uint64_t position) noexcept {
        state_ = {claim_, run_, position, state_.inbox_first, state_.inbox_end, true};
    }

    void write(std::vector<storage_write> writes, batch own) {
        put_record(own, state_);
        batch::decode(own.bytes, writes);
        storage_->apply(writes);
        std::size_t bytes = 0;
        for (const storage_write& step : writes) bytes += step.key.size() + step.value.size() + step.end_key.size();
        progress_->count_shipped(bytes);
    }

    Shared* storage_;
    progress* progress_;
    std::uint64_t run_ = os::random_word();
    writer_claim claim_;
    copy_state state_;
    std::uint64_t staged_end_ = 0;
};

} // namespace duraq::detail::mirror
