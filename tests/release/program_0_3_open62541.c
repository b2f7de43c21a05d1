// A server written against what release 0.3 added to the C API. It must build and pass with every later release, so
// never edit it. It listens nowhere. Its argument is a store with one kept user's recordings.

#include <duraq/open62541.h>

#include <stdio.h>

typedef struct counts {
    int terms_given;
    int kept_users;
} counts;

static bool keep(void* context, const duraq_identity* client, duraq_keep_terms* terms) {
    (void)client;
    ++((counts*)context)->terms_given;
    terms->pace_speed = 20;
    terms->min_values_per_second = 1000;
    terms->unpaced = false;
    terms->live_first = true;
    return true;
}

static void count(void* context, const duraq_subscription_summary* one, const duraq_item_summary* item) {
    if (item == NULL && one->holds_recordings) ++((counts*)context)->kept_users;
}

int main(int word_count, char** words) {
    counts seen = {0, 0};
    const duraq_options options = {.size = sizeof options, .context = &seen, .keep = keep};
    UA_Server* server = UA_Server_new();
    const bool works = word_count == 2 &&
                       duraq_enable_durable_subscriptions(server, words[1], &options) == UA_STATUSCODE_GOOD &&
                       duraq_list_subscriptions(server, count, &seen) == UA_STATUSCODE_GOOD;
    (void)printf("asked for terms %d times; %d kept users. %s\n", seen.terms_given, seen.kept_users,
                 duraq_last_error());
    UA_Server_delete(server);
    return works && seen.terms_given > 0 && seen.kept_users == 1 ? 0 : 1;
}
