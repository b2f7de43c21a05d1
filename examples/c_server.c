// An open62541 server in C, with durable subscriptions and one writable variable, ns=1;s=Input.

#include <duraq/open62541.h>

#include <stdio.h>

static UA_StatusCode add_input(UA_Server* server) {
    UA_Double zero = 0;
    UA_VariableAttributes input = UA_VariableAttributes_default;
    input.accessLevel = UA_ACCESSLEVELMASK_READ | UA_ACCESSLEVELMASK_WRITE;
    UA_Variant_setScalar(&input.value, &zero, &UA_TYPES[UA_TYPES_DOUBLE]);
    return UA_Server_addVariableNode(server, UA_NODEID_STRING(1, "Input"), UA_NODEID_NUMERIC(0, UA_NS0ID_OBJECTSFOLDER),
                                     UA_NODEID_NUMERIC(0, UA_NS0ID_ORGANIZES), UA_QUALIFIEDNAME(1, "Input"),
                                     UA_NODEID_NUMERIC(0, UA_NS0ID_BASEDATAVARIABLETYPE), input, NULL, NULL);
}

/// Returns why it failed, or NULL.
static const char* serve(UA_Server* server, const char* store, const char* url) {
    UA_String* address = &UA_Server_getConfig(server)->serverUrls[0];
    UA_String_clear(address);
    *address = UA_STRING_ALLOC(url);
    if (add_input(server) != UA_STATUSCODE_GOOD) return "could not add the variable";

    duraq_options options = DURAQ_OPTIONS_INIT;
    // This server has no users and no certificate, so it has to take a client's word for who it is.
    options.allow_insecure_transfer = true;
    if (duraq_enable_durable_subscriptions(server, store, &options) != UA_STATUSCODE_GOOD) return duraq_last_error();

    return UA_Server_runUntilInterrupt(server) == UA_STATUSCODE_GOOD ? NULL : "could not listen at that address";
}

int main(int argc, char** argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: c_server STORE URL, as in: c_server plant.db opc.tcp://127.0.0.1:4840\n");
        return 2;
    }
    UA_Server* server = UA_Server_new();
    if (server == NULL) return 1;
    const char* failure = serve(server, argv[1], argv[2]);
    if (failure != NULL) fprintf(stderr, "c_server: %s\n", failure);
    UA_Server_delete(server); // also closes the store
    return failure != NULL;
}
