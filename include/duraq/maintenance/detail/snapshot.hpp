#pragma once

#include <duraq/engine/engine.hpp>
#include <duraq/maintenance/detail/snapshot_storage.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace duraq::detail {

/// Whether the store had been closed, so that it cannot have gone on. It must come before open_snapshot().
[[nodiscard]] inline bool was_closed(const snapshot_storage& storage) {
    bool closed = false;
    attempt([&] { closed = commit_record::load(checked_storage{storage}.get(keys::last_commit).value_or("")).closed; });
    return closed && journal::was_closed(storage.directory());
}

/// An engine on a snapshot, with the side files' changes in its storage. One thread uses it, so it needs no lock.
[[nodiscard]] inline std::unique_ptr<engine> open_snapshot(const snapshot_storage& storage) {
    auto opened = std::make_unique<engine>(storage, store_options{.commits = commit_mode::manual, .log = nullptr});
    opened->flush();
    // They stay mapped, and an interrupted program leaves no copy behind.
    for (const char* name : snapshot_storage::side_files) os::remove(storage.directory() + name);
    return opened;
}

[[nodiscard]] inline std::vector<slot*> queues_of(engine& source) {
    std::vector<slot*> queues;
    for (const auto& [key, queue] : engine::access{source}.state().queues.by_key()) queues.push_back(queue.get());
    return queues;
}

/// Passes on a queue's values that can be read, in order, until `each` returns false. A value after some that cannot
/// has its gap bit set. With `stale`, the state is older than the stored blocks, and all of those count. Returns how
/// many values could not be read.
template <std::predicate<const entry&> Visitor>
std::uint64_t walk_intact(const checked_storage& storage, slot& queue, bool stale, const Visitor& each) {
    queue_state& state = queue.state();
    state.settle();
    std::uint64_t next = state.head;
    std::uint64_t lost = 0;
    const auto walk = [&](const block& source) {
        cursor place;
        for (place.seek(source, std::clamp(next, source.first, source.end)); place.index < source.end;) {
            const std::uint64_t index = place.index;
            entry value = place.next(source);
            value.gap = index != next || state.gap_before(index, value.gap);
            lost += index - std::exchange(next, index + 1);
            if (!each(value)) return false;
        }
        return true;
    };
    bool going = true;
    storage.scan_unchecked(keys::block(queue.number, next + 1),
                           keys::block(queue.number, stale ? no_index : state.tail.first + 1),
                           [&](std::string_view key, std::string_view value) {
                               const auto found = intact_block(storage, key, value);
                               return going = !found || walk(*found);
                           });
    if (going && walk(state.tail)) lost += state.end() - std::min(next, state.end());
    return lost;
}

} // namespace duraq::detail
