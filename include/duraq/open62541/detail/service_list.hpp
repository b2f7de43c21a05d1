#pragma once

#include <duraq/open62541/detail/stack.hpp>

#include <cstddef>
#include <string_view>

namespace duraq::open62541::detail {

template <class Request, class Response>
struct service {
    std::string_view name;
    std::size_t request_type;
};

/// Calls `action` with each service that the hook `serve` is given.
template <class Action>
void for_each_service(const Action& action) {
#define DURAQ_SERVICE(Name, NAME)                                                                                      \
    action(service<UA_##Name##Request, UA_##Name##Response>{#Name, UA_TYPES_##NAME##REQUEST})
    DURAQ_SERVICE(CreateSubscription, CREATESUBSCRIPTION);
    DURAQ_SERVICE(ModifySubscription, MODIFYSUBSCRIPTION);
    DURAQ_SERVICE(SetPublishingMode, SETPUBLISHINGMODE);
    DURAQ_SERVICE(Republish, REPUBLISH);
    DURAQ_SERVICE(TransferSubscriptions, TRANSFERSUBSCRIPTIONS);
    DURAQ_SERVICE(DeleteSubscriptions, DELETESUBSCRIPTIONS);
    DURAQ_SERVICE(CreateMonitoredItems, CREATEMONITOREDITEMS);
    DURAQ_SERVICE(ModifyMonitoredItems, MODIFYMONITOREDITEMS);
    DURAQ_SERVICE(SetMonitoringMode, SETMONITORINGMODE);
    DURAQ_SERVICE(SetTriggering, SETTRIGGERING);
    DURAQ_SERVICE(DeleteMonitoredItems, DELETEMONITOREDITEMS);
#undef DURAQ_SERVICE
}

} // namespace duraq::open62541::detail
