#pragma once

#include <duraq/detail/engine/space/stored_size.hpp>
#include <duraq/detail/engine/state/prefetcher.hpp>
#include <duraq/detail/engine/state/queue_state.hpp>
#include <duraq/detail/queue_view.hpp>

#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

namespace duraq::detail {

struct queue_record;

/// What a queue is. A rollback restores all of it, and a staged restore copies all of it.
struct queue_contents {
    /// Whether a staged copy differs from its original.
    bool changed = false;
    /// The tail is the queue's second block.
    bool in_second_block = false;
    /// The current segment holds a snapshot, so older segments are not needed for this queue.
    bool has_new_snapshot = false;
    queue_state state;
    /// Where the latest read began, or the next one will.
    cursor place;
    read_receipt receipt;
    /// How many event keys the handle has remembered.
    std::uint64_t keys_seen = 0;
    /// When the queue was last told the time, if it has an age limit.
    ageing::clock::time_point aged_at = ageing::clock::now();
};

enum class restore_state : std::uint8_t {
    none,
    open,          ///< The handle's changes go to the copy.
    released,      ///< Released inside a group, which may be undone. The copy is applied when the group ends.
    short_of_room, ///< The journal could not take the copy. Each commit, and each push to the queue, tries again.
};

/// Only staged_restores changes it.
struct staged_restore {
    std::shared_ptr<queue_record> copy{};
    /// About what the copy will add to the journal.
    std::size_t bytes = 0;
    restore_state state = restore_state::none;

    [[nodiscard]] bool is_waiting() const noexcept { return state > restore_state::open; }
};

/// Where a stored queue is in the catalog. The first half of a key says whether the queue is erased.
struct catalog_place {
    using key_map = std::multimap<std::pair<bool, queue_key>, std::shared_ptr<queue_record>>;
    using name_map = std::multimap<std::pair<bool, std::string_view>, queue_record*>;
    using due_map = std::multimap<ageing::clock::time_point, queue_record*>;

    key_map::iterator by_key;
    std::optional<name_map::iterator> by_name;
    std::optional<due_map::iterator> by_due;
    std::list<queue_record*>::iterator by_age;
};

/// Gives an element of a multimap another key, without allocating.
template <class Map>
[[nodiscard]] Map::iterator with_key(Map& map, typename Map::iterator place, typename Map::key_type key) noexcept {
    auto node = map.extract(place);
    node.key() = key;
    return map.insert(std::move(node));
}

/// Where a segment starts in the stored journal.
struct journal_place {
    std::uint64_t chunk = 0;
    std::uint64_t offset = 0;
};

/// One queue in the engine. Guarded by the store's lock. A rollback restores only `contents`: each other field is
/// derived from it, describes the storage or the handle, or only affects speed.
struct queue_record : std::enable_shared_from_this<queue_record> {
    // The fields that every push touches lie together, from the end of `restore` to the queue's tail.
    staged_restore restore;
    /// Never reused in a store, unlike the user's id.
    std::uint64_t number = 0;
    /// False for ordinary queues and staged copies.
    bool journalled = false;
    bool scheduled = false;
    bool open = false;
    /// The queue holds large entries, so its blocks are wide.
    bool wide = false;
    /// The commit under way needs the queue's present state, so a change must first take that snapshot.
    bool owes_snapshot = false;
    /// The queue's next change must be reported to data_watch.
    bool watched = false;
    /// The savepoint that already holds a copy of the contents, or undo_log's number for a queue with only a mark.
    std::uint64_t saved_in = 0;
    /// The queue that came a few pushes after this one.
    prefetcher::place follower;
    queue_contents contents;

    /// Set only in a staged copy: the queue that it was copied from.
    queue_record* original = nullptr;
    stored_size stored;
    /// The part of `stored` that the store has counted as reclaimable.
    std::uint64_t counted_as_freed = 0;
    /// The segment in which the queue last gave up values because the store went on growing.
    std::uint64_t shrunk_in = 0;
    /// Rises when a value is replaced, so that a pop notices what changed while it decoded.
    std::uint64_t rewrites = 0;
    /// Pops that have had to start again. Producers wait for them.
    unsigned repeated_pops = 0;
    /// How well the latest stored block packed, and the size of the parcel that holds that block.
    packed_share packing = unpacked;
    std::uint32_t newest_parcel_bytes = 0;
    /// The stored block that the next read will probably need.
    shared_block cached;
    /// Stored blocks that end at or before this index have been erased.
    std::uint64_t reclaimed = 0;
    /// The segment with the latest stored snapshot.
    journal_place pin;
    catalog_place filed;
    /// The queue's place on one of the lists of data_watch.
    std::optional<std::list<queue_record*>::iterator> watch_position;
    bool listed_as_empty = false;
    /// Not part of `contents`, so queue_editor::describe() registers its own undo.
    descriptor about;

    [[nodiscard]] queue_state& state() noexcept { return contents.state; }
    [[nodiscard]] const queue_state& state() const noexcept { return contents.state; }

    /// What the handle sees.
    [[nodiscard]] queue_record& seen() noexcept { return restore.copy ? *restore.copy : *this; }
    /// The original if this is a staged copy, and otherwise this queue.
    [[nodiscard]] queue_record& whole() noexcept { return original != nullptr ? *original : *this; }

    /// As seen(), but throws if that queue has been erased.
    [[nodiscard]] queue_record& visible() {
        if (seen().state().erased) fail_erased();
        return seen();
    }

    /// Undoes the plain appends since `before`.
    void take_back(const append_mark& before) noexcept {
        state().take_back(before);
        // A read can move these cursors into the removed entries without saving the queue.
        contents.place = {};
        for (reader_state& reader : state().readers) reader.place = {};
    }

    [[nodiscard]] bool is_ageing() const noexcept { return state().options.max_age_ticks != 0 && state().size() != 0; }

    /// The bytes of the queue's entries in memory, plus its stored records if any of its values is still there.
    [[nodiscard]] std::uint64_t backlog_bytes() const noexcept {
        if (state().size() == 0) return 0;
        return (state().head < state().first_in_memory() ? stored.bytes : 0) + state().bytes_in_memory();
    }

    /// About how much of `stored` has been consumed since the last commit. The next commit counts that exactly.
    [[nodiscard]] std::uint64_t freed_bytes() const noexcept {
        const std::uint64_t needed = state().needed_from();
        const std::uint64_t end = state().first_in_memory();
        if (needed >= end) return stored.bytes;
        if (needed <= stored.from) return 0;
        const double part = static_cast<double>(needed - stored.from) / static_cast<double>(end - stored.from);
        return static_cast<std::uint64_t>(part * static_cast<double>(stored.bytes));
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
                now.holds_last ? std::optional{now.last.status} : std::nullopt,
                now.last.server_time(),
                now.has_data()};
    }

    [[nodiscard]] queue_image image(bool with_tail) {
        block tail = with_tail ? state().tail : block{};
        tail.bytes.unshare();
        return {about, status(), number, backlog_bytes(), std::move(tail), false, readers()};
    }

    /// Throws if the reader has been erased.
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
