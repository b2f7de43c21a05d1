#pragma once

#include <duraq/conformance/detail/map_rules.hpp>
#include <duraq/conformance/detail/optional_member_rules.hpp>
#include <duraq/conformance/detail/queue_rules.hpp>

namespace duraq::conformance::detail {

inline void check_name(modelled_storage& subject) {
    expect(!subject.storage().name().empty(), "it is empty");
}

[[nodiscard]] inline result check_storage_rules(const storage_opener& open) {
    return first_broken<modelled_storage>(
        {{"a storage opens at a fresh place, and is empty there", check_starts_empty},
         {"name() names the storage", check_name},
         {"get() gives a copy of the value last put, or nothing", check_get},
         {"keys and values may hold any byte", check_any_bytes},
         {"an empty value is a value", check_empty_value},
         {"large values come back whole", check_large_values},
         {"keys are ordered as by memcmp", check_order},
         {"a scan includes its first bound and not its second", check_scan_bounds},
         {"a long scan visits each key once", check_long_scan},
         {"a scan stops when its visitor returns false", check_early_stop},
         {"a visitor's exception passes through scan() and does no harm", check_throwing_visitor},
         {"an erase includes its first bound and not its second", check_erase_bounds},
         {"the steps of a batch take effect in order", check_step_order},
         {"a batch may be repeated", check_repeated_batch},
         {"a batch may be large", check_large_batch},
         {"any thread may call", check_any_thread},
         {"a durable storage keeps its contents when reopened", check_reopening},
         {"any series of calls acts as on an ordered map", check_random_calls},
         {"directory() exists, stays the same and belongs to one place", check_directory},
         {"reserve() sets room aside and reports what is used", check_reserve},
         {"confirmations() is forwarded, and tells when a batch is confirmed", check_confirmations},
         {"with concurrent_reads, reads may overlap each other and apply()", check_overlapping_reads},
         {"queues keep their values when their store is reopened", check_queues},
         {"the side files in directory() outlive a kill", check_side_files}},
        open);
}

} // namespace duraq::conformance::detail
