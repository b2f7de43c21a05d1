#pragma once

#include <duraq/open62541/detail/adapter.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

// The MonitoredItem service set, for a durable subscription of the caller's. Each returns its service result.
// open62541 checks nodes and filters and revises sampling intervals; the engine does the rest.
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

[[nodiscard]] inline item_settings settings_of(core& state, const UA_MonitoringParameters& asked,
                                               double revised_interval_ms, UA_TimestampsToReturn times) {
    return {.client_handle = asked.clientHandle,
            .sampling_interval_ms = revised_interval_ms,
            .queue_size = asked.queueSize,
            .discard = asked.discardOldest ? discard::oldest : discard::newest,
            .timestamps = static_cast<timestamps_to_return>(times),
            .filter = {.trigger = data_change_trigger::every_sample},
            .encoded_filter = state.values.save(&asked.filter, UA_TYPES_EXTENSIONOBJECT)};
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_CreateMonitoredItemsRequest& request,
                         UA_CreateMonitoredItemsResponse& response) {
    if (const status_code refusal = check_batch(state, request.itemsToCreateSize, request.timestampsToReturn))
        return refusal;
    auto next =
        allocate(response.results, response.resultsSize, request.itemsToCreateSize, UA_TYPES_MONITOREDITEMCREATERESULT)
            .begin();
    for (const auto& item : std::span{request.itemsToCreate, request.itemsToCreateSize}) {
        UA_MonitoredItemCreateResult& result = *next++;
        if (!is_valid(item.monitoringMode)) {
            result.statusCode = status::bad_monitoring_mode_invalid;
            continue;
        }
        one.stack.add_sampler(item, result, [&] {
            const auto created = state.engine.create_item(
                caller.id, request.subscriptionId,
                {.target = state.values.save_target(item.itemToMonitor),
                 .settings = settings_of(state, item.requestedParameters, result.revisedSamplingInterval,
                                         request.timestampsToReturn),
                 .mode = static_cast<monitoring_mode>(item.monitoringMode)});
            result.statusCode = created.status;
            result.revisedSamplingInterval = created.value.settings.sampling_interval_ms;
            result.revisedQueueSize = created.value.settings.queue_size;
            return created.value.id;
        });
        if (result.statusCode == status::good)
            one.stack.set_sampling(result.monitoredItemId, item.monitoringMode != UA_MONITORINGMODE_DISABLED);
    }
    return status::good;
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
        if (one.dormant.contains(item.monitoredItemId)) {
            result.statusCode = status::bad_node_id_unknown;
            continue;
        }
        item_settings settings = settings_of(state, item.requestedParameters, 0, request.timestampsToReturn);
        one.stack.modify_sampler(item, result);
        if (result.statusCode != status::good) continue;
        settings.sampling_interval_ms = result.revisedSamplingInterval;
        const auto revised =
            state.engine.modify_item(caller.id, request.subscriptionId, item.monitoredItemId, settings);
        result.statusCode = revised.status;
        result.revisedSamplingInterval = revised.value.sampling_interval_ms;
        result.revisedQueueSize = revised.value.queue_size;
        if (!revised)
            state.samplers.restart(one, *state.engine.find_item(request.subscriptionId, item.monitoredItemId));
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
        if (outcome == status::good && one.stack.has_sampler(id))
            one.stack.set_sampling(id, mode != monitoring_mode::disabled);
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
        if (outcome != status::good) continue;
        one.stack.remove_sampler(id);
        one.dormant.erase(id);
    }
    return status::good;
}

} // namespace duraq::open62541::detail
