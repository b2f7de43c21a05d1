#pragma once

#include <duraq/maintenance/detail/prometheus_text.hpp>
#include <duraq/store.hpp>

#include <algorithm>
#include <string>
#include <string_view>

namespace duraq {
namespace detail {

/// Also if the last one has just ended, and the storage does not show that yet.
[[nodiscard]] inline bool may_have_recordings(engine& source) {
    bool found = std::ranges::any_of(transaction{source}.queues({1, 0}),
                                     [](const queue_image& queue) { return !queue.readers.empty(); });
    source.storage().scan_unchecked(keys::of(keys::subscriptions, 1), keys::of(keys::subscriptions, 1ULL << 32U),
                                    [&](std::string_view key, std::string_view value) {
                                        attempt([&] {
                                            const auto record = decode_record<subscription_record>(
                                                source.storage().verified(key, value));
                                            found = found || has_role(record, keep_role::recordings);
                                        });
                                        return !found;
                                    });
    return found;
}

} // namespace detail

/// What `duraq info --prometheus` prints, for a store that this process has open. It reads a block of each queue that
/// has a backlog. If the store has recordings, it commits first. Any thread may call it, but not while the store
/// closes. It throws duraq::error if the store is closed or cannot be read.
template <detail::policy_bundle Policies>
[[nodiscard]] std::string prometheus_metrics(const basic_store<Policies>& opened) {
    detail::engine& source = *detail::store_access::engine_of(opened);
    // Bookmarks and the counts of lost values are records, which can be read only once they are in the storage.
    // A commit that fails must not stop the metrics, which are there to tell of that.
    if (detail::may_have_recordings(source)) detail::attempt([&] { source.flush(); });
    const store_statistics figures = source.statistics();
    detail::overview found{source, true};
    found.stored_bytes = figures.stored_bytes;
    found.disk_free_bytes = detail::free_bytes_at(source.storage().directory());
    found.running = {figures.quota_bytes, figures.values_refused, figures.commits, figures.commit_failures};
    if (figures.mirror) found.running->mirror_lag = figures.mirror->lag;
    return detail::prometheus_text{found}.text;
}

} // namespace duraq
