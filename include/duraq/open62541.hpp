#pragma once

#include <duraq/open62541/detail/methods.hpp>
#include <duraq/open62541/options.hpp>
#include <duraq/open62541/seam/self_test.hpp>

#include <memory>
#include <string>
#include <utility>

namespace duraq::open62541 {

/// Gives `server` durable subscriptions, kept in `directory`, and restores those that are there. Call it once the
/// configuration and the address space are complete, and before the server starts. UA_Server_delete closes the store.
///
/// It throws duraq::error if this build of open62541 bypasses the adapter, or if the store cannot be restored. The
/// server then has no durable subscriptions, and the store is as it was.
inline void enable_durable_subscriptions(UA_Server* server, const std::string& directory, options chosen = {}) {
    if (server == nullptr) detail::fail(errc::invalid_argument, "durable subscriptions need a server, not null");
    detail::self_test::run();
    const detail::server_lock held{server};
    if (UA_Server_getLifecycleState(server) != UA_LIFECYCLESTATE_STOPPED)
        detail::fail(errc::invalid_state, "enable durable subscriptions before the server starts");
    if (detail::registry::find(server) != nullptr)
        detail::fail(errc::in_use, "this server has durable subscriptions already");
    auto& state = detail::registry::add(std::make_unique<detail::adapter>(server, directory, std::move(chosen)));
    try {
        detail::add_methods(state);
        state.restore();
    } catch (...) {
        detail::remove_methods(state);
        detail::registry::remove(server);
        throw;
    }
}

} // namespace duraq::open62541
