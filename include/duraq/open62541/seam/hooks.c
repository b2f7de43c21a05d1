/* Implements hooks.h inside open62541, and is the only code that sees what open62541 keeps private. The hook step
 * appends it to one of open62541's files, after hooks.h and the file for that version. For each name here that begins
 * with duraq_stock, the step gives open62541's definition that name; the old name is defined here. */

#if !defined(UA_ENABLE_SUBSCRIPTIONS_EVENTS) || !defined(UA_ENABLE_METHODCALLS) || !defined(UA_GENERATED_NAMESPACE_ZERO)
#error "duraq: build open62541 with subscriptions, events, method calls, and a reduced or full namespace zero"
#endif

typedef struct {
    duraq_ua_hooks hooks;
    /* During a write: the session whose rights its samples are read with. */
    UA_Session* reader;
    /* While this is not 0, the sessions that the host closes wait in `closed`. */
    unsigned busy;
    UA_NodeId* closed;
    size_t closed_count;
    /* Set while open62541 makes a subscription that is about to be adopted. */
    UA_Boolean recreating;
    duraq_timer_list timers;
#ifdef DURAQ_CAN_INTERCEPT
    duraq_interception interception;
#endif
} duraq_server_state;

struct duraq_ua_subscription {
    UA_Server* server;
    UA_Subscription* own;
    UA_Session parking;
    /* For the notification callbacks. */
    UA_Boolean announced;
    duraq_ua_subscription_facts facts;
};

/* The step changes no header, so it cannot add fields. These two borrow fields that open62541 leaves unused: the admin
 * session has no nonce, and a subscription's delayed callback is set only when it is deleted. */
static duraq_server_state* duraq_state_of(UA_Server* server) {
    void* state = server->adminSession.serverNonce.data;
    return (duraq_server_state*)state;
}

static duraq_ua_subscription* duraq_adopted(const UA_Subscription* subscription) {
    return subscription ? (duraq_ua_subscription*)subscription->delayedFreePointers.application : NULL;
}

static const duraq_ua_hooks* duraq_hooks_of(UA_Server* server) {
    const duraq_server_state* state = duraq_state_of(server);
    return state ? &state->hooks : NULL;
}

#ifdef DURAQ_CAN_INTERCEPT
static duraq_interception* duraq_interception_of(UA_Server* server) {
    duraq_server_state* state = duraq_state_of(server);
    return state ? &state->interception : NULL;
}
#endif

/* The host's callbacks may close a session, which would take subscriptions and items from under the caller's hands. */
static void duraq_enter(UA_Server* server) {
    duraq_server_state* state = duraq_state_of(server);
    if (state) ++state->busy;
}

static void duraq_leave(UA_Server* server) {
    duraq_server_state* state = duraq_state_of(server);
    if (!state || state->busy == 0) return;
    while (state->busy == 1 && state->closed) {
        UA_NodeId* ids = state->closed;
        const size_t count = state->closed_count;
        state->closed = NULL;
        state->closed_count = 0;
        for (size_t index = 0; index < count; ++index) {
            if (duraq_stock_getSessionById(server, &ids[index]))
                duraq_stock_UA_Server_closeSession(server, &ids[index]);
        }
        UA_Array_delete(ids, count, &UA_TYPES[UA_TYPES_NODEID]);
    }
    --state->busy;
}

/* The server. */

UA_StatusCode duraq_ua_set_hooks_1(UA_Server* server, const duraq_ua_hooks* hooks) {
    UA_ByteString* place = &server->adminSession.serverNonce;
    while (duraq_state_of(server) && !LIST_EMPTY(&duraq_state_of(server)->timers))
        duraq_remove_timer(LIST_FIRST(&duraq_state_of(server)->timers));
    UA_ByteString_clear(place);
    if (!hooks) return UA_STATUSCODE_GOOD;
    const UA_StatusCode outcome = UA_ByteString_allocBuffer(place, sizeof(duraq_server_state));
    if (outcome != UA_STATUSCODE_GOOD) return outcome;
    *duraq_state_of(server) = (duraq_server_state){.hooks = *hooks};
    LIST_INIT(&duraq_state_of(server)->timers);
    return UA_STATUSCODE_GOOD;
}

void* duraq_ua_context(UA_Server* server) {
    return duraq_hooks_of(server) ? duraq_hooks_of(server)->context : NULL;
}

void duraq_ua_lock(UA_Server* server) {
    lockServer(server);
    duraq_enter(server);
}

void duraq_ua_unlock(UA_Server* server) {
    duraq_leave(server);
    unlockServer(server);
}

void duraq_ua_skip_subscription_ids(UA_Server* server, UA_UInt32 highest_used) {
    if (server->lastSubscriptionId < highest_used) server->lastSubscriptionId = highest_used;
}

size_t duraq_ua_namespace_count(UA_Server* server) {
    return server->namespacesSize;
}

void duraq_ua_receive(UA_Server* server, UA_ConnectionManager* network, void** connection, UA_ConnectionState state,
                      UA_ByteString bytes) {
    const UA_String name = UA_STRING_STATIC("binary");
    serverNetworkCallback(network, 1, getServerComponentByName(server, name), connection, state, &UA_KEYVALUEMAP_NULL,
                          bytes);
}

UA_StatusCode UA_Server_delete(UA_Server* server) {
    if (server && duraq_hooks_of(server) && server->state == UA_LIFECYCLESTATE_STOPPED) {
        lockServer(server);
        duraq_hooks_of(server)->deleting(duraq_ua_context(server));
        unlockServer(server);
    }
    return duraq_stock_UA_Server_delete(server);
}

/* Services. */

#define DURAQ_SERVICES(X)                                                                                              \
    X(CreateSubscription, CREATESUBSCRIPTION, duraq_stock_Service_CreateSubscription)                                  \
    X(ModifySubscription, MODIFYSUBSCRIPTION, duraq_stock_Service_ModifySubscription)                                  \
    X(SetPublishingMode, SETPUBLISHINGMODE, duraq_stock_Service_SetPublishingMode)                                     \
    X(Republish, REPUBLISH, duraq_stock_Service_Republish)                                                             \
    X(TransferSubscriptions, TRANSFERSUBSCRIPTIONS, duraq_stock_Service_TransferSubscriptions)                         \
    X(DeleteSubscriptions, DELETESUBSCRIPTIONS, duraq_stock_Service_DeleteSubscriptions)                               \
    X(CreateMonitoredItems, CREATEMONITOREDITEMS, duraq_stock_Service_CreateMonitoredItems)                            \
    X(ModifyMonitoredItems, MODIFYMONITOREDITEMS, duraq_stock_Service_ModifyMonitoredItems)                            \
    X(SetMonitoringMode, SETMONITORINGMODE, duraq_stock_Service_SetMonitoringMode)                                     \
    X(SetTriggering, SETTRIGGERING, duraq_stock_Service_SetTriggering)                                                 \
    X(DeleteMonitoredItems, DELETEMONITOREDITEMS, duraq_stock_Service_DeleteMonitoredItems)

#define DURAQ_HOOKED_SERVICE(Name, NAME, stock)                                                                        \
    DURAQ_SERVICE_RESULT Service_##Name(UA_Server* server, UA_Session* session, const UA_##Name##Request* request,     \
                                        UA_##Name##Response* response) {                                               \
        const duraq_ua_hooks* hooks = duraq_hooks_of(server);                                                          \
        if (hooks) {                                                                                                   \
            duraq_enter(server);                                                                                       \
            hooks->serve(hooks->context, (duraq_ua_session*)session, &UA_TYPES[UA_TYPES_##NAME##REQUEST], request,     \
                         response);                                                                                    \
            duraq_leave(server);                                                                                       \
        } else {                                                                                                       \
            stock(server, session, request, response);                                                                 \
        }                                                                                                              \
        return DURAQ_SERVICE_DONE;                                                                                     \
    }
DURAQ_SERVICES(DURAQ_HOOKED_SERVICE)

#define DURAQ_STOCK_SERVICE(Name, NAME, stock)                                                                         \
    if (request_type == &UA_TYPES[UA_TYPES_##NAME##REQUEST])                                                           \
        stock(server, (UA_Session*)session, (const UA_##Name##Request*)request, (UA_##Name##Response*)response);

void duraq_ua_serve(UA_Server* server, duraq_ua_session* session, const UA_DataType* request_type, const void* request,
                    void* response) {
    DURAQ_SERVICES(DURAQ_STOCK_SERVICE)
}

/* Sessions. */

void Service_ActivateSession(UA_Server* server, UA_SecureChannel* channel, const UA_ActivateSessionRequest* request,
                             UA_ActivateSessionResponse* response) {
    duraq_stock_Service_ActivateSession(server, channel, request, response);
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    if (!hooks || response->responseHeader.serviceResult != UA_STATUSCODE_GOOD) return;
    UA_Session* session = getSessionByToken(server, &request->requestHeader.authenticationToken);
    if (!session) return;
    duraq_enter(server);
    response->responseHeader.serviceResult =
        hooks->activated(hooks->context, (duraq_ua_session*)session, &request->userIdentityToken);
    duraq_leave(server);
}

void Service_CloseSession(UA_Server* server, UA_SecureChannel* channel, const UA_CloseSessionRequest* request,
                          UA_CloseSessionResponse* response) {
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    UA_Session* session = hooks ? getSessionByToken(server, &request->requestHeader.authenticationToken) : NULL;
    duraq_enter(server);
    if (session && DURAQ_CHANNEL_OF(session) == channel)
        hooks->closing(hooks->context, (duraq_ua_session*)session, request->deleteSubscriptions);
    duraq_stock_Service_CloseSession(server, channel, request, response);
    duraq_leave(server);
}

void DURAQ_REMOVE_SESSION(UA_Server* server, DURAQ_REMOVED_SESSION* removed, UA_ShutdownReason reason) {
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    duraq_enter(server);
    if (hooks) hooks->closing(hooks->context, (duraq_ua_session*)DURAQ_SESSION_IN(removed), false);
    DURAQ_STOCK_REMOVE_SESSION(server, removed, reason);
    duraq_leave(server);
}

/* A parked session is not the host's to close. */
UA_StatusCode UA_Server_closeSession(UA_Server* server, const UA_NodeId* id) {
    lockServer(server);
    duraq_server_state* state = duraq_state_of(server);
    UA_StatusCode outcome = UA_STATUSCODE_BADSESSIONIDINVALID;
    if (!state) {
        outcome = duraq_stock_UA_Server_closeSession(server, id);
    } else if (duraq_stock_getSessionById(server, id)) {
        duraq_enter(server);
        outcome = UA_Array_appendCopy((void**)&state->closed, &state->closed_count, id, &UA_TYPES[UA_TYPES_NODEID]);
        duraq_leave(server);
    }
    unlockServer(server);
    return outcome;
}

/* So that access control can ask for the attributes of a parked subscription's session. */
UA_Session* getSessionById(UA_Server* server, const UA_NodeId* id) {
    UA_Session* found = duraq_stock_getSessionById(server, id);
    if (found || !id || !duraq_hooks_of(server)) return found;
    for (UA_Subscription* one = LIST_FIRST(&server->subscriptions); one; one = LIST_NEXT(one, serverListEntry)) {
        duraq_ua_subscription* adopted = duraq_adopted(one);
        if (adopted && one->session == &adopted->parking && UA_NodeId_equal(&one->session->sessionId, id))
            return one->session;
    }
    return NULL;
}

static UA_UInt32 duraq_tighter(UA_UInt32 limit, UA_UInt64 other) {
    return other != 0 && other <= UA_UINT32_MAX && (limit == 0 || other < limit) ? (UA_UInt32)other : limit;
}

duraq_ua_session_facts duraq_ua_describe_session(const duraq_ua_session* handle) {
    const UA_Session* session = (const UA_Session*)handle;
    const UA_SecureChannel* channel = DURAQ_CHANNEL_OF(session);
    duraq_ua_session_facts facts = {.id = &session->sessionId,
                                    .context = DURAQ_CONTEXT_OF(session),
                                    .application_uri = &session->clientDescription.applicationUri,
                                    .subscription_count = session->subscriptionsSize};
    if (!channel) return facts;
    const UA_ConnectionConfig* link = &channel->config;
    const UA_UInt64 chunk_framing_bytes = 256;
    const UA_UInt64 chunks = duraq_tighter(link->remoteMaxChunkCount, link->localMaxChunkCount);
    const UA_UInt32 message_bytes = duraq_tighter(link->remoteMaxMessageSize, link->localMaxMessageSize);
    facts.channel = (UA_UInt64)channel->securityToken.channelId + 1;
    facts.security_mode = channel->securityMode;
    facts.max_response_bytes = duraq_tighter(duraq_tighter(session->maxResponseMessageSize, message_bytes),
                                             chunks * (link->sendBufferSize - chunk_framing_bytes));
    return facts;
}

void duraq_ua_close_channel(duraq_ua_session* session) {
    UA_SecureChannel* channel = DURAQ_CHANNEL_OF((UA_Session*)session);
    if (channel) UA_SecureChannel_shutdown(channel, UA_SHUTDOWNREASON_CLOSE);
}

/* Publish requests. */

DURAQ_PUBLISH_RESULT Service_Publish(UA_Server* server, UA_Session* session, const UA_PublishRequest* request,
                                     DURAQ_PUBLISH_REPLY reply) {
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    if (!hooks) return duraq_stock_Service_Publish(server, session, request, reply);

    /* A claimed request sees a list of subscriptions in which none is late. If the session has none, open62541 would
     * refuse the request, so the list gets one that no acknowledgement can name. */
    UA_Subscription stand_in = {.statusChange = UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID};
    const UA_Boolean claimed = hooks->claims_request(hooks->context, (duraq_ua_session*)session);
    UA_Subscription** late = NULL;
    size_t late_count = 0;
    if (claimed) {
        for (UA_Subscription* one = TAILQ_FIRST(&session->subscriptions); one;
             one = TAILQ_NEXT(one, sessionListEntry)) {
            if (one->late && !late) late = (UA_Subscription**)UA_calloc(session->subscriptionsSize, sizeof(void*));
            if (!one->late || !late) continue;
            one->late = false;
            late[late_count++] = one;
        }
        TAILQ_INSERT_TAIL(&session->subscriptions, &stand_in, sessionListEntry);
    }
    const DURAQ_PUBLISH_RESULT result = duraq_stock_Service_Publish(server, session, request, reply);
    if (claimed) TAILQ_REMOVE(&session->subscriptions, &stand_in, sessionListEntry);
    while (late_count > 0) late[--late_count]->late = true;
    UA_free((void*)late);
    hooks->request_queued(hooks->context, (duraq_ua_session*)session);
    return result;
}

UA_StatusCode UA_Subscription_removeRetransmissionMessage(UA_Subscription* subscription, UA_UInt32 number) {
    /* An adopted subscription can still have messages from before. */
    const UA_StatusCode outcome = duraq_stock_UA_Subscription_removeRetransmissionMessage(subscription, number);
    const duraq_ua_subscription* adopted = duraq_adopted(subscription);
    if (outcome == UA_STATUSCODE_GOOD || !adopted) return outcome;
    const duraq_ua_hooks* hooks = duraq_hooks_of(adopted->server);
    return hooks->acknowledged(hooks->context, (duraq_ua_session*)subscription->session, subscription->subscriptionId,
                               number);
}

duraq_ua_request* duraq_ua_take_request(UA_Server* server, duraq_ua_session* session) {
    UA_EventLoop* loop = server->config.eventLoop;
    for (;;) {
        UA_PublishResponseEntry* entry = UA_Session_dequeuePublishReq((UA_Session*)session);
        if (!entry || entry->maxTime >= loop->dateTime_nowMonotonic(loop)) return (duraq_ua_request*)entry;
        entry->response.responseHeader.serviceResult = UA_STATUSCODE_BADTIMEOUT;
        duraq_ua_respond(server, session, (duraq_ua_request*)entry);
    }
}

UA_PublishResponse* duraq_ua_response_of(duraq_ua_request* request) {
    return &((UA_PublishResponseEntry*)request)->response;
}

void duraq_ua_respond(UA_Server* server, duraq_ua_session* session, duraq_ua_request* request) {
    duraq_send(server, (UA_Session*)session, (UA_PublishResponseEntry*)request);
    duraq_ua_drop_request(request);
}

void duraq_ua_put_back(duraq_ua_session* session, duraq_ua_request* request) {
    UA_Session_queuePublishReq((UA_Session*)session, (UA_PublishResponseEntry*)request, true);
}

void duraq_ua_drop_request(duraq_ua_request* request) {
    UA_PublishResponse_clear(duraq_ua_response_of(request));
    UA_free(request);
}

/* The host's notification callbacks. They are shown copies, which have the application's settings. */

#ifdef DURAQ_HAS_NOTIFICATIONS
static UA_Boolean duraq_announces(UA_Server* server, const UA_Subscription* subscription) {
    return duraq_adopted(subscription) || (duraq_state_of(server) && duraq_state_of(server)->recreating);
}
#endif

static void duraq_announce(duraq_ua_subscription* subscription, duraq_ua_news news) {
    if (!subscription->announced) return;
    const duraq_ua_subscription_facts* facts = &subscription->facts;
    UA_Subscription shown = *subscription->own;
    shown.publishingInterval = facts->publishing_interval_ms;
    shown.lifeTimeCount = facts->lifetime_count;
    shown.maxKeepAliveCount = facts->keep_alive_count;
    shown.notificationsPerPublish = facts->max_notifications;
    shown.priority = facts->priority;
    shown.state = facts->publishing_enabled ? UA_SUBSCRIPTIONSTATE_ENABLED : UA_SUBSCRIPTIONSTATE_ENABLED_NOPUBLISH;
    duraq_notify_subscription(subscription->server, &shown, news);
}

void duraq_ua_announce_subscription(duraq_ua_subscription* subscription, duraq_ua_news news,
                                    duraq_ua_subscription_facts facts) {
    const UA_Boolean is_known = subscription->announced;
    subscription->announced = true;
    subscription->facts = facts;
    if (!is_known || news != DURAQ_UA_CREATED) duraq_announce(subscription, is_known ? news : DURAQ_UA_CREATED);
}

/* An adopted item has no triggering links, so its `triggeredUntil` holds the mode that was announced. */
static void duraq_announce_removal(duraq_ua_subscription* subscription, const UA_MonitoredItem* item) {
    if (item->triggeredUntil == UA_INT64_MIN) return;
    UA_MonitoredItem shown = *item;
    shown.monitoringMode = (UA_MonitoringMode)item->triggeredUntil;
    duraq_notify_item(subscription->server, &shown, DURAQ_UA_REMOVED);
}

void duraq_ua_announce_item(duraq_ua_subscription* subscription, duraq_ua_item* handle, duraq_ua_news news,
                            duraq_ua_item_facts facts) {
    UA_MonitoredItem* item = (UA_MonitoredItem*)handle;
    const UA_Boolean is_known = item->triggeredUntil != UA_INT64_MIN;
    item->triggeredUntil = facts.mode;
    item->parameters.queueSize = facts.queue_size;
    item->parameters.discardOldest = facts.discard_oldest;
    UA_MonitoredItem shown = *item;
    shown.monitoringMode = facts.mode;
    shown.timestampsToReturn = facts.timestamps;
    duraq_notify_item(subscription->server, &shown, is_known ? news : DURAQ_UA_CREATED);
}

/* Subscriptions. */

UA_Boolean duraq_ua_find_subscription(UA_Server* server, UA_UInt32 id, duraq_ua_subscription_facts* facts) {
    const UA_Subscription* found = getSubscriptionById(server, id);
    if (!found) return false;
    *facts = (duraq_ua_subscription_facts){.session = (duraq_ua_session*)found->session,
                                           .publishing_interval_ms = found->publishingInterval,
                                           .lifetime_count = found->lifeTimeCount,
                                           .keep_alive_count = found->maxKeepAliveCount,
                                           .max_notifications = found->notificationsPerPublish,
                                           .priority = found->priority,
                                           .publishing_enabled = found->state == UA_SUBSCRIPTIONSTATE_ENABLED,
                                           .next_sequence_number = found->nextSequenceNumber,
                                           .item_count = found->monitoredItemsSize};
    return true;
}

static UA_Subscription* duraq_recreate(UA_Server* server, UA_Session* session, UA_UInt32 id) {
    const UA_CreateSubscriptionRequest request = {.publishingEnabled = true};
    UA_CreateSubscriptionResponse response = {.subscriptionId = 0};
    const UA_UInt32 last_id = server->lastSubscriptionId;
    const UA_UInt32 limit = server->config.maxSubscriptions;
    server->lastSubscriptionId = id - 1;
    server->config.maxSubscriptions = 0;
    duraq_state_of(server)->recreating = true;
    duraq_stock_Service_CreateSubscription(server, session, &request, &response);
    duraq_state_of(server)->recreating = false;
    server->config.maxSubscriptions = limit;
    server->lastSubscriptionId = last_id;
    UA_CreateSubscriptionResponse_clear(&response);
    return TAILQ_FIRST(&session->subscriptions);
}

static void duraq_init_parking(UA_Session* parking) {
    UA_Session_init(parking);
    parking->sessionId = UA_NODEID_GUID(1, UA_Guid_random());
}

duraq_ua_subscription* duraq_ua_adopt(UA_Server* server, UA_UInt32 id) {
    duraq_ua_subscription* adopted = (duraq_ua_subscription*)UA_calloc(1, sizeof(duraq_ua_subscription));
    if (!adopted) return NULL;
    duraq_init_parking(&adopted->parking);
    adopted->server = server;
    UA_Subscription* own = getSubscriptionById(server, id);
    adopted->announced = own != NULL;
    adopted->own = own = own ? own : duraq_recreate(server, &adopted->parking, id);
    if (!own) {
        UA_free(adopted);
        return NULL;
    }
    own->delayedFreePointers.application = adopted;
    Subscription_setState(server, own, UA_SUBSCRIPTIONSTATE_STOPPED);
    own->late = false;
    if (own->delayedCallbackRegistered)
        server->config.eventLoop->removeDelayedCallback(server->config.eventLoop, &own->delayedMoreNotifications);
    own->delayedCallbackRegistered = false;
#ifdef UA_ENABLE_DIAGNOSTICS
    own->disableCount = 0;
#endif
    return adopted;
}

void duraq_ua_remove_subscription(duraq_ua_subscription* subscription) {
    /* While it is adopted, or the register callback could not ask for a parked session's attributes. */
    while (!LIST_EMPTY(&subscription->own->monitoredItems))
        duraq_ua_remove_item(subscription, (duraq_ua_item*)LIST_FIRST(&subscription->own->monitoredItems));
    duraq_announce(subscription, DURAQ_UA_REMOVED);
    subscription->own->delayedFreePointers.application = NULL;
    UA_Subscription_delete(subscription->server, subscription->own);
    UA_Session_clear(&subscription->parking, subscription->server);
    UA_free(subscription);
}

void duraq_ua_set_publishing_interval(duraq_ua_subscription* subscription, UA_Double milliseconds) {
    subscription->own->publishingInterval = milliseconds;
}

duraq_ua_session* duraq_ua_session_of(const duraq_ua_subscription* subscription) {
    UA_Session* session = subscription->own->session;
    return session == &subscription->parking ? NULL : (duraq_ua_session*)session;
}

static void duraq_move(duraq_ua_subscription* subscription, UA_Session* target) {
    UA_Subscription* own = subscription->own;
#ifdef UA_ENABLE_DIAGNOSTICS
    if (!UA_NodeId_isNull(&own->ns0Id)) deleteNode(subscription->server, own->ns0Id, true);
    UA_NodeId_clear(&own->ns0Id);
#endif
    UA_Session_detachSubscription(subscription->server, own->session, own, true);
    UA_Session_attachSubscription(target, own);
}

void duraq_ua_attach(duraq_ua_subscription* subscription, duraq_ua_session* session) {
    duraq_move(subscription, (UA_Session*)session);
    /* The owner may change now, so nothing that access control has noted about the parked session must stay. */
    UA_Session_clear(&subscription->parking, subscription->server);
    duraq_init_parking(&subscription->parking);
#ifdef UA_ENABLE_DIAGNOSTICS
    createSubscriptionObject(subscription->server, (UA_Session*)session, subscription->own);
#endif
    duraq_announce(subscription, DURAQ_UA_MOVED);
}

UA_StatusCode duraq_ua_park(duraq_ua_subscription* subscription, UA_String user_id, UA_String application_uri,
                            void* session_context) {
    UA_Session* parking = &subscription->parking;
    DURAQ_CONTEXT_OF(parking) = session_context;
    UA_String_clear(&parking->clientUserIdOfSession);
    UA_String_clear(&parking->clientDescription.applicationUri);
    const UA_StatusCode outcome = UA_String_copy(&user_id, &parking->clientUserIdOfSession) |
                                  UA_String_copy(&application_uri, &parking->clientDescription.applicationUri);
    if (!duraq_ua_session_of(subscription)) return outcome;
    duraq_move(subscription, parking);
    duraq_announce(subscription, DURAQ_UA_MOVED);
    return outcome;
}

#ifdef UA_ENABLE_DIAGNOSTICS
void fillSubscriptionDiagnostics(UA_Subscription* subscription, UA_SubscriptionDiagnosticsDataType* diagnostics) {
    duraq_stock_fillSubscriptionDiagnostics(subscription, diagnostics);
    const duraq_ua_subscription* adopted = duraq_adopted(subscription);
    const duraq_ua_hooks* hooks = adopted ? duraq_hooks_of(adopted->server) : NULL;
    if (hooks) hooks->describe(hooks->context, subscription->subscriptionId, diagnostics);
}
#endif

/* Items. */

duraq_ua_item* duraq_ua_create_item(duraq_ua_subscription* subscription, UA_UInt32 id,
                                    const UA_MonitoredItemCreateRequest* wanted, UA_MonitoredItemCreateResult* result) {
    UA_MonitoredItemCreateRequest item = *wanted;
    item.monitoringMode = UA_MONITORINGMODE_DISABLED;
    const UA_CreateMonitoredItemsRequest request = {.subscriptionId = subscription->own->subscriptionId,
                                                    .timestampsToReturn = UA_TIMESTAMPSTORETURN_BOTH,
                                                    .itemsToCreateSize = 1,
                                                    .itemsToCreate = &item};
    UA_CreateMonitoredItemsResponse response = {.resultsSize = 0};
    subscription->own->lastMonitoredItemId = id - 1;
    duraq_stock_Service_CreateMonitoredItems(subscription->server, subscription->own->session, &request, &response);
    result->statusCode = response.responseHeader.serviceResult;
    if (response.resultsSize == 1) {
        *result = *response.results;
        UA_MonitoredItemCreateResult_init(response.results);
    }
    UA_CreateMonitoredItemsResponse_clear(&response);
    if (result->statusCode != UA_STATUSCODE_GOOD) return NULL;
    return (duraq_ua_item*)LIST_FIRST(&subscription->own->monitoredItems);
}

UA_StatusCode duraq_ua_restore_item(duraq_ua_subscription* subscription, UA_UInt32 id,
                                    const UA_MonitoredItemCreateRequest* stored, duraq_ua_item** restored) {
    UA_Server* server = subscription->server;
    const UA_Node* node = UA_NODESTORE_GET(server, &stored->itemToMonitor.nodeId);
    if (!node) return UA_STATUSCODE_BADNODEIDUNKNOWN;
    UA_NODESTORE_RELEASE(server, node);

    UA_MonitoredItem* item = (UA_MonitoredItem*)UA_malloc(sizeof(UA_MonitoredItem));
    if (!item) return UA_STATUSCODE_BADOUTOFMEMORY;
    UA_MonitoredItem_init(item);
    item->subscription = subscription->own;
    item->timestampsToReturn = UA_TIMESTAMPSTORETURN_BOTH;
    if (UA_ReadValueId_copy(&stored->itemToMonitor, &item->itemToMonitor) != UA_STATUSCODE_GOOD ||
        UA_MonitoringParameters_copy(&stored->requestedParameters, &item->parameters) != UA_STATUSCODE_GOOD) {
        UA_MonitoredItem_delete(server, item);
        return UA_STATUSCODE_BADOUTOFMEMORY;
    }
    subscription->own->lastMonitoredItemId = id - 1;
    DURAQ_REGISTER_ITEM(server, item);
    *restored = (duraq_ua_item*)item;
    return UA_STATUSCODE_GOOD;
}

void duraq_ua_modify_item(duraq_ua_subscription* subscription, duraq_ua_item* handle,
                          const UA_MonitoredItemModifyRequest* wanted, UA_MonitoredItemModifyResult* result) {
    UA_MonitoredItemModifyRequest item = *wanted;
    const UA_ModifyMonitoredItemsRequest request = {.subscriptionId = subscription->own->subscriptionId,
                                                    .timestampsToReturn = UA_TIMESTAMPSTORETURN_BOTH,
                                                    .itemsToModifySize = 1,
                                                    .itemsToModify = &item};
    UA_ModifyMonitoredItemsResponse response = {.resultsSize = 0};
    /* The service searches for the item from the start of this list. */
    UA_MonitoredItem* modified = (UA_MonitoredItem*)handle;
    LIST_REMOVE(modified, listEntry);
    /* NOLINTNEXTLINE(bugprone-assignment-in-if-condition): open62541 has it so */
    LIST_INSERT_HEAD(&subscription->own->monitoredItems, modified, listEntry);
    UA_MonitoredItem** const place = duraq_place_in_timer(modified);
    duraq_stock_Service_ModifyMonitoredItems(subscription->server, subscription->own->session, &request, &response);
    result->statusCode = response.responseHeader.serviceResult;
    if (response.resultsSize == 1) {
        *result = *response.results;
        UA_MonitoredItemModifyResult_init(response.results);
    }
    UA_ModifyMonitoredItemsResponse_clear(&response);
    /* On another timer it would miss a round, and with repeated changes every round. */
    const UA_Boolean keeps_timer = place && place == duraq_place_in_timer(modified);
    if (result->statusCode == UA_STATUSCODE_GOOD && !keeps_timer)
        result->statusCode =
            duraq_share_timer(subscription->server, &duraq_state_of(subscription->server)->timers, modified);
}

const UA_ExtensionObject* duraq_ua_filter_of(const duraq_ua_item* item) {
    return &((const UA_MonitoredItem*)item)->parameters.filter;
}

/* A stored Duration comes back as a Double, and an enumeration as an Int32. The filter would take that for a change. */
static void duraq_match_live_type(UA_Server* server, UA_MonitoredItem* item) {
    UA_DataValue live =
        readWithSession(server, item->subscription->session, &item->itemToMonitor, UA_TIMESTAMPSTORETURN_NEITHER);
    const UA_DataType* stored_type = item->lastValue.value.type;
    if (live.value.type && stored_type && stored_type->typeKind <= UA_DATATYPEKIND_LOCALIZEDTEXT) {
        const UA_Boolean is_enumeration = live.value.type->typeKind == UA_DATATYPEKIND_ENUM;
        if (is_enumeration ? stored_type == &UA_TYPES[UA_TYPES_INT32]
                           : stored_type->typeKind == live.value.type->typeKind)
            item->lastValue.value.type = live.value.type;
    }
    UA_DataValue_clear(&live);
}

UA_StatusCode duraq_ua_enable_item(duraq_ua_subscription* subscription, duraq_ua_item* handle, UA_Boolean enabled,
                                   UA_DataValue* baseline) {
    UA_MonitoredItem* item = (UA_MonitoredItem*)handle;
    if (enabled == (item->monitoringMode != UA_MONITORINGMODE_DISABLED)) return UA_STATUSCODE_GOOD;
    UA_DataValue_clear(&item->lastValue);
    item->lastValue.status = ~(UA_StatusCode)0;
    if (baseline) {
        item->lastValue = *baseline;
        UA_DataValue_init(baseline);
        duraq_match_live_type(subscription->server, item);
    }
    const UA_MonitoringMode mode = enabled ? UA_MONITORINGMODE_REPORTING : UA_MONITORINGMODE_DISABLED;
    /* With equal intervals, open62541 makes no timer for the item. */
    const UA_Double publishing_interval = subscription->own->publishingInterval;
    subscription->own->publishingInterval = item->parameters.samplingInterval;
    const UA_StatusCode outcome = UA_MonitoredItem_setMonitoringMode(subscription->server, item, mode);
    subscription->own->publishingInterval = publishing_interval;
    if (outcome != UA_STATUSCODE_GOOD) return outcome;
    return duraq_share_timer(subscription->server, &duraq_state_of(subscription->server)->timers, item);
}

void duraq_ua_remove_item(duraq_ua_subscription* subscription, duraq_ua_item* item) {
    duraq_announce_removal(subscription, (UA_MonitoredItem*)item);
    UA_MonitoredItem_delete(subscription->server, (UA_MonitoredItem*)item);
}

static UA_MonitoredItem* duraq_first_adopted_item(UA_Server* server, const UA_NodeId* id) {
    const UA_Node* node = UA_NODESTORE_GET(server, id);
    if (!node) return NULL;
    UA_MonitoredItem* item = node->head.monitoredItems;
    while (item && !duraq_adopted(item->subscription)) item = item->sampling.nodeListNext;
    UA_NODESTORE_RELEASE(server, node);
    return item;
}

/* A node lists the items that its writes and events feed, and a new node with the same id starts with an empty list.
 * This comes before the nodes' destructors, so that the register callback still finds their contexts. */
void deconstructNodeSet(UA_Server* server, UA_Session* session, UA_ReferenceTypeSet* hierarchy, RefTree* nodes) {
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    duraq_enter(server);
    for (size_t index = 0; hooks && index < nodes->size; ++index) {
        const UA_NodeId* id = &nodes->targets[index].nodeId;
        for (UA_MonitoredItem* item = duraq_first_adopted_item(server, id); item;
             item = duraq_first_adopted_item(server, id)) {
            UA_MonitoredItem_unregisterSampling(server, item);
            hooks->losing_node(hooks->context, item->subscription->subscriptionId, item->monitoredItemId);
        }
    }
    duraq_leave(server);
    duraq_stock_deconstructNodeSet(server, session, hierarchy, nodes);
}

/* Samples and events. */

/* open62541 reads the samples that a write causes with the writer's rights. An adopted subscription needs its owner's.
 * If all the node's items are one owner's, this read serves; otherwise the next function reads again. */
void triggerImmediateDataChange(UA_Server* server, UA_Session* writer, UA_Node* node, const UA_WriteValue* written) {
    duraq_server_state* state = duraq_state_of(server);
    const UA_MonitoredItem* item = node->head.monitoredItems;
    if (!state || !item) {
        duraq_stock_triggerImmediateDataChange(server, writer, node, written);
        return;
    }
    UA_Session* owner = item->subscription ? item->subscription->session : NULL;
    while (item && duraq_adopted(item->subscription) && item->subscription->session == owner)
        item = item->sampling.nodeListNext;
    UA_Session* outer_reader = state->reader;
    state->reader = item ? writer : owner;
    duraq_enter(server);
    duraq_stock_triggerImmediateDataChange(server, state->reader, node, written);
    state->reader = outer_reader;
    duraq_leave(server);
}

void UA_MonitoredItem_processSampledValue(UA_Server* server, UA_MonitoredItem* item, UA_DataValue* value) {
    if (duraq_adopted(item->subscription)) {
        /* A callback of the host has removed it during the read. */
        if (!item->registered) {
            UA_DataValue_clear(value);
            return;
        }
        const UA_Session* reader = duraq_state_of(server)->reader;
        if (reader && reader != item->subscription->session) {
            UA_DataValue_clear(value);
            *value =
                readWithSession(server, item->subscription->session, &item->itemToMonitor, item->timestampsToReturn);
        }
        /* Good can be written out or left out, and a stored baseline does not say which. That is no change. */
        item->lastValue.hasStatus = value->hasStatus;
    }
    duraq_stock_UA_MonitoredItem_processSampledValue(server, item, value);
}

UA_StatusCode UA_MonitoredItem_createDataChangeNotification(UA_Server* server, UA_MonitoredItem* item,
                                                            const UA_DataValue* value) {
    if (!duraq_adopted(item->subscription))
        return duraq_stock_UA_MonitoredItem_createDataChangeNotification(server, item, value);
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    hooks->sampled(hooks->context, item->subscription->subscriptionId, item->monitoredItemId, value);
    return UA_STATUSCODE_GOOD;
}

/* For an adopted subscription, only events come this way. */
void UA_Notification_enqueueAndTrigger(UA_Server* server, UA_Notification* notification) {
    const UA_MonitoredItem* item = notification->mon;
    if (!duraq_adopted(item->subscription)) {
        duraq_stock_UA_Notification_enqueueAndTrigger(server, notification);
        return;
    }
    const duraq_ua_hooks* hooks = duraq_hooks_of(server);
    hooks->event_raised(hooks->context, item->subscription->subscriptionId, item->monitoredItemId,
                        &notification->data.event);
    UA_EventFieldList_clear(&notification->data.event);
    UA_free(notification);
}
