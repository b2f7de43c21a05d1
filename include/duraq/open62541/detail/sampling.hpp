#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/source_items.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// Has open62541 sample the engine's items with their owners' rights, and passes the samples to the engine.
class sampling {
public:
    explicit sampling(core& state) noexcept : state_{&state} {}

    void take(std::uint32_t subscription_id, std::uint32_t item_id, const UA_DataValue& sample) noexcept {
        or_mark_gap(subscription_id, item_id, [&] {
            const stored_value value = state_->values.save_value(sample);
            if (resuming_ == nullptr || !resuming_->is_repeated_by(item_id, value))
                state_->engine.sample(subscription_id, item_id, value);
        });
    }

    void take(std::uint32_t subscription_id, std::uint32_t item_id, const UA_EventFieldList& event) noexcept {
        or_mark_gap(subscription_id, item_id, [&] {
            const duraq::detail::queue_key ids = queue_for_event({subscription_id, item_id});
            state_->engine.report_event(ids.subscription, ids.id,
                                        {state_->values.save(&event, UA_TYPES_EVENTFIELDLIST)});
        });
    }

    /// The engine calls this and remove() during a restore.
    void recreate(restored_subscription<store_type>& stored) {
        if (state_->options.source != nullptr) return recreate_at_source(stored);
        durable& one = state_->durables.try_emplace(stored.record.id, state_->server, stored.record).first->second;
        grant_rights(one, stored.record);
        // After a loss the first sample carries the mark, so it must pass the filter.
        const bool after_loss = state_->store.store().statistics().opened_after_possible_loss;
        for (const auto& item : stored.items) {
            const auto& [record, queue] = item;
            const std::optional<stored_value> last = queue.data ? queue.data->last_pushed() : std::nullopt;
            const status_code outcome = start(one, record, after_loss ? std::nullopt : last);
            if (outcome == status::good) continue;
            one.dormant.insert(record.id);
            if (!one.samples) continue;
            if (outcome == status::bad_node_id_unknown && queue.data) {
                item.report_missing_node();
            } else if (!last || (last->status & ~status::overflow) != outcome) {
                report_dormant(record, outcome);
            }
        }
    }

    void remove(std::uint32_t id) noexcept { state_->remove_durable(id); }

    /// Applies to open62541 the deletions and sampling changes that the engine reported during its last call.
    void follow_engine() noexcept {
        if (state_->has_missed_reports)
            state_->has_missed_reports = !state_->logging_failure([this] { report_everything(); });
        for (const std::uint32_t id : std::exchange(state_->deleted, {})) end(id);
        for (const duraq::detail::queue_key ids : std::exchange(state_->resampled, {}))
            state_->logging_failure([&] { follow_recording(ids); });
    }

    /// Parks a subscription that has no client. Sampling stops if the owner has lost its rights.
    void park(std::uint32_t id, durable& one) noexcept {
        state_->logging_failure([&] {
            const subscription_record* record = state_->engine.find_subscription(id);
            if (record == nullptr) return;
            grant_rights(one, *record);
            if (one.has_rights) return;
            // Access control must not be asked again, so the samplers go first.
            const std::vector<std::uint32_t> stopped = one.stack.sampler_ids();
            for (const std::uint32_t item_id : stopped) one.stack.remove_sampler(item_id);
            for (const std::uint32_t item_id : stopped)
                fall_dormant(one, *state_->engine.find_item(id, item_id), status::bad_user_access_denied);
        });
    }

    void attach(std::uint32_t id, durable& one, const client& owner) {
        one.stack.attach(owner.stack.get());
        one.has_rights = true;
        wake_dormant(id, one);
    }

    /// The item's node is being deleted. retry() finds it if it comes back.
    void lose_node(std::uint32_t subscription_id, std::uint32_t item_id) noexcept {
        durable* one = state_->find_durable(subscription_id);
        if (one == nullptr) return;
        one->stack.remove_sampler(item_id);
        state_->logging_failure([&] {
            if (const item_record* record = state_->engine.find_item(subscription_id, item_id))
                fall_dormant(*one, item_record{*record}, status::bad_node_id_unknown);
        });
    }

    /// Replaces the item's sampler by a new sampler with the record's settings.
    void restart(durable& one, const item_record& record) {
        one.stack.remove_sampler(record.id);
        if (const status_code outcome = start(one, record, std::nullopt)) fall_dormant(one, record, outcome);
    }

    /// Starts or stops the sampler of an item, if it has one.
    void set_sampling(durable& one, const item_record& record) {
        if (state_->options.source != nullptr && one.samples) return tell_source({record.subscription_id, record.id});
        if (!one.stack.has_sampler(record.id)) return;
        if (const status_code outcome = apply_mode(one, record, std::nullopt)) fall_dormant(one, record, outcome);
    }

    /// Goes on removing the samplers of subscriptions that have ended. Says whether more are left.
    bool remove_ended() {
        ending_.work([this] { return state_->steady_time(); });
        return !ending_.empty();
    }

    /// Asks whether absent owners still have their rights. Returns when to call it next.
    std::optional<ticks> review_rights() {
        if (!state_->options.session_context || state_->durables.empty()) return std::nullopt;
        const ticks time = state_->steady_time();
        if (time < next_review_) return next_review_;
        next_review_ = time + ticks_per_second;
        ++reviews_;
        for (auto& [id, one] : state_->durables) {
            // There are few kept users, but there may be thousands of absent subscriptions.
            const bool has_turn = one.holds_recordings || (id + reviews_) % 10 == 0;
            if (has_turn && one.samples && one.has_rights && one.stack.session() == nullptr) park(id, one);
        }
        return next_review_;
    }

    /// Tries dormant items again. Returns when to call it next.
    std::optional<ticks> retry() {
        const ticks time = state_->steady_time();
        if (!next_retry_ || time < *next_retry_) return next_retry_;
        next_retry_ = time + ticks_per_second;
        ticks left = 0;
        for (auto& [id, one] : state_->durables) {
            const subscription_record* record = state_->engine.find_subscription(id);
            if (record == nullptr) continue;
            if (!one.has_rights) grant_rights(one, *record);
            wake_dormant(id, one);
            left += static_cast<ticks>(one.dormant.size());
        }
        // Retry often, since a node that has come back is not sampled until then; but at most 10,000 items a second.
        next_retry_ = time + std::max(100 * ticks_per_millisecond, left * ticks_per_second / 10'000);
        if (left == 0) next_retry_.reset();
        return next_retry_;
    }

private:
    struct resumed {
        std::uint32_t id;
        const stored_value& last;
        bool reports_new_times;

        [[nodiscard]] bool is_repeated_by(std::uint32_t item_id, const stored_value& sample) const noexcept {
            return item_id == id && sample.value == last.value && sample.status == last.status &&
                   (!reports_new_times || sample.source_time == last.source_time);
        }
    };

    /// A large parked subscription is removed over several turns of the loop. The engine refuses its samples meanwhile.
    void end(std::uint32_t id) noexcept {
        const auto remove_one = [state = state_, id] {
            durable* one = state->find_durable(id);
            if (one != nullptr && one->stack.remove_any_sampler()) return true;
            state->remove_durable(id);
            return false;
        };
        const durable* one = state_->find_durable(id);
        const bool has_many = one != nullptr && one->stack.session() == nullptr &&
                              one->stack.sampler_count() > duraq::detail::chores::few_items;
        if (!has_many || !state_->logging_failure([&] { ending_.add(remove_one); })) state_->remove_durable(id);
    }

    template <std::invocable Action>
    void or_mark_gap(std::uint32_t subscription_id, std::uint32_t item_id, const Action& action) noexcept {
        try {
            action();
        } catch (...) {
            state_->logging_failure([&] { state_->engine.mark_gap(subscription_id, item_id); });
            state_->log(log_topic::failure, "item {} has lost a notification: {}", item_id, current_failure());
        }
    }

    /// ConditionRefresh raises events on a kept client's own item, which has no queue but the recording that it reads.
    [[nodiscard]] duraq::detail::queue_key queue_for_event(duraq::detail::queue_key ids) const {
        const durable* one = state_->find_durable(ids.subscription);
        if (one == nullptr || one->samples) return ids;
        const item_record* item = state_->engine.find_item(ids.subscription, ids.id);
        if (item == nullptr || item->mode == monitoring_mode::disabled) return ids;
        const auto* source = duraq::detail::recorder_access::find(
            state_->engine.recordings(), state_->engine.find_subscription(ids.subscription)->owner, *item);
        return source != nullptr ? duraq::detail::queue_key{source->record().subscription_id, source->record().id}
                                 : ids;
    }

    void fall_dormant(durable& one, const item_record& record, status_code cause) {
        one.dormant.insert(record.id);
        next_retry_ = 0;
        if (one.samples) report_dormant(record, cause);
    }

    void report_everything() {
        for (const auto& [id, one] : state_->durables) {
            if (state_->engine.find_subscription(id) == nullptr) state_->deleted.push_back(id);
        }
        for (const auto& [name, user] : duraq::detail::recorder_access::users(state_->engine.recordings())) {
            for (const auto& [key, id] : user.recordings) state_->resampled.push_back({user.id, id});
        }
    }

    /// open62541 needs no subscription for recordings that it does not sample.
    void recreate_at_source(restored_subscription<store_type>& stored) {
        if (!duraq::detail::has_role(stored.record, duraq::detail::keep_role::recordings)) {
            durable& one = state_->durables.try_emplace(stored.record.id, state_->server, stored.record).first->second;
            grant_rights(one, stored.record);
            if (!one.samples) return;
        }
        for (const auto& [record, queue] : stored.items) {
            if (record.mode == monitoring_mode::disabled) continue;
            state_->options.source->restore({record.subscription_id, record.id},
                                            sampled_item_of(state_->values, record),
                                            queue.data ? queue.data->last_pushed() : std::nullopt);
        }
    }

    void tell_source(item_key key) {
        const item_record* record = state_->engine.find_item(key.subscription_id, key.item_id);
        if (record == nullptr || record->mode == monitoring_mode::disabled) return state_->options.source->stop(key);
        state_->options.source->start(key, sampled_item_of(state_->values, *record));
    }

    /// Starts, changes or stops the sampler of a recording.
    void follow_recording(duraq::detail::queue_key ids) {
        if (state_->options.source != nullptr) return tell_source({ids.subscription, ids.id});
        durable* one = state_->find_durable(ids.subscription);
        if (one != nullptr) state_->remove_item(*one, {ids.subscription, ids.id});
        const item_record* found = state_->engine.find_item(ids.subscription, ids.id);
        if (found == nullptr || found->mode == monitoring_mode::disabled) {
            if (one != nullptr && one->stack.sampler_count() == 0 && one->dormant.empty())
                state_->remove_durable(ids.subscription);
            return;
        }
        const item_record record = *found;
        if (one == nullptr) {
            const subscription_record holder = *state_->engine.find_subscription(ids.subscription);
            one = &state_->durables.try_emplace(holder.id, state_->server, holder).first->second;
            grant_rights(*one, holder);
        }
        restart(*one, record);
    }

    void grant_rights(durable& one, const subscription_record& record) {
        std::shared_ptr<void> context;
        const bool had_rights = std::exchange(one.has_rights, true);
        try {
            if (state_->options.session_context && one.samples) context = state_->options.session_context(record.owner);
        } catch (...) {
            one.has_rights = false;
            if (had_rights) {
                state_->log(log_topic::advice, "{} is no longer admitted, so subscription {} stops sampling: {}",
                            duraq::detail::logged_identity{&record.owner}, record.id, current_failure());
            }
        }
        one.stack.park(record.owner, std::move(context));
        one.stack.announce(DURAQ_UA_CREATED, record);
    }

    /// Recreates a sampler that open62541 accepted before. It skips the checks, since the node may have no value yet.
    status_code start(durable& one, const item_record& record, const std::optional<stored_value>& last) {
        if (!one.has_rights) return status::bad_user_access_denied;
        owned<UA_MonitoredItemCreateRequest, UA_TYPES_MONITOREDITEMCREATEREQUEST> request;
        if (!state_->values.load_target(record.target, request.itemToMonitor)) return status::bad_node_id_unknown;
        const item_settings& settings = record.settings;
        UA_MonitoringParameters& parameters = request.requestedParameters;
        parameters.clientHandle = settings.client_handle;
        parameters.samplingInterval = settings.sampling_interval_ms;
        parameters.queueSize = 1;
        load_filter(state_->values, settings, parameters.filter);
        if (one.holds_recordings && record.kind() == queue_kind::data)
            set_trigger(parameters.filter, settings.filter.trigger);
        if (const status_code outcome = one.stack.restore_sampler(record.id, request)) return outcome;

        // Release 0.1 stored a percent deadband unconverted. If open62541 cannot convert it now, no deadband applies.
        if (const auto* filter = body_of<UA_DataChangeFilter>(parameters.filter, UA_TYPES_DATACHANGEFILTER);
            filter != nullptr && filter->deadbandType == UA_DEADBANDTYPE_PERCENT) {
            owned<UA_MonitoredItemModifyResult, UA_TYPES_MONITOREDITEMMODIFYRESULT> ignored;
            one.stack.modify_sampler({record.id, parameters}, ignored);
        }
        status_code outcome = apply_mode(one, record, last);
        if (outcome != status::good || !one.holds_recordings || settings.sampling_interval_ms != 0) return outcome;

        // At interval 0 open62541 sees only writes, and another client may rely on reads of a node that has a callback.
        parameters.samplingInterval = duraq::detail::recorder_access::find(state_->engine.recordings(), record.id)
                                          ->bookmarks()
                                          .polling_interval_ms();
        if (parameters.samplingInterval != 0) outcome = one.stack.add_poller(record.id, request);
        if (outcome != status::good) one.stack.remove_sampler(record.id);
        return outcome;
    }

    /// Does not queue a first sample that repeats `last` or is within its deadband. A failure removes the sampler.
    status_code apply_mode(durable& one, const item_record& record, std::optional<stored_value> last) {
        one.stack.announce(DURAQ_UA_NEW_MODE, record);
        const bool enabled = one.samples && record.mode != monitoring_mode::disabled;
        status_code outcome = status::good;
        if (enabled && last) {
            if (status::has_overflow(last->status)) last->status &= ~status::overflow;
            owned<UA_DataValue, UA_TYPES_DATAVALUE> baseline;
            state_->values.load_value(*last, baseline, true);
            // open62541's filter alone would see a change in an equal structure that was decoded into another form.
            const auto* filter =
                body_of<UA_DataChangeFilter>(one.stack.filter_of(record.id), UA_TYPES_DATACHANGEFILTER);
            const resumed item{record.id, *last,
                               filter != nullptr && filter->trigger == UA_DATACHANGETRIGGER_STATUSVALUETIMESTAMP};
            resuming_ = &item;
            outcome = one.stack.set_sampling(record.id, true, &baseline);
            resuming_ = nullptr;
        } else {
            outcome = one.stack.set_sampling(record.id, enabled);
        }
        if (outcome != status::good) one.stack.remove_sampler(record.id);
        return outcome;
    }

    void report_dormant(const item_record& record, status_code cause) {
        state_->log(log_topic::loss, "item {} of subscription {} is not being sampled: {}", record.id,
                    record.subscription_id, UA_StatusCode_name(cause));
        if (record.kind() == queue_kind::data) {
            state_->engine.sample(record.subscription_id, record.id, {.status = cause, .server_time = now()});
        } else {
            // Mark the gap now, since a restart forgets that the item was dormant.
            state_->engine.mark_gap(record.subscription_id, record.id);
        }
    }

    void wake_dormant(std::uint32_t id, durable& one) {
        for (auto next = one.dormant.begin(); next != one.dormant.end();) {
            const item_record record = *state_->engine.find_item(id, *next);
            const bool started = start(one, record, std::nullopt) == status::good;
            next = started ? one.dormant.erase(next) : std::next(next);
            if (started && one.samples && record.kind() == queue_kind::event) state_->engine.mark_gap(id, record.id);
        }
    }

    core* state_;
    duraq::detail::chores ending_;
    const resumed* resuming_ = nullptr;
    std::optional<ticks> next_retry_ = 0;
    ticks next_review_ = 0;
    std::uint32_t reviews_ = 0;
};

} // namespace duraq::open62541::detail
