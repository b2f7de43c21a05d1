#pragma once

#include <duraq/detail/engine/state/queue_state.hpp>
#include <duraq/detail/queue_view.hpp>

#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

namespace duraq::detail {

/// All of a queue that a rollback restores and a staged restore copies.
struct queue_contents {
    queue_state state;
    /// Where the latest read began, or the next one will.
    cursor place;
    read_receipt receipt;
    /// How many event keys the handle has remembered.
    std::uint64_t keys_seen = 0;
    /// The current segment holds a snapshot, so older segments are not needed for this queue.
    bool has_new_snapshot = false;
};

/// Where a segment starts in the stored journal.
struct journal_place {
    std::uint64_t chunk = 0;
    std::uint64_t offset = 0;
};

/// One queue in the engine. Guarded by the store's lock.
struct queue_record : std::enable_shared_from_this<queue_record> {
    /// While a restore is staged, the copy that takes the changes.
    std::shared_ptr<queue_record> staged_copy;
    /// Never reused in a store, unlike the user's id.
    std::uint64_t number = 0;
    /// False for ordinary queues and staged copies.
    bool journalled = false;
    bool scheduled = false;
    bool open = false;
    /// Its restore has been committed, but the staged copy has yet to be applied; and a try at that has failed.
    bool release_due = false;
    bool release_failed = false;
    /// For a staged copy: it differs from its original.
    bool changed = false;
    /// It holds large entries, so its blocks are wide.
    bool wide = false;
    /// The tail is the queue's second block.
    bool in_second_block = false;
    /// The commit under way needs its state as it is now, so a change must first take that snapshot.
    bool owes_snapshot = false;
    /// Its next change goes to data_watch.
    bool watched = false;
    queue_contents contents;

    /// About what the staged copy will add to the journal, and that figure when it was last counted exactly.
    std::size_t staged_bytes = 0;
    std::size_t staged_bytes_counted = 0;
    /// The segment in which the queue last gave up values because the store kept growing.
    std::uint64_t shrunk_in = 0;
    /// Rises when a value is replaced, so that a pop notices what changed while it decoded.
    std::uint64_t rewrites = 0;
    /// Pops that have had to start again. Producers wait for them.
    unsigned repeated_pops = 0;
    /// How its latest stored block packed, and the size of the run that holds it.
    packed_share packing = unpacked;
    std::uint32_t newest_run_bytes = 0;
    /// The stored block that the next read will probably need.
    shared_block cached;
    /// The savepoint that already holds a copy of the contents.
    std::uint64_t saved_in = 0;
    /// Stored blocks that end at or before this index have been erased.
    std::uint64_t reclaimed = 0;
    /// The segment with the latest stored snapshot.
    journal_place pin;
    std::list<queue_record*>::iterator age_position;
    /// Its place on one of the lists of data_watch.
    std::optional<std::list<queue_record*>::iterator> watch_position;
    bool listed_as_empty = false;
    /// When it was last told the time, if it has an age limit.
    std::chrono::steady_clock::time_point aged_at = std::chrono::steady_clock::now();
    descriptor about;

    [[nodiscard]] queue_state& state() noexcept { return contents.state; }
    [[nodiscard]] const queue_state& state() const noexcept { return contents.state; }

    /// What the handle sees. It throws if that has been erased.
    [[nodiscard]] queue_record& visible() {
        queue_record& seen = staged_copy ? *staged_copy : *this;
        if (seen.state().erased) seen.fail_erased();
        return seen;
    }

    [[nodiscard]] queue_status status() const noexcept {
        const queue_state& now = state();
        return {about.key,
                now.head,
                now.end(),
                now.options,
                now.counters,
                now.front,
                now.gap_at_end,
                now.keeps_last ? std::optional{now.last.status} : std::nullopt,
                now.last.server_time(),
                now.has_data()};
    }

    [[nodiscard]] queue_image image(bool with_tail) {
        state().flush_waiting();
        return {about, status(), number, state().backlog_bytes(), with_tail ? state().tail : block{}, false, readers()};
    }

    /// It throws if the reader has been erased.
    [[nodiscard]] std::size_t slot_of(std::string_view reader) const {
        const std::size_t slot = state().readers.slot_of(reader);
        if (slot == state().readers.size())
            fail(errc::invalid_state, "reader '{}' of {} has been erased; open it again to make a new one", reader,
                 to_string(about));
        return slot;
    }

    [[nodiscard]] reader_status status_of(const reader_state& reader) const {
        const std::uint64_t first = state().within(reader.at).index;
        return {
            {reader.name, static_cast<std::uint32_t>(state().end() - first), reader.missed + first - reader.at.index},
            reader.at,
            state().has_data_from(reader.at)};
    }

    [[nodiscard]] std::vector<reader_status> readers() const {
        std::vector<reader_status> all;
        all.reserve(state().readers.size());
        for (const reader_state& reader : state().readers) all.push_back(status_of(reader));
        return all;
    }

    [[noreturn]] DURAQ_COLD void fail_erased() const {
        fail(errc::invalid_state, "{} has been erased; open it again to make a new one", to_string(about));
    }
};

} // namespace duraq::detail
