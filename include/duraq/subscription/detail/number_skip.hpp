#pragma once

#include <duraq/detail/stored/reserved_keys.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <algorithm>
#include <cstdint>
#include <string>

namespace duraq::detail {

/// After a promotion: moves past the sequence numbers and ids that the former active may have used and not mirrored.
inline void skip_numbers_if_due(engine& store) {
    constexpr std::uint32_t highest = 0xFFFF'FFFF;
    // Ids are given out without waiting for the mirror, whatever its options.
    constexpr std::uint32_t least_ids_skipped = 1'000'000;
    if (!store.storage().get(keys::numbers_skipped)) return;
    stored_subscriptions found{store};
    // Check again: the flush in `found` may have committed an earlier run's skip from the side files.
    const auto due = store.storage().get(keys::numbers_skipped);
    if (!due) return;
    const std::uint32_t count = load_numbers_skipped(*due);
    const auto used = store.storage().get(keys::used_ids);
    highest_ids ids = used ? decode_record<highest_ids>(*used) : highest_ids{};
    for (std::uint32_t* id : {&ids.subscription, &ids.item})
        *id += std::min(std::max(count, least_ids_skipped), highest - *id);

    const auto skip = [&] {
        const transaction state{store};
        for (auto& [id, stored] : found.by_id) {
            if (!stored.failure.empty()) continue;
            std::uint32_t& next = stored.record.next_sequence_number;
            next = static_cast<std::uint32_t>(((next - std::uint64_t{1} + count) % highest) + 1);
            state.write({keys::of(keys::subscriptions, id), encode_record(stored.record), {}});
        }
        state.write({std::string{keys::used_ids}, encode_record(ids), {}});
        state.write({std::string{keys::numbers_skipped}, {}, keys::after(keys::numbers_skipped)});
    };
    store.atomically(skip, false);
}

} // namespace duraq::detail
