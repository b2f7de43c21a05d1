#pragma once

#include <duraq/open62541/detail/core.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// Keeps open62541 sampling for the engine's items, with the right rights, and passes on what it finds.
class sampling {
public:
    explicit sampling(core& state) noexcept : state_{&state} {}

    void take(std::uint32_t subscription_id, std::uint32_t item_id, const UA_DataValue& sample) noexcept {
        or_mark_gap(subscription_id, item_id, [&] {
            const stored_value value = state_->values.save_value(sample);
            const bool repeats = resuming_ != nullptr && resuming_->item_id == item_id &&
                                 resuming_->last.value == value.value && resuming_->last.status == value.status;
            if (!repeats) state_->engine.sample(subscription_id, item_id, value);
        });
    }

    void take(std::uint32_t subscription_id, std::uint32_t item_id, const UA_EventFieldList& event) noexcept {
        or_mark_gap(subscription_id, item_id, [&] {
            state_->engine.report_event(subscription_id, item_id,
                                        {state_->values.save(&event, UA_TYPES_EVENTFIELDLIST)});
        });
    }

    /// As the engine's restore host.
    void recreate(restored_subscription<store_type>& stored) {
        durable& one = state_->durables.try_emplace(stored.record.id, state_->server, stored.record).first->second;
        grant_rights(one, stored.record);
        // After a loss the first sample carries the mark, so it must pass the filter.
        const bool after_loss = state_->store.store().statistics().opened_after_possible_loss;
        for (const auto& item : stored.items) {
            const auto& [record, queue] = item;
            std::optional<stored_value> last = queue.data ? queue.data->last_pushed() : std::nullopt;
            if (last && status::has_overflow(last->status)) last->status &= ~status::overflow;
            const status_code outcome = start(one, record, after_loss ? std::nullopt : last);
            if (outcome == status::good) continue;
            one.dormant.insert(record.id);
            if (outcome == status::bad_node_id_unknown && queue.data) {
                item.report_missing_node();
            } else if (!last || last->status != outcome) {
                report_dormant(record, outcome);
            }
        }
    }

    void remove(std::uint32_t id) noexcept { state_->remove_twin(id); }

    /// For a subscription whose client has gone.
    void park(std::uint32_t id, durable& one) {
        grant_rights(one, *state_->engine.find_subscription(id));
        if (one.has_rights) return;
        // Access control must not be asked again, so the samplers go first.
        const std::vector<std::uint32_t> stopped = one.stack.sampler_ids();
        for (const std::uint32_t item_id : stopped) one.stack.remove_sampler(item_id);
        for (const std::uint32_t item_id : stopped) {
            one.dormant.insert(item_id);
            report_dormant(*state_->engine.find_item(id, item_id), status::bad_user_access_denied);
        }
        retry_soon();
    }

    void attach(std::uint32_t id, durable& one, const client& owner) {
        one.stack.attach(owner.stack.get());
        one.has_rights = true;
        wake_dormant(id, one);
    }

    /// After a change that the engine has refused and open62541 has made.
    void restart(durable& one, const item_record& record) {
        one.stack.remove_sampler(record.id);
        if (const status_code outcome = start(one, record, std::nullopt); outcome != status::good) {
            one.dormant.insert(record.id);
            report_dormant(record, outcome);
            retry_soon();
        }
    }

    /// Tries dormant items again, after a second at first and after a minute at most. Returns when to call it next.
    std::optional<ticks> retry() {
        const ticks time = state_->steady_time();
        if (!next_retry_ || time < *next_retry_) return next_retry_;
        pause_ = std::min(2 * pause_, 60 * ticks_per_second);
        next_retry_ = time + pause_;
        bool any_left = false;
        for (auto& [id, one] : state_->durables) {
            if (!one.has_rights) grant_rights(one, *state_->engine.find_subscription(id));
            wake_dormant(id, one);
            any_left = any_left || !one.dormant.empty();
        }
        if (!any_left) next_retry_.reset();
        return next_retry_;
    }

private:
    struct resumed {
        std::uint32_t item_id;
        const stored_value& last;
    };

    template <std::invocable Action>
    void or_mark_gap(std::uint32_t subscription_id, std::uint32_t item_id, const Action& action) noexcept {
        try {
            action();
        } catch (...) {
            attempt([&] {
                state_->engine.mark_gap(subscription_id, item_id);
                if (std::exchange(last_failure_, current_failure()) == current_failure()) return;
                state_->log(log_level::error, "item {} has lost a notification: {}", item_id, last_failure_);
            });
        }
    }

    void retry_soon() noexcept {
        pause_ = ticks_per_second / 2;
        next_retry_ = 0;
    }

    void grant_rights(durable& one, const subscription_record& record) {
        std::shared_ptr<void> context;
        const bool had_rights = std::exchange(one.has_rights, true);
        try {
            if (state_->options.session_context) context = state_->options.session_context(record.owner);
        } catch (...) {
            one.has_rights = false;
            if (had_rights) {
                state_->log(log_level::error, "subscription {} stops sampling without the rights of '{}': {}",
                            record.id, record.owner.user_id, current_failure());
            }
        }
        one.stack.park(record.owner, std::move(context));
    }

    /// A first sample that repeats `last`, or is within its deadband, is not queued.
    status_code start(durable& one, const item_record& record, const std::optional<stored_value>& last) {
        if (!one.has_rights) return status::bad_user_access_denied;
        owned<UA_MonitoredItemCreateRequest, UA_TYPES_MONITOREDITEMCREATEREQUEST> request;
        if (!state_->values.load_target(record.target, request.itemToMonitor)) return status::bad_node_id_unknown;
        request.requestedParameters.clientHandle = record.settings.client_handle;
        request.requestedParameters.samplingInterval = record.settings.sampling_interval_ms;
        state_->values.load(record.settings.encoded_filter, &request.requestedParameters.filter,
                            UA_TYPES_EXTENSIONOBJECT, true);
        owned<UA_MonitoredItemCreateResult, UA_TYPES_MONITOREDITEMCREATERESULT> result;
        one.stack.add_sampler(request, result, [&] { return record.id; });
        if (result.statusCode != status::good || record.mode == monitoring_mode::disabled) return result.statusCode;
        if (!last) return one.stack.set_sampling(record.id, true), status::good;

        owned<UA_DataValue, UA_TYPES_DATAVALUE> baseline;
        state_->values.load_value(*last, baseline, true);
        // The filter alone would take an enumeration or a subtype, decoded as its base type, for a change.
        const resumed item{record.id, *last};
        const auto forget = [this](const resumed* /*item*/) { resuming_ = nullptr; };
        const std::unique_ptr<const resumed, decltype(forget)> scope{resuming_ = &item, forget};
        one.stack.set_sampling(record.id, true, &baseline);
        return status::good;
    }

    void report_dormant(const item_record& record, status_code cause) {
        state_->log(log_level::warning, "item {} of subscription {} is not being sampled: {}", record.id,
                    record.subscription_id, UA_StatusCode_name(cause));
        if (record.kind() == queue_kind::data) {
            state_->engine.sample(record.subscription_id, record.id, {.status = cause, .server_time = now()});
        } else {
            // Now, since a restart forgets that it was dormant.
            state_->engine.mark_gap(record.subscription_id, record.id);
        }
    }

    void wake_dormant(std::uint32_t id, durable& one) {
        for (auto next = one.dormant.begin(); next != one.dormant.end();) {
            const item_record record = *state_->engine.find_item(id, *next);
            const bool started = start(one, record, std::nullopt) == status::good;
            next = started ? one.dormant.erase(next) : std::next(next);
            if (started && record.kind() == queue_kind::event) state_->engine.mark_gap(id, record.id);
        }
    }

    core* state_;
    const resumed* resuming_ = nullptr;
    std::string last_failure_;
    ticks pause_ = ticks_per_second / 2;
    std::optional<ticks> next_retry_ = 0;
};

} // namespace duraq::open62541::detail
