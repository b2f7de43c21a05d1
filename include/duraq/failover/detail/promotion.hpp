#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/detail/stored/side_files.hpp>
#include <duraq/failover/detail/local_side.hpp>
#include <duraq/failover/detail/shared_copy.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

// How a standby becomes the active. Of the shared storage, only the epoch changes here.
namespace duraq::detail::mirror {

template <shared_storage_policy Shared>
[[nodiscard]] copy_state whole_copy(Shared& shared) {
    const auto found = get_record<copy_state>(shared);
    if (!found) fail(errc::not_a_store, "'{}' holds no mirror's copy to promote; check its name", shared.name());
    if (!found->whole)
        fail(errc::damaged, "'{}' cannot be promoted: the active had not finished its copy", shared.name());
    return *found;
}

template <shared_storage_policy Shared>
void download(Shared& shared, const copy_state& copy, local_side& local) {
    constexpr std::size_t batch_bytes = std::size_t{8} << 20U;
    batch writes;
    const auto write_if_large = [&] {
        if (writes.bytes.size() < batch_bytes) return;
        local.apply_unmirrored(writes);
        writes.bytes.clear();
    };
    writes.erase(keys::first, keys::past_all);
    shared.scan(keys::first, keys::past_all, [&](std::string_view key, std::string_view value) {
        // A store can get past a damaged block, and past nothing else.
        if (!key.starts_with(keys::blocks) && !is_intact(key, value))
            fail(errc::damaged, "'{}' is damaged: {} fails its checksum", shared.name(), keys::describe(key));
        writes.put(key, value);
        write_if_large();
        return true;
    });
    for (std::uint64_t number = copy.inbox_first; number != copy.inbox_end; ++number) {
        writes.bytes += inbox_batch(shared, number);
        write_if_large();
    }
    local.apply_unmirrored(writes);
}

/// Whether the local store has all that the shared storage has, so that a promotion need not replace it.
template <shared_storage_policy Shared>
[[nodiscard]] bool is_latest(const role& own, Shared& shared) {
    const auto copy = get_record<copy_state>(shared);
    return !copy || !copy->whole || (copy->writer.store_id == own.claim.store_id && !is_rivals(*copy, shared, own));
}

/// Fences the active, and fetches its store, unless the local one is the latest.
template <shared_storage_policy Shared>
[[nodiscard]] role take_over(Shared& shared, local_side& local, const std::optional<role>& own) {
    const bool is_retry = own && own->promoting;
    if (own && !is_retry && is_latest(*own, shared)) {
        // Without a whole copy the storage's owner is unknown. So only claim it: that fails if another store owns it.
        if (!get_record<copy_state>(shared).value_or(copy_state{}).whole)
            return {{own->claim.store_id, own->claim.epoch + 1}};
        const std::uint64_t epoch = std::max(shared.promote().epoch, own->claim.epoch + 1);
        if (is_latest(*own, shared)) return {{own->claim.store_id, epoch}};
    }
    // Check before the fence, so that a wrong name, key or directory does not stop a healthy active.
    std::ignore = whole_copy(shared);
    if (!is_retry && has_store_records(local)) {
        fail(errc::in_use, "'{}' holds a store that a promotion would replace; move it away, or choose an empty place",
             local.name());
    }
    role taken{shared.promote(), true};
    local.save(taken);
    side_files::remove(local.traits().directory);
    download(shared, whole_copy(shared), local);
    if (!local.get(keys::last_commit))
        fail(errc::not_a_store, "'{}' holds no store to promote; check its name", shared.name());
    return taken;
}

/// The active may have made changes that the copy lacks. So flag the store as not closed, and recovery marks gaps.
inline void note_lag(local_side& local, std::uint32_t numbers_skipped) {
    const auto last = get_checked(local, keys::last_commit);
    if (!last) return;
    commit_record record = commit_record::load(*last);
    record.closed = false;
    const auto earlier = get_checked(local, keys::numbers_skipped);
    const std::uint32_t total = numbers_skipped + (earlier ? load_numbers_skipped(*earlier) : 0);
    write_batch writes;
    writes.put(keys::last_commit, record.save());
    writes.put(keys::numbers_skipped, [&](std::string& out) { put_varint(out, std::min(total, max_numbers_skipped)); });
    side_files::distrust(local.traits().directory);
    local.apply(writes.writes());
}

/// The role with which a server starts.
template <shared_storage_policy Shared>
[[nodiscard]] role starting_role(Shared& shared, local_side& local, bool promote) {
    auto own = get_record<role>(local);
    if (own && !own->runs.empty() && own->runs.back().end_commit == role::unfinished)
        own->runs.back().end_commit = commit_number(local) + 1;
    if (promote) return take_over(shared, local, own);
    if (!own) return {{os::random_word()}};
    if (own->promoting) fail(errc::invalid_state, "'{}' holds an unfinished promotion; promote again", local.name());
    if (own->fenced) {
        fail(errc::fenced, "another server has taken over from '{}'; to make this one the standby, move that away",
             local.name());
    }
    return *own;
}

} // namespace duraq::detail::mirror
