// Durable subscriptions for an open62541 server that is written in C99 or later. Link duraq::open62541_c, or compile
// <duraq/open62541.cpp> with the program.
#pragma once

#if defined(DURAQ_OPEN62541_AMALGAMATION) || defined(OPEN62541_H_) || !__has_include(<open62541/server.h>)
#include <open62541.h>
#else
#include <open62541/server.h>
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Who a session is. The strings last only for the callback that gets them, and do not end in a zero byte.
typedef struct duraq_identity {
    UA_UserTokenType token;
    /// A user name, a certificate's SHA-1 thumbprint, or what issued_user_id returned. Empty if anonymous.
    UA_String user_id;
    UA_String application_uri;
    UA_MessageSecurityMode security;
} duraq_identity;

/// What a kept user gets, whatever its client asks for.
typedef struct duraq_keep_terms {
    /// For how long the backlog of an absent client is kept.
    uint32_t lifetime_seconds;
    /// For each node.
    uint32_t min_queue_size;

    // Zero means the default in the rest.

    /// A backlog is sent this many times as fast as it was recorded. 10 by default.
    uint32_t pace_speed;
    /// And at least this fast. 500 by default.
    uint32_t min_values_per_second;
    /// Send it as fast as the client asks.
    bool unpaced;
    /// New values overtake the backlog.
    bool live_first;
} duraq_keep_terms;

/// Zero means the default in every member but `size`. Start from DURAQ_OPTIONS_INIT, or name the members:
/// `duraq_options options = {.size = sizeof options, .report_downtime = true};`
typedef struct duraq_options {
    /// sizeof(duraq_options), and at most 4,096. Members beyond it get their defaults. Members that this release does
    /// not know must be zero.
    uint32_t size;

    /// 200,000 by default.
    uint32_t max_durable_notification_queue_size;
    /// 200,000 by default.
    uint32_t max_durable_event_queue_size;
    /// 10 by default.
    uint32_t max_durable_subscription_lifetime_hours;
    /// Start without the subscriptions that cannot be restored. They stay in the store.
    bool continue_on_restore_failure;
    /// Lets an anonymous session on an unsigned channel transfer by its ApplicationUri alone.
    bool allow_insecure_transfer;
    /// Queue a Bad status for the time in which the server was down. Kept items always get one.
    bool report_downtime;

    /// Sync in each call that changes the store, and start no thread.
    bool commit_every_change;
    /// Refuse a value, and do not wait, when the disk is behind.
    bool refuse_when_busy;
    /// Refuse a value, and do not apply the item's discard rule, when the store is nearly full.
    bool refuse_when_full;
    /// Drop the values of a damaged block, and mark the gap.
    bool skip_damaged_blocks;
    /// The time between two syncs. 100 by default, and at most 24 hours.
    uint32_t commit_interval_ms;
    /// 128 MiB by default, and at least 4 KiB.
    uint64_t memory_budget_bytes;
    /// At least 4 MiB. By default the store may fill the disk.
    uint64_t quota_bytes;

    /// User ids, ended by NULL. These users' values are recorded for 30 days and 1,000,000 values a node, or for the
    /// maxima above where those are larger. A thumbprint may have small letters or colons. The list is copied.
    const char* const* keep_users;

    /// The first argument of every callback. It must last until UA_Server_delete returns.
    void* context;

    // The server is locked while one of the next four runs.

    /// Says whether to keep data for a client that keep_users does not name. It may change `terms`, which start
    /// as those of keep_users.
    bool (*keep)(void* context, const duraq_identity* client, duraq_keep_terms* terms);
    /// Makes access control's session context for an owner who is away. If it fails, nothing is sampled for them.
    /// Without it, a session that has a context cannot make a subscription durable.
    UA_StatusCode (*session_context)(void* context, const duraq_identity* owner, void** made);
    /// Frees what session_context made, unless that is NULL.
    void (*free_session_context)(void* context, void* made);
    /// Names the user behind an issued token, by an id that is stable and no secret. duraq copies the string and does
    /// not free it. Without an id, such a session cannot make a subscription durable.
    UA_String (*issued_user_id)(void* context, void* session_context);

    // Any thread may call the next two, and they must not call the server.

    /// Receives one line of printable text. By default, warnings and errors go to standard error.
    void (*log)(void* context, UA_LogLevel level, const char* text);
    /// Called when more changes are on disk.
    void (*on_synced)(void* context);

    /// For the store's files, as in chmod: 0640 lets the group read. By default they are private.
    /// It has 64 bits so that the struct has no padding, in which a later member could hide.
    uint64_t file_permissions;

    // New members go here and leave no padding: an older duraq checks that every byte beyond its own members is zero.
} duraq_options;

#ifdef __cplusplus
#define DURAQ_OPTIONS_INIT                                                                                             \
    [] {                                                                                                               \
        duraq_options made{};                                                                                          \
        made.size = sizeof made;                                                                                       \
        return made;                                                                                                   \
    }()
#else
#define DURAQ_OPTIONS_INIT {.size = sizeof(duraq_options)}
#endif

/// Gives `server` durable subscriptions, held in `directory`, and restores those that are there. Call it once the
/// configuration and the address space are complete, and before the server starts. `options` is copied, and may be
/// NULL. UA_Server_delete closes the store.
///
/// No other thread may use the server meanwhile. After a failure the server has no durable subscriptions, the store is
/// as it was, and duraq_last_error has the cause. No function of this header lets a C++ exception out.
///
/// | Status                     | Cause |
/// |----------------------------|-------|
/// | BadInvalidArgument         | An argument is NULL, or an option makes no sense. |
/// | BadInvalidState            | The server is running. |
/// | BadAlreadyExists           | The server has durable subscriptions already, or another has the store open. |
/// | BadNotWritable             | The path is no directory that can be written. |
/// | BadDataEncodingUnsupported | The directory holds other data, or that of a newer release. |
/// | BadUserAccessDenied        | The store is encrypted. |
/// | BadDataLost                | The store is damaged. |
/// | BadDeviceFailure           | The disk failed, or a subscription could not be restored. |
/// | BadResourceUnavailable     | The disk or the quota is full. |
/// | BadOutOfRange              | A limit was exceeded. |
/// | BadNotSupported            | The hooks failed their test, the file system is unfit, or an option is too new. |
/// | BadOutOfMemory             | Memory ran out. |
/// | BadInternalError           | Any other failure. |
UA_StatusCode duraq_enable_durable_subscriptions(UA_Server* server, const char* directory,
                                                 const duraq_options* options);

// For the host of a running server. The next four check no rights. Call them wherever UA_Server_write may be called, a
// method's callback included, but not from a callback that sampling or duraq_options runs. Each returns
// BadInvalidState if the server has no durable subscriptions, and for the store's failures the codes above.

/// Later releases may add members at the end.
typedef struct duraq_subscription_summary {
    uint32_t id;
    duraq_identity owner;
    /// A keep rule applies to it.
    bool kept;
    /// A client is publishing for it.
    bool connected;
    /// 0 if it is not known.
    UA_DateTime last_seen;
    /// If the server keeps running. 0 while it is connected.
    UA_DateTime expires;
    /// It belongs to no client: its items are a kept user's recordings.
    bool holds_recordings;
} duraq_subscription_summary;

/// Later releases may add members at the end.
typedef struct duraq_item_summary {
    uint32_t id;
    /// Such as `ns=1;s=Level`. A client chose it, so it may hold any bytes.
    UA_String node;
    /// How many wait in its queue.
    uint32_t values;
    uint32_t capacity;
} duraq_item_summary;

/// Gets each subscription with `item` NULL, and then with each of its items. They last only for the call.
typedef void (*duraq_summary_visitor)(void* context, const duraq_subscription_summary* subscription,
                                      const duraq_item_summary* item);

/// Lists the durable and kept subscriptions, and one for each user's recordings, by id. `each` sees a copy, so it may
/// erase.
UA_StatusCode duraq_list_subscriptions(UA_Server* server, duraq_summary_visitor each, void* context);

/// Erases a durable subscription with all its data. A connected client is told BadTimeout, as when it expires.
/// Returns BadSubscriptionIdInvalid if there is none.
UA_StatusCode duraq_erase_subscription(UA_Server* server, uint32_t subscription_id);

/// Erases a recording, or an absent kept client's item with its bookmark. Returns BadMonitoredItemIdInvalid if there is
/// none, BadInvalidState if its client is connected, and BadInvalidArgument if no keep rule applies.
UA_StatusCode duraq_erase_kept_item(UA_Server* server, uint32_t subscription_id, uint32_t item_id);

/// Sets `text` to the store's metrics, in Prometheus's text format. Free it with UA_String_clear.
UA_StatusCode duraq_prometheus_metrics(UA_Server* server, UA_String* text);

/// Why this thread's last call of one of the functions above failed, or "". It lasts until the next such call.
const char* duraq_last_error(void);

#ifdef __cplusplus
}
#endif
