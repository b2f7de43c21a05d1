#pragma once

#include <duraq/core/time.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace duraq::detail {

/// Why a kept user did not get a value.
enum class loss_cause : std::uint8_t { overflow, expiry, refusal };

/// A count for each loss_cause, over the store's whole life.
using lost_values = std::array<std::uint64_t, 3>;

struct running_note {
    /// The total over all runs. Lifetimes are measured by it, so that neither downtime nor a wrong clock ends them.
    ticks running_time = 0;
    lost_values lost{};
};

void list_fields(auto& each, either<running_note> auto& note) {
    each(note.running_time, note.lost[0], note.lost[1], note.lost[2]);
}

/// All 0 if the note is missing or damaged. Lifetimes then begin again.
[[nodiscard]] inline running_note read_running_note(const checked_storage& storage) {
    running_note found;
    tolerate(errc::damaged, [&] {
        if (const auto note = storage.get(keys::running_note)) found = decode_record<running_note>(*note);
    });
    return found;
}

} // namespace duraq::detail
