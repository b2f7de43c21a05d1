/* What is particular to open62541 1.5. The hook step puts this before hooks.c. */

#define DURAQ_SERVICE_RESULT UA_Boolean
#define DURAQ_SERVICE_DONE true
#define DURAQ_PUBLISH_RESULT UA_Boolean
#define DURAQ_PUBLISH_REPLY UA_PublishResponse*

#define DURAQ_REMOVE_SESSION UA_Session_remove
#define DURAQ_STOCK_REMOVE_SESSION duraq_stock_UA_Session_remove
#define DURAQ_REMOVED_SESSION UA_Session
#define DURAQ_SESSION_IN(removed) (removed)

#define DURAQ_CHANNEL_OF(session) ((session)->channel)
#define DURAQ_CONTEXT_OF(session) ((session)->context)
#define DURAQ_REGISTER_ITEM UA_MonitoredItem_register
#define DURAQ_SAMPLE UA_MonitoredItem_sample

static void duraq_send(UA_Server* server, UA_Session* session, UA_PublishResponseEntry* entry) {
    sendResponse(server, session->channel, entry->requestId, (UA_Response*)&entry->response,
                 &UA_TYPES[UA_TYPES_PUBLISHRESPONSE]);
}

#define DURAQ_HAS_NOTIFICATIONS
static UA_Boolean duraq_announces(UA_Server* server, const UA_Subscription* subscription);

void notifySubscription(UA_Server* server, UA_Subscription* subscription, UA_ApplicationNotificationType type) {
    if (!duraq_announces(server, subscription)) duraq_stock_notifySubscription(server, subscription, type);
}

void notifyMonitoredItem(UA_Server* server, UA_MonitoredItem* item, UA_ApplicationNotificationType type) {
    if (!duraq_announces(server, item->subscription)) duraq_stock_notifyMonitoredItem(server, item, type);
}

static void duraq_notify_subscription(UA_Server* server, UA_Subscription* subscription, duraq_ua_news news) {
    static const UA_ApplicationNotificationType types[] = {
        [DURAQ_UA_CREATED] = UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_CREATED,
        [DURAQ_UA_MODIFIED] = UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_MODIFIED,
        [DURAQ_UA_NEW_MODE] = UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_PUBLISHINGMODE,
        [DURAQ_UA_MOVED] = UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_TRANSFERRED,
        [DURAQ_UA_REMOVED] = UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_DELETED};
    duraq_stock_notifySubscription(server, subscription, types[news]);
}

static void duraq_notify_item(UA_Server* server, UA_MonitoredItem* item, duraq_ua_news news) {
    static const UA_ApplicationNotificationType types[] = {
        [DURAQ_UA_CREATED] = UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_CREATED,
        [DURAQ_UA_MODIFIED] = UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_MODIFIED,
        [DURAQ_UA_NEW_MODE] = UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_MONITORINGMODE,
        [DURAQ_UA_REMOVED] = UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_DELETE};
    duraq_stock_notifyMonitoredItem(server, item, types[news]);
}

size_t duraq_ua_encoded_size(const void* value, const UA_DataType* type) {
    return UA_calcSizeBinary(value, type, NULL);
}

UA_StatusCode duraq_ua_encode(const void* value, const UA_DataType* type, UA_ByteString* buffer) {
    return UA_encodeBinary(value, type, buffer, NULL);
}

const UA_DataTypeArray* duraq_ua_custom_types(UA_Server* server) {
    return UA_Server_getDataTypes(server);
}

UA_StatusCode duraq_ua_thumbprint(const UA_SecurityPolicy* policy, const UA_ByteString* certificate,
                                  UA_ByteString* digest) {
    return policy->makeCertThumbprint(policy, certificate, digest);
}

UA_StatusCode duraq_ua_raise_event(UA_Server* server) {
    const UA_LocalizedText message = {UA_STRING_NULL, UA_STRING_NULL};
    return UA_Server_createEvent(server, UA_NS0ID(SERVER), UA_NS0ID(BASEEVENTTYPE), 1, message, NULL, NULL, NULL);
}

UA_StatusCode duraq_ua_add_timer(UA_EventLoop* loop, UA_Callback callback, void* context, UA_Double interval_ms,
                                 UA_UInt64* id) {
    return loop->addTimer(loop, callback, context, NULL, interval_ms, NULL, UA_TIMERPOLICY_BASETIME, id);
}
