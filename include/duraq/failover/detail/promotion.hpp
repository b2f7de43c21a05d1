#pragma once

#include <duraq/engine/journal.hpp>
#include <duraq/failover/detail/local_side.hpp>
#include <duraq/failover/detail/shared_copy.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

/// Fences the active, and fetches its store. A server whose own store is what the copy follows keeps that instead.
template <shared_storage_policy Shared>
[[nodiscard]] role take_over(Shared& shared, local_side& local, const std::optional<role>& own) {
    // Before the fence, so that a wrong name, key or directory does not stop a healthy active.
    const writer_claim last = whole_copy(shared).writer;
    const bool is_retry = own && own->promoting;
    if (own && !is_retry && own->claim.store_id == last.store_id && own->claim.epoch >= last.epoch &&
        commit_number(local) >= commit_number(shared)) {
        const writer_claim raised = shared.promote();
        if (whole_copy(shared).writer == last) return {{raised.store_id, std::max(raised.epoch, own->claim.epoch)}};
    }
    if (!is_retry && has_store_records(local)) {
        fail(errc::in_use, "'{}' holds a store that a promotion would replace; move it away, or choose an empty place",
             local.name());
    }
    const role taken{shared.promote(), true};
    local.save(taken);
    journal::remove_files(local.traits().directory);
    download(shared, whole_copy(shared), local);
    return taken;
}

/// Nothing in a copy can show that the active stopped with it, so the store is told that more may have happened.
template <shared_storage_policy Shared>
void note_lag(Shared& shared, local_side& local, std::uint32_t numbers_skipped) {
    const auto last = get_checked(local, keys::last_commit);
    if (!last) fail(errc::not_a_store, "'{}' holds no store to promote; check its name", shared.name());
    commit_record record = commit_record::load(*last);
    record.closed = false;
    write_batch writes;
    writes.put(keys::last_commit, record.save());

    if (!whole_copy(shared).sync_waits) {
        const auto earlier = get_checked(local, keys::numbers_skipped);
        const std::uint32_t total = numbers_skipped + (earlier ? load_numbers_skipped(*earlier) : 0);
        writes.put(keys::numbers_skipped,
                   [&](std::string& out) { put_varint(out, std::min(total, max_numbers_skipped)); });
    }
    local.apply(writes.writes());
}

} // namespace duraq::detail::mirror
