#pragma once

#include <duraq/publish/detail/dispatcher.hpp>
#include <duraq/publish/detail/item_services.hpp>
#include <duraq/publish/detail/keeper.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

namespace duraq::detail {

/// Finds what a request names, checks that it is the caller's, and turns the store's failures into status codes.
template <any_subscription_store Store>
class service_scope : public shared_parts<Store> {
public:
    using scheduled = typename dispatcher<Store>::scheduled;
    using session = typename dispatcher<Store>::session;
    using item = monitored_item<Store>;

    service_scope(Store& source, publish_options chosen, overflow_renderer<Store> render_overflow)
        : shared_parts<Store>{source, std::move(chosen)}, schedule{*this, std::move(render_overflow)} {}
    service_scope(const service_scope&) = delete;
    service_scope& operator=(const service_scope&) = delete;

    ~service_scope() {
        // Do not call the host any more: it may be half destroyed.
        recorder_access::parts(this->recordings).options.on_sampling = nullptr;
        for (auto& [id, one] : schedule.subscriptions) {
            this->log.logging_failure("store a subscription", [&own = one.own] { own.save_exactly(); });
            one.own.disconnect();
            one.own.note_presence(false);
        }
        if (this->options.report_downtime) this->clock().note_now();
    }

    dispatcher<Store> schedule;
    keeper<Store> keeping{*this, schedule};

    [[nodiscard]] subscription_settings revised(subscription_settings settings, bool durable,
                                                const std::optional<keep_terms>& terms) const noexcept {
        const double longest_ms = durable ? this->store->config().max_durable_subscription_lifetime_hours * 3'600'000.0
                                          : this->options.max_lifetime_ms;
        settings = detail::revised(settings, this->options, longest_ms);
        if (!terms) return settings;
        const double least_ms = std::max(std::chrono::duration<double, std::milli>{terms->lifetime}.count(), 0.0);
        settings.lifetime_count =
            std::max(settings.lifetime_count, intervals_in(least_ms, settings.publishing_interval_ms));
        return settings;
    }

    [[nodiscard]] scheduled* find(std::uint32_t subscription_id) noexcept {
        const auto found = schedule.subscriptions.find(subscription_id);
        return found == schedule.subscriptions.end() ? nullptr : &found->second;
    }

    [[nodiscard]] item* find(std::uint32_t subscription_id, std::uint32_t item_id) noexcept {
        scheduled* one = find(subscription_id);
        return one != nullptr ? one->own.items.find(item_id) : nullptr;
    }

    [[nodiscard]] item_services<Store> items_of(scheduled& one) noexcept { return {*this, one.own}; }

    template <class Result, std::invocable<session&> Action>
    Result with_session(session_id id, const Action& action) {
        const auto client = schedule.sessions.find(id);
        if (client == schedule.sessions.end()) return Result{status::bad_session_id_invalid};
        try {
            Result result = action(client->second);
            keeping.stop_spare_feeds();
            return result;
        } catch (const error& failure) {
            this->log.write(log_topic::failure, "a service failed: {}", failure.what());
            return Result{status_of(failure)};
        }
    }

    /// Any service on a subscription shows that its client is there.
    template <class Result, std::invocable<scheduled&> Action>
    Result with_own(session_id id, std::uint32_t subscription_id, const Action& action,
                    status_code if_foreign = status::bad_subscription_id_invalid) {
        return with_session<Result>(id, [&](const session& client) -> Result {
            scheduled* one = find(subscription_id);
            if (one == nullptr || one->own.is_left()) return Result{status::bad_subscription_id_invalid};
            if (one->client != &client) return Result{if_foreign};
            this->log.logging_failure("store a lifetime", [one] { one->own.set_lifetime_used(0); });
            return action(*one);
        });
    }

    template <class Result, std::invocable<item_services<Store>, item&> Action>
    Result with_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id, const Action& action) {
        return with_own<Result>(id, subscription_id, [&](scheduled& one) -> Result {
            item* found = one.own.items.find(item_id);
            return found != nullptr ? action(items_of(one), *found) : Result{status::bad_monitored_item_id_invalid};
        });
    }

    /// Runs `for_item` if the ids name an item with a queue, or `for_recording` if they feed a recording. `for_item`
    /// returns whether it queued something.
    template <std::predicate<item&> ForItem, std::invocable<std::uint32_t> ForRecording>
    status_code offer(queue_key ids, queue_kind kind, const ForItem& for_item, const ForRecording& for_recording) {
        scheduled* one = find(ids.subscription);
        if (one == nullptr) {
            const item_record* recording = this->find_recording(ids);
            if (recording == nullptr || recording->kind() != kind)
                return this->find_user(ids.subscription) != nullptr ? status::bad_monitored_item_id_invalid
                                                                    : status::bad_subscription_id_invalid;
            return feed(*recording, ids.id, for_recording);
        }
        item* found = one->own.items.find_sampled(ids.id);
        if (found == nullptr || found->record.kind() != kind) return status::bad_monitored_item_id_invalid;
        if (found->record.mode == monitoring_mode::disabled) return status::good;
        if (found->kept) return found->feeds != 0 ? feed(found->record, found->feeds, for_recording) : status::good;
        try {
            if (for_item(*found)) one->own.items.note_queued(*found);
            return status::good;
        } catch (const error& failure) {
            one->own.log_once(failure.code() == errc::busy ? "samples are refused while the disk is behind"
                                                           : failure.what());
            tolerate(errc::closed, [&] { one->own.items.refresh(*found); });
            return status_of(failure);
        }
    }

private:
    template <std::invocable<std::uint32_t> Action>
    status_code feed(const item_record& source, std::uint32_t recording_id, const Action& action) {
        try {
            if (this->feeds.accepts(source, recording_id)) action(recording_id);
            return status::good;
        } catch (const error& failure) {
            if (failure.code() != errc::busy)
                this->log.write(log_topic::failure, "recording {}: {}", recording_id, failure.what());
            return status_of(failure);
        }
    }

    [[nodiscard]] static status_code status_of(const error& failure) noexcept {
        if (failure.code() == errc::too_large) return status::bad_encoding_limits_exceeded;
        return failure.code() == errc::no_space || failure.code() == errc::busy ? status::bad_resource_unavailable
                                                                                : status::bad_internal_error;
    }
};

} // namespace duraq::detail
