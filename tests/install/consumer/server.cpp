#include <duraq/open62541.hpp>

// The call throws unless each of the linker's hooks fires. The second round restores the store of the first.
// Weak, since this unit is linked twice.
[[gnu::weak]] int main() {
    for (int round = 0; round < 2; ++round) {
        UA_Server* server = UA_Server_new();
        duraq::open62541::enable_durable_subscriptions(server, "server.db");
        UA_Server_delete(server);
    }
}
