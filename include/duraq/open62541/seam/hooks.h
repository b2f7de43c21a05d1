#pragma once

/* What open62541 needs to offer so that an application can keep subscriptions for it. It needs <open62541/server.h>.
 * docs/open62541-hooks.md explains it. Hooks are called, and functions must be called, with the server locked. */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct duraq_ua_session duraq_ua_session;
/* A subscription that only samples and filters. The application queues and publishes for it. */
typedef struct duraq_ua_subscription duraq_ua_subscription;
typedef struct duraq_ua_item duraq_ua_item;
/* A Publish request that waits for its response. */
typedef struct duraq_ua_request duraq_ua_request;

/* Every member must be set. Each function gets `context` first. */
typedef struct {
    void* context;
    /* After a successful ActivateSession. It returns the service's result. */
    UA_StatusCode (*activated)(void*, duraq_ua_session*, const UA_ExtensionObject* user_token);
    /* Before a session ends, perhaps twice. It must park or remove the session's adopted subscriptions. */
    void (*closing)(void*, duraq_ua_session*, UA_Boolean delete_subscriptions);
    /* In place of each Subscription and MonitoredItem service but Publish. */
    void (*serve)(void*, duraq_ua_session*, const UA_DataType* request_type, const void* request, void* response);
    /* Before a Publish request is queued. True keeps it from the ordinary subscriptions that are late. */
    UA_Boolean (*claims_request)(void*, duraq_ua_session*);
    void (*request_queued)(void*, duraq_ua_session*);
    /* The rest concern adopted subscriptions only. */
    UA_StatusCode (*acknowledged)(void*, duraq_ua_session*, UA_UInt32 subscription_id, UA_UInt32 sequence_number);
    void (*sampled)(void*, UA_UInt32 subscription_id, UA_UInt32 item_id, const UA_DataValue*);
    void (*event_raised)(void*, UA_UInt32 subscription_id, UA_UInt32 item_id, const UA_EventFieldList*);
    /* Corrects a UA_SubscriptionDiagnosticsDataType that open62541 has filled. */
    void (*describe)(void*, UA_UInt32 subscription_id, void* diagnostics);
    /* In UA_Server_delete. It must remove every adopted subscription, and then the hooks. */
    void (*deleting)(void*);
    /* Before a node is deleted, for each item that its writes or events feed. That item gets no more, and may be
     * removed. */
    void (*losing_node)(void*, UA_UInt32 subscription_id, UA_UInt32 item_id);
} duraq_ua_hooks;

/* The server. */

/* Copies `hooks`, or with NULL removes them. The number in its name is the version of this interface, so that a library
 * with another version does not link. */
UA_EXPORT UA_StatusCode duraq_ua_set_hooks_1(UA_Server*, const duraq_ua_hooks* hooks);
/* NULL without hooks. */
UA_EXPORT void* duraq_ua_context(UA_Server*);
/* The lock is recursive. A session that the host closes meanwhile, or during the hook `serve`, ends only afterwards. */
UA_EXPORT void duraq_ua_lock(UA_Server*);
UA_EXPORT void duraq_ua_unlock(UA_Server*);
/* open62541's own service, for the hook `serve`. */
UA_EXPORT void duraq_ua_serve(UA_Server*, duraq_ua_session*, const UA_DataType* request_type, const void* request,
                              void* response);
/* New subscriptions get higher ids than this. */
UA_EXPORT void duraq_ua_skip_subscription_ids(UA_Server*, UA_UInt32 highest_used);
UA_EXPORT size_t duraq_ua_namespace_count(UA_Server*);
/* Gives the binary protocol what a connection manager would, so that a self-test needs no socket. */
UA_EXPORT void duraq_ua_receive(UA_Server*, UA_ConnectionManager*, void** connection, UA_ConnectionState,
                                UA_ByteString bytes);

/* Sessions and their Publish requests. */

typedef struct {
    const UA_NodeId* id;
    void* context;
    const UA_String* application_uri;
    size_t subscription_count;
    /* Differs for each channel. It is 0 while there is none, and so are the members below. */
    UA_UInt64 channel;
    UA_MessageSecurityMode security_mode;
    /* The tightest limit of the session and its channel, or 0 for none. */
    UA_UInt32 max_response_bytes;
} duraq_ua_session_facts;

UA_EXPORT duraq_ua_session_facts duraq_ua_describe_session(const duraq_ua_session*);
/* Closes the session's connection, if it has one, in a later turn of the event loop. The session stays. */
UA_EXPORT void duraq_ua_close_channel(duraq_ua_session*);
/* The oldest queued request, or NULL. Those past their timeout are answered on the way. */
UA_EXPORT duraq_ua_request* duraq_ua_take_request(UA_Server*, duraq_ua_session*);
/* Its header and the acknowledgements' results are filled in. */
UA_EXPORT UA_PublishResponse* duraq_ua_response_of(duraq_ua_request*);
/* Each of these three ends the caller's ownership. The first two need the channel that brought the request. */
UA_EXPORT void duraq_ua_respond(UA_Server*, duraq_ua_session*, duraq_ua_request*);
UA_EXPORT void duraq_ua_put_back(duraq_ua_session*, duraq_ua_request*);
UA_EXPORT void duraq_ua_drop_request(duraq_ua_request*);

/* Requests that the application answers itself, and when it likes. Only open62541 1.4 has these three functions. */

/* It owns nothing, and may be kept after its session or channel has gone. */
typedef struct {
    UA_NodeId session_id;
    UA_UInt64 channel;
    UA_UInt32 request_id;
} duraq_ua_caller;

/* Sees each request of an activated session, still encoded. `encoding_id` is the number of its binary encoding's
 * NodeId. True takes the request away from open62541. */
typedef UA_Boolean (*duraq_ua_interceptor)(void* context, duraq_ua_session*, const duraq_ua_caller*,
                                           UA_UInt32 encoding_id, UA_ByteString body);

/* The server must have hooks. NULL removes the interceptor. */
UA_EXPORT void duraq_ua_intercept(UA_Server*, duraq_ua_interceptor, void* context);
/* Each of these two ends a request that was taken, and does nothing if the caller's channel has gone. */
UA_EXPORT void duraq_ua_answer(UA_Server*, const duraq_ua_caller*, void* response, const UA_DataType*);
/* Gives it to open62541 after all. */
UA_EXPORT void duraq_ua_resume(UA_Server*, const duraq_ua_caller*, UA_UInt32 encoding_id, UA_ByteString body);

/* Subscriptions. */

typedef struct {
    duraq_ua_session* session;
    UA_Double publishing_interval_ms;
    UA_UInt32 lifetime_count;
    UA_UInt32 keep_alive_count;
    UA_UInt32 max_notifications;
    UA_Byte priority;
    UA_Boolean publishing_enabled;
    UA_UInt32 next_sequence_number;
    UA_UInt32 item_count;
} duraq_ua_subscription_facts;

/* Says whether the server has it, adopted or not. */
UA_EXPORT UA_Boolean duraq_ua_find_subscription(UA_Server*, UA_UInt32 id, duraq_ua_subscription_facts* facts);
/* Adopts the subscription with this id, which has no items. If there is none it makes one, parked, whatever the
 * server's limits. NULL means that memory ran out. */
UA_EXPORT duraq_ua_subscription* duraq_ua_adopt(UA_Server*, UA_UInt32 id);
UA_EXPORT void duraq_ua_remove_subscription(duraq_ua_subscription*);
/* What an item with a negative sampling interval gets. */
UA_EXPORT void duraq_ua_set_publishing_interval(duraq_ua_subscription*, UA_Double milliseconds);
/* NULL while it is parked. */
UA_EXPORT duraq_ua_session* duraq_ua_session_of(const duraq_ua_subscription*);
UA_EXPORT void duraq_ua_attach(duraq_ua_subscription*, duraq_ua_session*);
/* Moves it to a session of its own, which has no channel. Access control sees that session's user and context. */
UA_EXPORT UA_StatusCode duraq_ua_park(duraq_ua_subscription*, UA_String user_id, UA_String application_uri,
                                      void* session_context);

/* Items. A new one samples nothing until it is enabled. */

/* With the checks and revisions of CreateMonitoredItems. NULL if `result` is not Good. */
UA_EXPORT duraq_ua_item* duraq_ua_create_item(duraq_ua_subscription*, UA_UInt32 id,
                                              const UA_MonitoredItemCreateRequest*,
                                              UA_MonitoredItemCreateResult* result);
/* Without them, for parameters that open62541 has revised before. Only the node must exist. */
UA_EXPORT UA_StatusCode duraq_ua_restore_item(duraq_ua_subscription*, UA_UInt32 id,
                                              const UA_MonitoredItemCreateRequest*, duraq_ua_item** restored);
UA_EXPORT void duraq_ua_modify_item(duraq_ua_subscription*, duraq_ua_item*, const UA_MonitoredItemModifyRequest*,
                                    UA_MonitoredItemModifyResult* result);
/* As revised: a percent deadband has become an absolute one. */
UA_EXPORT const UA_ExtensionObject* duraq_ua_filter_of(const duraq_ua_item*);
/* Enabling takes a sample at once. The filter compares it with `baseline`, which is moved from, or with NULL passes it.
 */
UA_EXPORT UA_StatusCode duraq_ua_enable_item(duraq_ua_subscription*, duraq_ua_item*, UA_Boolean enabled,
                                             UA_DataValue* baseline);
UA_EXPORT void duraq_ua_remove_item(duraq_ua_subscription*, duraq_ua_item*);

/* The notification callbacks of open62541 1.5. For an adopted subscription they hear of moves and removals by
 * themselves, and of the rest from these functions, since only the application has the settings. Whatever the news, the
 * first of an item or of a subscription that duraq_ua_adopt() made is that it was created. */

/* NOLINTNEXTLINE(performance-enum-size): C has no base types */
typedef enum { DURAQ_UA_CREATED, DURAQ_UA_MODIFIED, DURAQ_UA_NEW_MODE, DURAQ_UA_MOVED, DURAQ_UA_REMOVED } duraq_ua_news;

typedef struct {
    UA_MonitoringMode mode;
    UA_TimestampsToReturn timestamps;
    UA_UInt32 queue_size;
    UA_Boolean discard_oldest;
} duraq_ua_item_facts;

/* DURAQ_UA_CREATED is passed over if the callbacks know the subscription. */
UA_EXPORT void duraq_ua_announce_subscription(duraq_ua_subscription*, duraq_ua_news, duraq_ua_subscription_facts);
UA_EXPORT void duraq_ua_announce_item(duraq_ua_subscription*, duraq_ua_item*, duraq_ua_news, duraq_ua_item_facts);

/* Public functions of open62541 whose form depends on its version. */

UA_EXPORT size_t duraq_ua_encoded_size(const void* value, const UA_DataType*);
UA_EXPORT UA_StatusCode duraq_ua_encode(const void* value, const UA_DataType*, UA_ByteString* buffer);
UA_EXPORT const UA_DataTypeArray* duraq_ua_custom_types(UA_Server*);
UA_EXPORT UA_StatusCode duraq_ua_thumbprint(const UA_SecurityPolicy*, const UA_ByteString* certificate,
                                            UA_ByteString* digest);
/* A BaseEventType event of the Server object, for a self-test. */
UA_EXPORT UA_StatusCode duraq_ua_raise_event(UA_Server*);
/* It repeats until UA_Server_removeCallback, and is never moved to join another timer. */
UA_EXPORT UA_StatusCode duraq_ua_add_timer(UA_EventLoop*, UA_Callback, void* context, UA_Double interval_ms,
                                           UA_UInt64* id);

#ifdef __cplusplus
}
#endif
