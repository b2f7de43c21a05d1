// A server written against the C API of release 0.2. It must build and pass with every later release, so never edit
// it. It listens nowhere.

#include <duraq/open62541.h>

#include <stdio.h>

static void expect(int* failures, bool holds, const char* claim) {
    if (holds) return;
    (void)fprintf(stderr, "failed: %s (%s)\n", claim, duraq_last_error());
    ++*failures;
}

static bool keep(void* context, const duraq_identity* client, duraq_keep_terms* terms) {
    (void)context;
    *terms = (duraq_keep_terms){.lifetime_seconds = 60, .min_queue_size = 100};
    return client->token == UA_USERTOKENTYPE_USERNAME && client->security == UA_MESSAGESECURITYMODE_SIGN &&
           client->user_id.length > 0 && client->application_uri.length > 0;
}

static UA_StatusCode make_context(void* context, const duraq_identity* owner, void** made) {
    (void)owner;
    *made = context;
    return UA_STATUSCODE_GOOD;
}

static void free_context(void* context, void* made) {
    (void)context, (void)made;
}

static UA_String user_id(void* context, void* session_context) {
    (void)context, (void)session_context;
    return UA_STRING_NULL;
}

static void print_line(void* context, UA_LogLevel level, const char* text) {
    (void)context;
    (void)printf("%d %s\n", (int)level, text);
}

static void on_synced(void* context) {
    (void)context;
}

static void show(void* context, const duraq_subscription_summary* one, const duraq_item_summary* item) {
    ++*(int*)context;
    (void)printf("%u %d %d %d %d\n", one->id, (int)one->owner.token, one->kept, one->connected,
                 one->expires > one->last_seen);
    if (item) (void)printf("%u %zu %u %u\n", item->id, item->node.length, item->values, item->capacity);
}

int main(void) {
    int failures = 0;
    const char* const users[] = {"historian", NULL};
    const duraq_options defaults = DURAQ_OPTIONS_INIT;
    const duraq_options options = {.size = defaults.size,
                                   .max_durable_notification_queue_size = 1000,
                                   .max_durable_event_queue_size = 100,
                                   .max_durable_subscription_lifetime_hours = 24,
                                   .continue_on_restore_failure = true,
                                   .allow_insecure_transfer = true,
                                   .report_downtime = true,
                                   .commit_every_change = false,
                                   .refuse_when_busy = true,
                                   .refuse_when_full = true,
                                   .skip_damaged_blocks = true,
                                   .commit_interval_ms = 50,
                                   .memory_budget_bytes = 1U << 24U,
                                   .quota_bytes = 1U << 26U,
                                   .keep_users = users,
                                   .context = &failures,
                                   .keep = keep,
                                   .session_context = make_context,
                                   .free_session_context = free_context,
                                   .issued_user_id = user_id,
                                   .log = print_line,
                                   .on_synced = on_synced,
                                   .file_permissions = 0640};
    UA_Server* server = UA_Server_new();
    expect(&failures, duraq_erase_subscription(server, 1) == UA_STATUSCODE_BADINVALIDSTATE, "there is no store yet");
    expect(&failures, duraq_enable_durable_subscriptions(server, "program_0_2_c.db", &options) == UA_STATUSCODE_GOOD,
           "every option is taken");

    int shown = 0;
    const duraq_summary_visitor each = show;
    expect(&failures, duraq_list_subscriptions(server, each, &shown) == UA_STATUSCODE_GOOD && shown == 0,
           "nothing is listed");
    expect(&failures, duraq_erase_subscription(server, 1) == UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID,
           "there is no subscription");
    expect(&failures, duraq_erase_kept_item(server, 1, 1) == UA_STATUSCODE_BADMONITOREDITEMIDINVALID,
           "there is no item");
    UA_String metrics = UA_STRING_NULL;
    expect(&failures, duraq_prometheus_metrics(server, &metrics) == UA_STATUSCODE_GOOD && metrics.length > 0,
           "there are metrics");
    UA_String_clear(&metrics);
    UA_Server_delete(server);
    return failures;
}
