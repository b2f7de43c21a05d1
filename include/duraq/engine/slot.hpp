#pragma once

#include <duraq/engine/block.hpp>
#include <duraq/engine/layout.hpp>
#include <duraq/engine/queue_state.hpp>

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

namespace duraq::detail {

/// What the latest read() returned, so that consume() removes just that, whatever happened in between.
struct read_receipt {
    std::uint64_t start = 0;
    std::size_t count = 0;
    std::size_t consumed = 0;
    /// Values from here on were replaced after the read, so the reader has not seen them.
    std::uint64_t intact_end = 0;
    /// Where in the result the overflow events were.
    std::vector<std::size_t> markers;
};

/// All of a queue that a rollback restores and a staged restore copies.
struct queue_contents {
    queue_state state;
    /// Never beyond the head.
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
struct slot : std::enable_shared_from_this<slot> {
    /// While a restore is staged, the copy that takes the changes.
    std::shared_ptr<slot> shadow;
    /// Never reused in a store, unlike the user's id.
    std::uint64_t number = 0;
    /// False for ordinary queues and shadows.
    bool journalled = false;
    bool scheduled = false;
    bool open = false;
    /// The shadow is to be adopted by the next commit.
    bool adoption_due = false;
    /// For a shadow: it differs from its original.
    bool changed = false;
    /// It holds large entries, so its blocks are wide.
    bool wide = false;
    /// The tail is the queue's second block.
    bool in_second_block = false;
    queue_contents contents;

    /// The stored block at the head.
    shared_block cached;
    /// The savepoint that already holds a copy of the contents.
    std::uint64_t saved_in = 0;
    /// Stored blocks that end at or before this index have been erased.
    std::uint64_t reclaimed = 0;
    /// The segment with the latest stored snapshot.
    journal_place pin;
    std::list<slot*>::iterator age_position;
    descriptor about;

    [[nodiscard]] queue_state& state() noexcept { return contents.state; }
    [[nodiscard]] const queue_state& state() const noexcept { return contents.state; }

    /// What the handle sees.
    [[nodiscard]] slot& current() noexcept { return shadow ? *shadow : *this; }

    [[nodiscard]] queue_info info() const {
        return {about.key.id,     about.key.subscription, about.kind,     about.value_type,
                about.serializer, state().options,        state().size(), state().counters};
    }
};

} // namespace duraq::detail
