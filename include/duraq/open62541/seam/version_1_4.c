/* What is particular to open62541 1.4. The hook step puts this before hooks.c. */

#ifdef UA_ENABLE_IMMUTABLE_NODES
#error "duraq: build open62541 without UA_ENABLE_IMMUTABLE_NODES, under which a write cannot be sampled as its owner"
#endif

#define DURAQ_SERVICE_RESULT void
#define DURAQ_SERVICE_DONE
#define DURAQ_PUBLISH_RESULT UA_StatusCode
#define DURAQ_PUBLISH_REPLY UA_UInt32

#define DURAQ_REMOVE_SESSION UA_Server_removeSession
#define DURAQ_STOCK_REMOVE_SESSION duraq_stock_UA_Server_removeSession
#define DURAQ_REMOVED_SESSION session_list_entry
#define DURAQ_SESSION_IN(removed) (&(removed)->session)

#define DURAQ_CHANNEL_OF(session) ((session)->header.channel)
#define DURAQ_CONTEXT_OF(session) ((session)->sessionHandle)
#define DURAQ_REGISTER_ITEM UA_Server_registerMonitoredItem
#define DURAQ_SAMPLE monitoredItem_sampleCallback

static void duraq_send(UA_Server* server, UA_Session* session, UA_PublishResponseEntry* entry) {
    sendResponse(server, session, session->header.channel, entry->requestId, (UA_Response*)&entry->response,
                 &UA_TYPES[UA_TYPES_PUBLISHRESPONSE]);
}

/* 1.4 has no notification callbacks. */
static void duraq_notify_subscription(UA_Server* server, UA_Subscription* subscription, duraq_ua_news news) {
    (void)server;
    (void)subscription;
    (void)news;
}

static void duraq_notify_item(UA_Server* server, UA_MonitoredItem* item, duraq_ua_news news) {
    (void)server;
    (void)item;
    (void)news;
}

size_t duraq_ua_encoded_size(const void* value, const UA_DataType* type) {
    return UA_calcSizeBinary(value, type);
}

UA_StatusCode duraq_ua_encode(const void* value, const UA_DataType* type, UA_ByteString* buffer) {
    return UA_encodeBinary(value, type, buffer);
}

const UA_DataTypeArray* duraq_ua_custom_types(UA_Server* server) {
    return server->config.customDataTypes;
}

UA_StatusCode duraq_ua_thumbprint(const UA_SecurityPolicy* policy, const UA_ByteString* certificate,
                                  UA_ByteString* digest) {
    return policy->asymmetricModule.makeCertificateThumbprint(policy, certificate, digest);
}

UA_StatusCode duraq_ua_raise_event(UA_Server* server) {
    UA_NodeId event;
    const UA_StatusCode outcome = UA_Server_createEvent(server, UA_NODEID_NUMERIC(0, UA_NS0ID_BASEEVENTTYPE), &event);
    if (outcome != UA_STATUSCODE_GOOD) return outcome;
    return UA_Server_triggerEvent(server, event, UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER), NULL, true);
}

UA_StatusCode duraq_ua_add_timer(UA_EventLoop* loop, UA_Callback callback, void* context, UA_Double interval_ms,
                                 UA_UInt64* id) {
    return loop->addCyclicCallback(loop, callback, context, NULL, interval_ms, NULL,
                                   UA_TIMER_HANDLE_CYCLEMISS_WITH_BASETIME, id);
}
