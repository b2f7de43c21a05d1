#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/stored/openable.hpp>
#include <duraq/detail/stored/stored_blocks.hpp>
#include <duraq/maintenance/detail/working_copy.hpp>
#include <duraq/storage/detail/encrypted_mark.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Without its decorator, every record of an encrypted store would look damaged.
inline void refuse_encrypted(const checked_storage& storage) {
    require_plain(storage.get_unchecked(keys::format).value_or(""), storage.name());
}

template <storage_policy Storage>
[[nodiscard]] working_copy working_copy_of(Storage storage, const std::string& scratch) {
    const auto base = std::make_shared<const checked_storage>(std::move(storage));
    refuse_encrypted(*base);
    return {base, scratch};
}

/// Nothing if the record of the last commit is missing or damaged.
[[nodiscard]] inline std::optional<commit_record> last_commit_of(const working_copy& storage) {
    std::optional<commit_record> last;
    tolerate(errc::damaged,
             [&] { last = commit_record::load(checked_storage{storage}.get(keys::last_commit).value_or("")); });
    return last;
}

/// Whether the store was closed, so that no later change can be missing. Call this before open_engine().
[[nodiscard]] inline bool was_closed(const working_copy& storage) {
    const auto last = last_commit_of(storage);
    return last && last->closed && side_files{storage.directory()}.were_closed();
}

/// An engine on a working copy, with the side files' changes in its storage.
[[nodiscard]] inline std::unique_ptr<engine> open_engine(const working_copy& storage) {
    // An engine would take an empty storage for a new store.
    if (!storage.get(keys::format)) {
        if (storage.get(keys::last_commit) || os::status_of(storage.directory() + side_file_names[0]))
            checked_storage{storage}.fail_damaged("the format record is missing");
        fail(errc::not_a_store, "'{}' holds no store", storage.name());
    }
    auto opened = std::make_unique<engine>(openable(any_storage{storage}),
                                           store_options{.commits = commit_mode::manual, .log = nullptr});
    opened->flush();
    // The copies stay mapped after their removal, and an interrupted program then leaves no files behind.
    side_files::remove(storage.directory());
    return opened;
}

[[nodiscard]] inline std::vector<queue_image> queues_of(engine& source) {
    return transaction{source}.queues({}, {~0U, ~0U}, true);
}

[[nodiscard]] inline std::uint64_t count_values(const std::vector<queue_image>& queues) {
    std::uint64_t count = 0;
    for (const queue_image& queue : queues) count += queue.status.size();
    return count;
}

/// How many values a record claims to hold, as a measure of progress.
[[nodiscard]] inline std::uint32_t values_in_record(std::string_view key, std::string_view value) noexcept {
    std::uint64_t count = 0;
    if (!key.starts_with(keys::blocks)) return 0;
    tolerate(errc::damaged, [&] {
        const std::optional<parcel_piece> piece = parcel_piece::load(value);
        byte_reader in{piece ? piece->bytes : value};
        if (!piece) in.take(5 * sizeof(std::uint64_t)), count = in.little<std::uint32_t>();
        if (piece && piece->offset == 0) count = piece->end - std::min(piece->end, in.varint());
    });
    return static_cast<std::uint32_t>(count);
}

/// Passes a queue's readable values to `each`, in order, until it returns false. A value that follows unreadable values
/// has its gap bit set. If the image is stale, all stored blocks count. Returns the count of unreadable values.
template <std::predicate<const entry&> Visitor>
std::uint64_t walk_intact(const checked_storage& storage, const queue_image& queue, const Visitor& each) {
    const queue_status& state = queue.status;
    std::uint64_t next = state.head;
    std::uint64_t lost = 0;
    const auto walk = [&](const block& source) {
        cursor place;
        for (place.seek(source, std::clamp(next, source.first, source.end)); place.index < source.end;) {
            const std::uint64_t index = place.index;
            entry value = place.next(source);
            value.gap = index != next || (index == state.head ? gap_before_oldest(state.front, value.gap) : value.gap);
            lost += index - std::exchange(next, index + 1);
            if (!each(value)) return false;
        }
        return true;
    };
    bool going = true;
    stored_blocks{storage, queue.number, stored_blocks::on_damage::skip}.scan(next, [&](const block& found) {
        if (!queue.stale && found.end > queue.tail.first) return false;
        return going = walk(found);
    });
    if (going && walk(queue.tail)) lost += state.end - std::min(next, state.end);
    return lost;
}

} // namespace duraq::detail
