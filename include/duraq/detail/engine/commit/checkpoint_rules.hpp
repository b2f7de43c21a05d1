#pragma once

#include <duraq/core/checkpoint_reason.hpp>
#include <duraq/detail/engine/space/budget.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

namespace duraq::detail {

/// All that decides between syncing the log and a checkpoint. With these defaults, the log serves.
struct checkpoint_facts {
    bool has_log = true;
    bool confirms_later = false;
    bool waits_for_confirmation = false;
    bool log_in_doubt = false;
    bool stored_as_closed = false;
    bool restore_waits = false;
    bool last_failed = false;
    bool space_is_tight = false;
    bool disk_is_low = false;
    /// Since a caller last asked for a sync.
    std::uint64_t new_bytes = 0;
    std::uint64_t snapshot_bytes = 0;
    std::uint64_t log_bytes = 0;
    std::uint64_t consumed_bytes = 0;
    std::uint64_t log_limit = UINT64_MAX;
    std::chrono::steady_clock::duration since_checkpoint{};
};

/// Bounds what is lost with the side files, as when someone copies only the data file.
inline constexpr std::chrono::hours longest_checkpoint_wait{1};

enum class checkpoint_kind : std::uint8_t {
    /// Whoever makes changes durable does it.
    urgent,
    /// If there is a background thread, callers leave it to that.
    upkeep,
};

struct checkpoint_rule {
    checkpoint_reason reason;
    checkpoint_kind kind;
    bool (*holds)(const checkpoint_facts&);
};

inline constexpr auto checkpoint_rules = [] {
    using enum checkpoint_reason;
    using enum checkpoint_kind;
    using facts = const checkpoint_facts&;
    return std::to_array<checkpoint_rule>({
        {no_log, urgent, [](facts now) { return !now.has_log; }},
        {confirmation, urgent, [](facts now) { return now.waits_for_confirmation; }},
        {log_in_doubt, urgent, [](facts now) { return now.log_in_doubt; }},
        {first_change, urgent, [](facts now) { return now.stored_as_closed; }},
        {restore, urgent, [](facts now) { return now.restore_waits; }},
        {retry, urgent, [](facts now) { return now.last_failed; }},
        {tight_space, urgent, [](facts now) { return now.space_is_tight; }},
        {bulk, urgent, [](facts now) { return now.new_bytes >= budget::bulk_bytes(now.snapshot_bytes); }},
        {mirror, upkeep, [](facts now) { return now.confirms_later; }},
        {low_disk, upkeep, [](facts now) { return now.disk_is_low; }},
        {log_size, upkeep, [](facts now) { return now.log_bytes >= now.log_limit / 2; }},
        {consumed, upkeep, [](facts now) { return now.consumed_bytes >= now.log_limit / 2; }},
        {hourly, upkeep, [](facts now) { return now.since_checkpoint >= longest_checkpoint_wait; }},
    });
}();

/// The first rule that holds, of one kind or of any.
[[nodiscard]] inline std::optional<checkpoint_reason> checkpoint_due(const checkpoint_facts& now,
                                                                     std::optional<checkpoint_kind> only = {}) {
    for (const checkpoint_rule& rule : checkpoint_rules) {
        if (rule.kind == only.value_or(rule.kind) && rule.holds(now)) return rule.reason;
    }
    return std::nullopt;
}

} // namespace duraq::detail
