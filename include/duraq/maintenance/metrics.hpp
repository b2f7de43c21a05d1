#pragma once

#include <duraq/maintenance/detail/prometheus_text.hpp>
#include <duraq/store.hpp>

#include <memory>
#include <string>

namespace duraq {
namespace detail {

/// A running store's storage, with the records that no commit has taken there yet. A commit can be an hour away, and
/// one for each scrape would wear the disk. `source` must outlive the result.
[[nodiscard]] inline working_copy with_latest_records(engine& source) {
    const auto is_wanted = [message_key_bytes = keys::of(keys::messages, 1).size()](const record_write& record) {
        const bool is_message = record.key.starts_with(keys::messages) && record.key.size() == message_key_bytes;
        return !is_message || !record.end_key.empty();
    };
    write_batch batch;
    for (const record_write& record : source.uncommitted_records(is_wanted))
        record.end_key.empty() ? batch.put(record.key, record.value) : batch.erase(record.key, record.end_key);
    working_copy latest{std::shared_ptr<const checked_storage>{std::shared_ptr<void>{}, &source.storage()}};
    latest.apply(batch.writes());
    return latest;
}

} // namespace detail

/// What `duraq info --prometheus` prints, for a store that this process has open. It reads a block of each queue that
/// has a backlog. Any thread may call it, but not while the store closes. It throws duraq::error
/// if the store is closed or cannot be read.
template <detail::policy_bundle Policies>
[[nodiscard]] std::string prometheus_metrics(const basic_store<Policies>& opened) {
    detail::engine& source = *detail::store_access::engine_of(opened);
    const store_statistics figures = source.statistics();
    const detail::checked_storage records{detail::with_latest_records(source)};
    detail::overview found{source, records, true};
    found.stored_bytes = figures.stored_bytes;
    found.name = source.storage().name();
    if (const std::string directory = source.storage().directory(); !directory.empty()) found.locate(directory);
    found.running = {figures.quota_bytes, figures.values_refused, figures.commits, figures.commit_failures};
    if (figures.mirror) found.running->mirror_lag = figures.mirror->lag;
    return detail::prometheus_text{found}.text;
}

} // namespace duraq
