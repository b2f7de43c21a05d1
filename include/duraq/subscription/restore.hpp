#pragma once

#include <duraq/subscription/restore_types.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq {
namespace detail {

/// One attempt at a restore. Unless it reaches its point of no return, it undoes itself.
template <any_subscription_store Store, restore_host<Store> Host>
class restore_coordinator {
public:
    restore_coordinator(Store& store, Host& host, const restore_options& options)
        : store_{&store}, host_{&host}, options_{&options}, records_{&subscription_access::records(store)} {}

    restore_result run() {
        try {
            stored_subscriptions found = records_->begin_restore(subscription_access::open(*store_));
            result_.stored = found.by_id.size();
            if (recreate_all(found) && accept_failures()) return complete(found.leftovers);
        } catch (...) {
            undo();
            result_.error = printable(current_failure());
            return give_up();
        }
        undo();
        return std::move(result_);
    }

private:
    struct recreated {
        std::uint32_t id = 0;
        std::vector<typename Store::item_queue> queues;
        bool reached_host = false;
    };

    template <class... Values>
    void log(log_level level, fmt::format_string<const Values&...> format, const Values&... values) const noexcept {
        write_log(subscription_access::log(*store_), level, format, values...);
    }

    bool recreate_all(stored_subscriptions& found) {
        std::size_t done = 0;
        for (auto& [id, stored] : found.by_id) {
            if (!go_on(done++)) return false;
            recreated& attempt = recreated_.emplace_back(recreated{id, {}});
            try {
                recreate(stored, attempt);
            } catch (...) {
                undo_last();
                result_.failures.push_back({id, printable(current_failure())});
            }
        }
        return go_on(done);
    }

    bool go_on(std::size_t done) {
        if (options_->progress) options_->progress(done, result_.stored);
        if (!options_->stop.stop_requested()) return true;
        result_.status = status::bad_operation_abandoned;
        result_.error = "the restore was cancelled, and the store is as it was";
        return false;
    }

    void recreate(stored_subscription& stored, recreated& attempt) {
        if (!stored.failure.empty()) throw error{errc::damaged, stored.failure};
        restored_subscription<Store> handed{std::move(stored.record), {}};
        handed.items.reserve(stored.items.size());
        attempt.queues.reserve(stored.items.size());
        std::map<queue_kind, typename Store::item_queue> unused;
        for (item_record& item : stored.items) {
            if (reads_recordings(handed.record)) {
                // It has no queue, but a host may use what it is handed without a check.
                if (!unused.contains(item.kind())) unused[item.kind()] = store_->create_item(item, false);
                const auto& stand_in = unused[item.kind()];
                handed.items.push_back({std::move(item), stand_in});
                continue;
            }
            const auto& queue = attempt.queues.emplace_back(subscription_access::stored_queue(*store_, item));
            with_queue(queue, [](auto& opened) { opened.begin_restore(); });
            handed.items.push_back({std::move(item), queue});
        }
        stored.items = {};
        attempt.reached_host = true;
        host_->recreate(handed);
    }

    bool accept_failures() {
        if (result_.failures.empty()) return true;
        result_.error = fmt::format("{} of {} subscriptions could not be restored, and stay in the store",
                                    result_.failures.size(), result_.stored);
        for (const restore_failure& failure : result_.failures) {
            result_.error += fmt::format("; subscription {}: {}", failure.subscription_id, failure.error);
        }
        log(log_level::error, "{}", result_.error);
        if (!store_->config().continue_on_restore_failure) result_.status = status::bad_internal_error;
        return result_.status == status::good;
    }

    restore_result give_up() {
        log(log_level::error, "no subscription could be restored: {}", result_.error);
        if (store_->config().continue_on_restore_failure) {
            records_->start_without_store();
        } else {
            result_.status = status::bad_internal_error;
        }
        return std::move(result_);
    }

    /// Records and queues change together, as far as a kill can tell.
    restore_result complete(const std::vector<queue_key>& leftovers) {
        engine& owner = *records_->engine_for(true);
        owner.atomically_without_undo([&] {
            const std::vector<record_change> written = records_->finish_restore();
            for (const recreated& subscription : recreated_) {
                for (const auto& queue : subscription.queues)
                    with_queue(queue, [](auto& opened) { opened.commit_restore(); });
            }
            clean_up(owner, written, leftovers);
        });
        if (storage_confirmations* later = owner.confirmations()) detail::opening_steps::end(*later);
        result_.restored = recreated_.size();
        log(log_level::info, "restored {} of {} subscriptions", result_.restored, result_.stored);
        return std::move(result_);
    }

    void clean_up(engine& owner, const std::vector<record_change>& written,
                  const std::vector<queue_key>& leftovers) noexcept {
        try {
            owner.atomically([&] {
                for (const record_change& change : written) change.erase_queues(transaction{owner});
            });
            if (leftovers.empty()) return;
            log(log_level::warning, "{} has no item, and is erased{}", to_string(leftovers.front()),
                leftovers.size() == 1 ? "" : fmt::format(", as are {} more", leftovers.size() - 1));
            for (const queue_key key : leftovers) store_->erase_item(key.subscription, key.id);
        } catch (...) {
            log(log_level::warning, "leftovers stay in the store until the next restore: {}", current_failure());
        }
    }

    // The queues first, so that nothing the host does to them in remove() can reach the store.
    void undo_last() noexcept {
        const recreated& last = recreated_.back();
        for (const auto& queue : last.queues) with_queue(queue, [](auto& opened) { opened.abort_restore(); });
        try {
            if (last.reached_host) host_->remove(last.id);
        } catch (...) {
            log(log_level::error, "the host could not remove subscription {} again: {}", last.id, current_failure());
        }
        records_->leave_unrestored(last.id);
        recreated_.pop_back();
    }

    void undo() noexcept {
        while (!recreated_.empty()) undo_last();
        records_->abandon_restore();
    }

    Store* store_;
    Host* host_;
    const restore_options* options_;
    record_store* records_;
    std::vector<recreated> recreated_;
    restore_result result_;
};

} // namespace detail

/// Opens the store and hands `host` each stored subscription. Either all come back, or the host is asked to remove
/// them again, the store is as it was, and the call can be repeated. With the switch off it does nothing.
/// No other thread may use the store meanwhile, though any may push to the queues.
/// Throws errc::invalid_state if the store has been restored already. Other failures are in the result.
template <detail::any_subscription_store Store, restore_host<Store> Host>
restore_result restore(Store& source, Host& host, const restore_options& options = {}) {
    if (!source.config().durable_subscriptions_enabled) return {};
    if (detail::subscription_access::records(source).current_phase() >= detail::record_store::phase::restoring) {
        detail::fail(errc::invalid_state, "the subscription store has been restored already");
    }
    return detail::restore_coordinator<Store, Host>{source, host, options}.run();
}

} // namespace duraq
