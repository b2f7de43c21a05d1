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

/* Requests that the application answers itself. */

#define DURAQ_CAN_INTERCEPT

typedef struct {
    duraq_ua_interceptor take;
    void* context;
} duraq_interception;

/* NULL without hooks. */
static duraq_interception* duraq_interception_of(UA_Server* server);

void duraq_ua_intercept(UA_Server* server, duraq_ua_interceptor take, void* context) {
    *duraq_interception_of(server) = (duraq_interception){take, context};
}

/* NULL if open62541 would refuse the request. */
static UA_Session* duraq_session_for(UA_Server* server, const UA_SecureChannel* channel, const UA_ByteString* body) {
    UA_RequestHeader header;
    if (UA_decodeBinary(body, &header, &UA_TYPES[UA_TYPES_REQUESTHEADER], NULL) != UA_STATUSCODE_GOOD) return NULL;
    UA_Session* session = getSessionByToken(server, &header.authenticationToken);
    UA_RequestHeader_clear(&header);
    return session && session->activated && session->header.channel == channel ? session : NULL;
}

static UA_Boolean duraq_offer_request(UA_Server* server, UA_SecureChannel* channel, UA_UInt32 request_id,
                                      const UA_ByteString* message) {
    UA_NodeId type;
    if (UA_decodeBinary(message, &type, &UA_TYPES[UA_TYPES_NODEID], NULL) != UA_STATUSCODE_GOOD) return false;
    if (type.namespaceIndex != 0 || type.identifierType != UA_NODEIDTYPE_NUMERIC) {
        UA_NodeId_clear(&type);
        return false;
    }
    /* The first byte says which of the three numeric forms the client chose. */
    const size_t form = message->data[0] & 0x3FU;
    const size_t type_bytes = form == 0 ? 2 : form == 1 ? 4 : 7;
    const UA_ByteString body = {message->length - type_bytes, message->data + type_bytes};
    UA_Session* session = duraq_session_for(server, channel, &body);
    if (!session) return false;
    UA_Session_updateLifetime(session);
    const duraq_ua_caller caller = {session->sessionId, duraq_ua_describe_session((duraq_ua_session*)session).channel,
                                    request_id};
    const duraq_interception* interception = duraq_interception_of(server);
    return interception->take(interception->context, (duraq_ua_session*)session, &caller, type.identifier.numeric,
                              body);
}

UA_StatusCode processMSG(UA_Server* server, UA_SecureChannel* channel, UA_UInt32 request_id,
                         const UA_ByteString* message) {
    const duraq_interception* interception = duraq_interception_of(server);
    if (interception && interception->take && channel->state == UA_SECURECHANNELSTATE_OPEN) {
        duraq_ua_lock(server);
        const UA_Boolean is_taken = duraq_offer_request(server, channel, request_id, message);
        duraq_ua_unlock(server);
        if (is_taken) return UA_STATUSCODE_GOOD;
    }
    return duraq_stock_processMSG(server, channel, request_id, message);
}

/* NULL if it has gone, or has another channel now. */
static UA_Session* duraq_session_of_caller(UA_Server* server, const duraq_ua_caller* caller) {
    UA_Session* session = duraq_stock_getSessionById(server, &caller->session_id);
    const UA_Boolean is_there =
        session && duraq_ua_describe_session((duraq_ua_session*)session).channel == caller->channel;
    return is_there ? session : NULL;
}

void duraq_ua_answer(UA_Server* server, const duraq_ua_caller* caller, void* response, const UA_DataType* type) {
    UA_Session* session = duraq_session_of_caller(server, caller);
    if (!session) return;
    const size_t type_id_bytes = 4;
    const UA_UInt32 limit = duraq_ua_describe_session((duraq_ua_session*)session).max_response_bytes;
    if (limit != 0 && type_id_bytes + UA_calcSizeBinary(response, type) > limit)
        ((UA_ResponseHeader*)response)->serviceResult = UA_STATUSCODE_BADRESPONSETOOLARGE;
    if (sendResponse(server, session, session->header.channel, caller->request_id, (UA_Response*)response, type) !=
        UA_STATUSCODE_GOOD)
        duraq_ua_close_channel((duraq_ua_session*)session);
}

void duraq_ua_resume(UA_Server* server, const duraq_ua_caller* caller, UA_UInt32 encoding_id, UA_ByteString body) {
    UA_Session* session = duraq_session_of_caller(server, caller);
    if (!session) return;
    UA_SecureChannel* channel = session->header.channel;
    const UA_Byte type[] = {1, 0, (UA_Byte)encoding_id, (UA_Byte)(encoding_id >> 8U)};
    UA_ByteString message;
    UA_StatusCode outcome = UA_ByteString_allocBuffer(&message, sizeof type + body.length);
    if (outcome == UA_STATUSCODE_GOOD) {
        memcpy(message.data, type, sizeof type);
        memcpy(message.data + sizeof type, body.data, body.length);
        outcome = duraq_stock_processMSG(server, channel, caller->request_id, &message);
        UA_ByteString_clear(&message);
    }
    if (outcome != UA_STATUSCODE_GOOD) UA_SecureChannel_shutdown(channel, UA_SHUTDOWNREASON_CLOSE);
}
