#pragma once

#include <duraq/open62541/administration.hpp>
#include <duraq/open62541/detail/capabilities.hpp>
#include <duraq/open62541/detail/methods.hpp>
#include <duraq/open62541/detail/self_test.hpp>
#include <duraq/open62541/item_source.hpp>
#include <duraq/open62541/options.hpp>

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace duraq::open62541 {

/// Gives `server` durable subscriptions, held in the storage that `open_storage` returns, and restores those that are
/// there. Call it once the configuration and the address space are complete, and before the server starts.
/// UA_Server_delete closes the store.
///
/// Throws errc::invalid_argument for a null server or an option, errc::invalid_state if the server runs, errc::in_use
/// if it has durable subscriptions already, errc::not_supported if a hook does not work, errc::storage_failure if a
/// subscription cannot be restored, and the errors of opening a store. The server then has no durable subscriptions,
/// and the store is as it was. No other thread may use the server meanwhile.
template <std::invocable Open>
    requires storage_policy<std::invoke_result_t<Open>>
void enable_durable_subscriptions(UA_Server* server, Open open_storage, options chosen = {}) {
    static_assert(std::invoke_result_t<Open>::durable, "duraq: durable subscriptions need a durable storage.");
    if (server == nullptr) detail::fail(errc::invalid_argument, "durable subscriptions need a server, not null");
    detail::self_test::run();
    const detail::server_lock held{server};
    if (UA_Server_getLifecycleState(server) != UA_LIFECYCLESTATE_STOPPED)
        detail::fail(errc::invalid_state, "enable durable subscriptions before the server starts");
    if (detail::adapter_of(server) != nullptr)
        detail::fail(errc::in_use, "this server has durable subscriptions already");
    auto& state = detail::install(std::make_unique<detail::adapter>(
        server, [open = std::move(open_storage)]() mutable { return duraq::detail::any_storage{open()}; },
        std::move(chosen)));
    try {
        detail::add_methods(state);
        state.restore();
    } catch (...) {
        detail::remove_methods(state);
        detail::remove_adapter(&state);
        throw;
    }
    detail::advertise_capabilities(state);
}

/// The same, with an LMDB store in `directory`.
inline void enable_durable_subscriptions(UA_Server* server, const std::string& directory, options chosen = {}) {
    enable_durable_subscriptions(server, [directory] { return lmdb_storage{directory}; }, std::move(chosen));
}

} // namespace duraq::open62541
