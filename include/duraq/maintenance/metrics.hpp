#pragma once

#include <duraq/maintenance/detail/prometheus_text.hpp>
#include <duraq/store.hpp>

#include <string>

namespace duraq {

/// What `duraq info --prometheus` prints, for a store that this process has open. It reads a block of each queue that
/// has a backlog. Any thread may call it, but not while the store closes. It throws duraq::error if the store is
/// closed or cannot be read.
template <detail::policy_bundle Policies>
[[nodiscard]] std::string prometheus_metrics(const basic_store<Policies>& opened) {
    detail::engine& source = *detail::store_access::engine_of(opened);
    const store_statistics figures = source.statistics();
    detail::overview found{source, true};
    found.stored_bytes = figures.stored_bytes;
    found.disk_free_bytes = detail::free_bytes_at(source.storage().directory());
    found.running = {figures.quota_bytes, figures.values_refused, figures.commits, figures.commit_failures};
    if (figures.mirror) found.running->mirror_lag = figures.mirror->lag;
    return detail::prometheus_text{found}.text;
}

} // namespace duraq
