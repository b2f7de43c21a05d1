#pragma once

#include <duraq/core/progress.hpp>
#include <duraq/core/status.hpp>
#include <duraq/core/time.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace duraq {

namespace detail {

/// Of the value that a data queue was given last, without reading it.
template <class Queue>
[[nodiscard]] std::optional<status_code> last_status(const Queue& queue) {
    return queue_access::handle_of(queue).status().last_status;
}

/// Queues a status that neither pushes out nor overwrites any of the backlog. In a full store it leaves a mark.
template <class Value, class Queue>
void push_report(Queue& queue, const data_value<typename data_kind<Value>::payload_type>& report) {
    queue_options options = queue.options();
    if (queue.size() == options.capacity && options.capacity != max_capacity) ++options.capacity;
    queue.resize({options.capacity, options.discard, options.keep_diagnostics});
    try {
        if constexpr (has_data_value_traits<Value>) {
            queue.push(data_value_traits<Value>::from_data_value(std::decay_t<decltype(report)>{report}));
        } else {
            queue.push(report);
        }
    } catch (const error& failure) {
        if (failure.code() != errc::no_space) throw;
    }
    queue.resize(options);
}

} // namespace detail

/// One stored subscription, as restore() hands it to the host.
template <detail::any_subscription_store Store>
struct restored_subscription {
    struct item {
        item_record record;
        /// Already in begin_restore(). The host keeps it, and leaves committing and aborting to restore().
        typename Store::item_queue queue;

        /// For a node that is gone: queues Bad_NodeIdUnknown after a data item's backlog, unless that was its last
        /// status. A full queue gets one more place for it, so call this after any resize.
        void report_missing_node(ticks time = now()) const {
            if (!queue.data || detail::last_status(*queue.data) == status::bad_node_id_unknown) return;
            detail::push_report<typename Store::value_type>(
                *queue.data, {.status = status::bad_node_id_unknown, .server_time = time});
        }
    };

    subscription_record record;
    /// In the order of their ids.
    std::vector<item> items;
};

/// The server's side of a restore. What it saves to or erases from the store meanwhile takes effect only on success.
///
/// | Expression                  | Meaning |
/// |-----------------------------|---------|
/// | host.recreate(subscription) | Makes the subscription and its items live. It throws the cause if it cannot. |
/// | host.remove(id)             | Deletes what recreate() made, even in part. Its queues have been aborted. |
template <class Host, class Store>
concept restore_host = requires(Host& host, restored_subscription<Store>& subscription, std::uint32_t id) {
    host.recreate(subscription);
    host.remove(id);
};

struct restore_options {
    /// Checked before each subscription, and after the last.
    std::stop_token stop{};
    /// Called before each subscription, and after the last.
    progress_sink progress{};
};

struct restore_failure {
    std::uint32_t subscription_id = 0;
    std::string error{};
};

struct [[nodiscard]] restore_result {
    /// Good if the server may start, Bad_OperationAbandoned if cancelled, and otherwise Bad_InternalError.
    status_code status = status::good;
    /// Every cause, in one text. With continue_on_restore_failure it can accompany Good.
    std::string error{};
    std::size_t stored = 0;
    std::size_t restored = 0;
    std::vector<restore_failure> failures{};

    explicit operator bool() const noexcept { return status == status::good; }
};

} // namespace duraq
