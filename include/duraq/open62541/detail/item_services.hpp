#pragma once

#include <duraq/open62541/detail/adapter.hpp>
#include <duraq/open62541/detail/source_items.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

// The MonitoredItem service set, for a durable subscription of the caller's. Each returns its service result.
// open62541, or the item_source, checks nodes and filters and revises sampling intervals; the engine does the rest.
namespace duraq::open62541::detail {

[[nodiscard]] inline status_code check_batch(const core& state, std::size_t count,
                                             UA_TimestampsToReturn times = UA_TIMESTAMPSTORETURN_BOTH) noexcept {
    const std::uint32_t limit = state.config().maxMonitoredItemsPerCall;
    if (limit != 0 && count > limit) return UA_STATUSCODE_BADTOOMANYOPERATIONS;
    if (static_cast<std::uint32_t>(times) > UA_TIMESTAMPSTORETURN_NEITHER)
        return UA_STATUSCODE_BADTIMESTAMPSTORETURNINVALID;
    return count == 0 ? status::bad_nothing_to_do : status::good;
}

[[nodiscard]] inline bool is_valid(UA_MonitoringMode mode) noexcept {
    return static_cast<std::uint32_t>(mode) <= UA_MONITORINGMODE_REPORTING;
}

/// open62541 filters, so the engine queues every sample.
[[nodiscard]] inline item_settings filter_settings(core& state, const UA_MonitoringParameters& asked) {
    return {.filter = {.trigger = data_change_trigger::every_sample},
            .encoded_filter = state.values.save(&asked.filter, UA_TYPES_EXTENSIONOBJECT)};
}

inline void take_queue_settings(item_settings& settings, const UA_MonitoringParameters& asked,
                                UA_TimestampsToReturn times) noexcept {
    settings.client_handle = asked.clientHandle;
    settings.queue_size = asked.queueSize;
    settings.discard = asked.discardOldest ? discard::oldest : discard::newest;
    settings.timestamps = static_cast<timestamps_to_return>(times);
}

/// The settings to store, after the item's sampler has accepted `asked` and answered with `result`.
[[nodiscard]] item_settings settings_of(core& state, const durable& one, std::uint32_t item_id, queue_kind kind,
                                        const UA_MonitoringParameters& asked, const auto& result,
                                        UA_TimestampsToReturn times) {
    const bool reads_recording = !one.samples && kind == queue_kind::data;
    item_settings settings = reads_recording ? item_settings{.filter = filter_in(one.stack.filter_of(item_id))}
                                             : filter_settings(state, asked);
    take_queue_settings(settings, asked, times);
    settings.sampling_interval_ms = result.revisedSamplingInterval;
    // A durable item gets at least the queue size of an ordinary item. 0 asks for the default.
    if (asked.queueSize != 0) settings.queue_size = std::max(asked.queueSize, result.revisedQueueSize);
    if (reads_recording) return settings;
    settings.host_data = state.values.save(&one.stack.filter_of(item_id), UA_TYPES_EXTENSIONOBJECT);
    // The revised filter is stored only where it differs.
    if (settings.host_data == settings.encoded_filter) settings.host_data.clear();
    return settings;
}

/// The item as the source has revised it, unless `result` is Bad.
[[nodiscard]] inline item_record ask_source(core& state, std::uint32_t subscription_id, item_target target,
                                            const UA_MonitoringParameters& asked, UA_TimestampsToReturn times,
                                            UA_MonitoredItemCreateResult& result) {
    item_record record =
        record_for_source(state.values, *state.engine.find_subscription(subscription_id), std::move(target), asked);
    state.options.source->check(sampled_item_of(state.values, record), result);
    take_queue_settings(record.settings, asked, times);
    record.settings.sampling_interval_ms = result.revisedSamplingInterval;
    return record;
}

[[nodiscard]] inline status_code create_at_source(adapter& state, const client& caller, durable& one,
                                                  const UA_CreateMonitoredItemsRequest& request,
                                                  const UA_MonitoredItemCreateRequest& item,
                                                  UA_MonitoredItemCreateResult& result) {
    if (!is_valid(item.monitoringMode)) return status::bad_monitoring_mode_invalid;
    if (!state.values.has_namespace(item.itemToMonitor.nodeId.namespaceIndex)) return status::bad_node_id_unknown;
    item_record record = ask_source(state, request.subscriptionId, state.values.save_target(item.itemToMonitor),
                                    item.requestedParameters, request.timestampsToReturn, result);
    if (result.statusCode != status::good) return result.statusCode;
    record.mode = static_cast<monitoring_mode>(item.monitoringMode);
    const service_result<item_record> created = state.engine.create_item(caller.id, request.subscriptionId, record);
    if (!created) return created.status;
    result.monitoredItemId = created.value.id;
    result.revisedQueueSize = created.value.settings.queue_size;
    state.samplers.set_sampling(one, created.value);
    return status::good;
}

[[nodiscard]] inline status_code modify_at_source(adapter& state, const client& caller, durable& one,
                                                  const UA_ModifyMonitoredItemsRequest& request,
                                                  const UA_MonitoredItemModifyRequest& item,
                                                  UA_MonitoredItemModifyResult& result) {
    const item_record* before = state.engine.find_item(request.subscriptionId, item.monitoredItemId);
    if (before == nullptr) return status::bad_monitored_item_id_invalid;
    owned<UA_MonitoredItemCreateResult, UA_TYPES_MONITOREDITEMCREATERESULT> checked;
    const item_record wanted = ask_source(state, request.subscriptionId, before->target, item.requestedParameters,
                                          request.timestampsToReturn, checked);
    std::swap(result.filterResult, checked.filterResult);
    if (checked.statusCode != status::good) return checked.statusCode;
    const auto revised =
        state.engine.modify_item(caller.id, request.subscriptionId, item.monitoredItemId, wanted.settings);
    if (!revised) return revised.status;
    result.revisedSamplingInterval = revised.value.sampling_interval_ms;
    result.revisedQueueSize = revised.value.queue_size;
    state.samplers.set_sampling(one, *state.engine.find_item(request.subscriptionId, item.monitoredItemId));
    return status::good;
}

/// Makes a kept client's item for a node that has gone, if the user has a recording of that node. Otherwise nobody
/// could fetch the backlog.
[[nodiscard]] inline std::optional<item_record> item_for_backlog(core& state, const client& caller, std::uint32_t id,
                                                                 const UA_MonitoredItemCreateRequest& item,
                                                                 UA_TimestampsToReturn times) {
    if (!is_valid(item.monitoringMode) || !state.values.has_namespace(item.itemToMonitor.nodeId.namespaceIndex))
        return std::nullopt;
    const UA_MonitoringParameters& asked = item.requestedParameters;
    item_record record{.id = id,
                       .target = state.values.save_target(item.itemToMonitor),
                       .mode = static_cast<monitoring_mode>(item.monitoringMode)};
    record.settings = record.kind() == queue_kind::data ? item_settings{.filter = filter_in(asked.filter)}
                                                        : filter_settings(state, asked);
    const auto* source = duraq::detail::recorder_access::find(state.engine.recordings(), caller.who, record);
    if (source == nullptr) return std::nullopt;
    take_queue_settings(record.settings, asked, times);
    // Use the recording's interval, which open62541 has checked.
    record.settings.sampling_interval_ms = source->record().settings.sampling_interval_ms;
    return record;
}

inline void create_item(adapter& state, const client& caller, durable& one,
                        const UA_CreateMonitoredItemsRequest& request, const UA_MonitoredItemCreateRequest& item,
                        UA_MonitoredItemCreateResult& result) {
    if (state.options.source != nullptr) {
        status_code outcome = status::bad_internal_error;
        state.logging_failure([&] { outcome = create_at_source(state, caller, one, request, item, result); });
        result.statusCode = outcome;
        return;
    }
    std::uint32_t id = 0;
    result.statusCode = status::bad_resource_unavailable;
    if (!state.logging_failure([&] { id = state.store.new_item_id(); })) return;
    service_result<item_record> created{status::bad_internal_error};
    state.logging_failure([&] {
        one.stack.create_sampler(id, item, result);
        if (result.statusCode == status::bad_node_id_unknown && !one.samples) {
            if (const auto record = item_for_backlog(state, caller, id, item, request.timestampsToReturn)) {
                created = state.engine.create_item(caller.id, request.subscriptionId, *record);
                return;
            }
        }
        if (result.statusCode != status::good || !is_valid(item.monitoringMode)) {
            created.status =
                result.statusCode != status::good ? result.statusCode : status::bad_monitoring_mode_invalid;
            return;
        }
        item_record record{.id = id,
                           .target = state.values.save_target(item.itemToMonitor),
                           .mode = static_cast<monitoring_mode>(item.monitoringMode)};
        record.settings =
            settings_of(state, one, id, record.kind(), item.requestedParameters, result, request.timestampsToReturn);
        created = state.engine.create_item(caller.id, request.subscriptionId, record);
    });
    result.statusCode = created.status;
    result.monitoredItemId = created.value.id;
    result.revisedSamplingInterval = created.value.settings.sampling_interval_ms;
    result.revisedQueueSize = created.value.settings.queue_size;
    if (!created) return one.stack.remove_sampler(id);
    if (one.stack.has_sampler(id)) return state.samplers.set_sampling(one, created.value);
    state.logging_failure([&] { state.samplers.restart(one, created.value); });
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_CreateMonitoredItemsRequest& request,
                         UA_CreateMonitoredItemsResponse& response) {
    if (const status_code refusal = check_batch(state, request.itemsToCreateSize, request.timestampsToReturn))
        return refusal;
    auto next =
        allocate(response.results, response.resultsSize, request.itemsToCreateSize, UA_TYPES_MONITOREDITEMCREATERESULT)
            .begin();
    for (const auto& item : std::span{request.itemsToCreate, request.itemsToCreateSize})
        create_item(state, caller, one, request, item, *next++);
    return status::good;
}

/// Without the node, open62541 can check neither a new filter nor a new interval. So a new filter is refused, and the
/// sampling interval stays.
[[nodiscard]] inline std::optional<item_settings> dormant_settings(core& state, item_settings settings,
                                                                   const UA_MonitoringParameters& asked,
                                                                   UA_TimestampsToReturn times) {
    const bool is_same = settings.encoded_filter.empty()
                             ? filter_in(asked.filter) == settings.filter
                             : filter_settings(state, asked).encoded_filter == settings.encoded_filter;
    if (!is_same) return std::nullopt;
    take_queue_settings(settings, asked, times);
    return settings;
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_ModifyMonitoredItemsRequest& request,
                         UA_ModifyMonitoredItemsResponse& response) {
    if (const status_code refusal = check_batch(state, request.itemsToModifySize, request.timestampsToReturn))
        return refusal;
    auto next =
        allocate(response.results, response.resultsSize, request.itemsToModifySize, UA_TYPES_MONITOREDITEMMODIFYRESULT)
            .begin();
    for (const auto& item : std::span{request.itemsToModify, request.itemsToModifySize}) {
        UA_MonitoredItemModifyResult& result = *next++;
        if (state.options.source != nullptr) {
            result.statusCode = status::bad_internal_error;
            state.logging_failure(
                [&] { result.statusCode = modify_at_source(state, caller, one, request, item, result); });
            continue;
        }
        const std::uint32_t id = item.monitoredItemId;
        const bool is_dormant = one.dormant.contains(id);
        if (!is_dormant) one.stack.modify_sampler(item, result);
        // open62541 has stopped the sampler, and could not start it again because the node is missing.
        if (result.statusCode == status::bad_node_id_unknown)
            state.samplers.restart(one, *state.engine.find_item(request.subscriptionId, id));
        if (result.statusCode != status::good) continue;
        service_result<item_settings> revised{status::bad_internal_error};
        state.logging_failure([&] {
            const UA_MonitoringParameters& asked = item.requestedParameters;
            const item_record& before = *state.engine.find_item(request.subscriptionId, id);
            const std::optional<item_settings> settings =
                is_dormant ? dormant_settings(state, before.settings, asked, request.timestampsToReturn)
                           : settings_of(state, one, id, before.kind(), asked, result, request.timestampsToReturn);
            revised = settings ? state.engine.modify_item(caller.id, request.subscriptionId, id, *settings)
                               : service_result<item_settings>{status::bad_node_id_unknown};
        });
        result.statusCode = revised.status;
        result.revisedSamplingInterval = revised.value.sampling_interval_ms;
        result.revisedQueueSize = revised.value.queue_size;
        if (revised) one.stack.announce(DURAQ_UA_MODIFIED, *state.engine.find_item(request.subscriptionId, id));
        if (!revised && !is_dormant) state.samplers.restart(one, *state.engine.find_item(request.subscriptionId, id));
    }
    return status::good;
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_SetMonitoringModeRequest& request,
                         UA_SetMonitoringModeResponse& response) {
    if (const status_code refusal = check_batch(state, request.monitoredItemIdsSize)) return refusal;
    if (!is_valid(request.monitoringMode)) return status::bad_monitoring_mode_invalid;
    const auto mode = static_cast<monitoring_mode>(request.monitoringMode);
    auto next = allocate(response.results, response.resultsSize, request.monitoredItemIdsSize, UA_TYPES_UINT32).begin();
    for (const std::uint32_t id : std::span{request.monitoredItemIds, request.monitoredItemIdsSize}) {
        const status_code outcome = *next++ =
            state.engine.set_monitoring_mode(caller.id, request.subscriptionId, id, mode);
        if (outcome == status::good)
            state.samplers.set_sampling(one, *state.engine.find_item(request.subscriptionId, id));
    }
    return status::good;
}

inline status_code serve(adapter& state, client& caller, durable& /*one*/, const UA_SetTriggeringRequest& request,
                         UA_SetTriggeringResponse& response) {
    const auto links = state.engine.set_triggering(caller.id, request.subscriptionId, request.triggeringItemId,
                                                   {request.linksToAdd, request.linksToAddSize},
                                                   {request.linksToRemove, request.linksToRemoveSize});
    assign(response.addResults, response.addResultsSize, links.value.added);
    assign(response.removeResults, response.removeResultsSize, links.value.removed);
    return links.status;
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_DeleteMonitoredItemsRequest& request,
                         UA_DeleteMonitoredItemsResponse& response) {
    if (const status_code refusal = check_batch(state, request.monitoredItemIdsSize)) return refusal;
    auto next = allocate(response.results, response.resultsSize, request.monitoredItemIdsSize, UA_TYPES_UINT32).begin();
    for (const std::uint32_t id : std::span{request.monitoredItemIds, request.monitoredItemIdsSize}) {
        const status_code outcome = *next++ = state.engine.delete_item(caller.id, request.subscriptionId, id);
        if (outcome == status::good) state.remove_item(one, {request.subscriptionId, id});
    }
    return status::good;
}

} // namespace duraq::open62541::detail
