#pragma once

// The one place that includes open62541: its public headers, and the interface that the hook step adds.

#if defined(DURAQ_OPEN62541_AMALGAMATION) || defined(OPEN62541_H_) || !__has_include(<open62541/server.h>)
#include <open62541.h>
#else
#include <open62541/server.h>
#include <open62541/server_config_default.h>
#endif

#include <duraq/open62541/seam/hooks.h>

namespace duraq::open62541::detail {

/// The lock is recursive.
class server_lock {
public:
    explicit server_lock(UA_Server* server) noexcept : server_{server} { duraq_ua_lock(server_); }
    server_lock(const server_lock&) = delete;
    server_lock& operator=(const server_lock&) = delete;
    ~server_lock() { duraq_ua_unlock(server_); }

private:
    UA_Server* server_;
};

} // namespace duraq::open62541::detail
