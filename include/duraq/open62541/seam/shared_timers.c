/* One timer samples many items of one interval. open62541 gives each item a timer of its own, and looks at all the
 * others when it adds one. The hook step puts this before hooks.c. */

/* So that a timer holds the server up only briefly. */
#define DURAQ_ITEMS_PER_TIMER 2048

typedef struct duraq_timer {
    LIST_ENTRY(duraq_timer) listed;
    UA_Server* server;
    UA_UInt64 id;
    UA_Double interval_ms;
    /* open62541 takes items out without a word, so this is exact only after a round. */
    size_t count;
    /* They are linked as those that a subscription samples before it publishes. The last is `end`, which is no item. */
    LIST_HEAD(, UA_MonitoredItem) items;
    UA_MonitoredItem end;
} duraq_timer;

typedef LIST_HEAD(, duraq_timer) duraq_timer_list;

static void duraq_remove_timer(duraq_timer* timer) {
    removeCallback(timer->server, timer->id);
    LIST_REMOVE(timer, listed);
    UA_free(timer);
}

static void duraq_sample_round(UA_Server* server, void* context) {
    duraq_timer* timer = (duraq_timer*)context;
    lockServer(server);
    timer->count = 0;
    for (UA_MonitoredItem* item = LIST_FIRST(&timer->items); item != &timer->end; ++timer->count) {
        /* A read callback may delete any item, so this keeps the place. */
        UA_MonitoredItem place;
        /* NOLINTNEXTLINE(bugprone-assignment-in-if-condition): open62541 has it so */
        LIST_INSERT_AFTER(item, &place, sampling.subscriptionSampling);
        DURAQ_SAMPLE(server, item);
        item = LIST_NEXT(&place, sampling.subscriptionSampling);
        LIST_REMOVE(&place, sampling.subscriptionSampling);
    }
    if (LIST_FIRST(&timer->items) == &timer->end) duraq_remove_timer(timer);
    unlockServer(server);
}

/* NULL if there is no memory. */
static duraq_timer* duraq_timer_for(UA_Server* server, duraq_timer_list* timers, UA_Double interval_ms) {
    for (duraq_timer* one = LIST_FIRST(timers); one; one = LIST_NEXT(one, listed)) {
        if (one->interval_ms == interval_ms && one->count < DURAQ_ITEMS_PER_TIMER) return one;
    }
    duraq_timer* timer = (duraq_timer*)UA_calloc(1, sizeof(duraq_timer));
    if (!timer) return NULL;
    timer->server = server;
    timer->interval_ms = interval_ms;
    if (addRepeatedCallback(server, duraq_sample_round, timer, interval_ms, &timer->id) != UA_STATUSCODE_GOOD) {
        UA_free(timer);
        return NULL;
    }
    /* NOLINTNEXTLINE(bugprone-assignment-in-if-condition): open62541 has it so */
    LIST_INSERT_HEAD(&timer->items, &timer->end, sampling.subscriptionSampling);
    /* NOLINTNEXTLINE(bugprone-assignment-in-if-condition): open62541 has it so */
    LIST_INSERT_HEAD(timers, timer, listed);
    return timer;
}

/* It changes when open62541 registers the item anew. NULL if the item is in no such list. */
static UA_MonitoredItem** duraq_place_in_timer(const UA_MonitoredItem* item) {
    const UA_Boolean is_listed = item->samplingType == UA_MONITOREDITEMSAMPLINGTYPE_PUBLISH;
    return is_listed ? item->sampling.subscriptionSampling.le_prev : NULL;
}

/* Takes over an item that open62541 samples by time. Without memory for that, the item is not sampled. */
static UA_StatusCode duraq_share_timer(UA_Server* server, duraq_timer_list* timers, UA_MonitoredItem* item) {
    if (item->samplingType != UA_MONITOREDITEMSAMPLINGTYPE_CYCLIC &&
        item->samplingType != UA_MONITOREDITEMSAMPLINGTYPE_PUBLISH)
        return UA_STATUSCODE_GOOD;
    UA_MonitoredItem_unregisterSampling(server, item);
    /* Later releases sample a variable with a read callback by time, also at interval 0. */
    const UA_Double least = server->config.samplingIntervalLimits.min;
    if (item->parameters.samplingInterval == 0) item->parameters.samplingInterval = least > 1 ? least : 1;
    duraq_timer* timer = duraq_timer_for(server, timers, item->parameters.samplingInterval);
    if (!timer) return UA_STATUSCODE_BADOUTOFMEMORY;
    LIST_INSERT_BEFORE(&timer->end, item, sampling.subscriptionSampling);
    item->samplingType = UA_MONITOREDITEMSAMPLINGTYPE_PUBLISH;
    ++timer->count;
    return UA_STATUSCODE_GOOD;
}
