#pragma once

#include <duraq/publish/detail/bounded_log.hpp>
#include <duraq/publish/detail/kept_index.hpp>
#include <duraq/publish/options.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <utility>

namespace duraq::detail {

/// What all parts of one publish engine refer to.
template <any_subscription_store Store>
struct shared_parts {
    shared_parts(Store& source, publish_options chosen)
        : store{&source}, options{std::move(chosen)}, log{subscription_access::log(source), options.steady_clock} {
        validate(options);
    }

    Store* store;
    publish_options options;
    bounded_log log;
    kept_index kept_items;
    /// False for a stack that encodes new messages straight from their stored bytes.
    bool decodes_messages = true;

    [[nodiscard]] record_store& records() const noexcept { return subscription_access::records(*store); }
};

} // namespace duraq::detail
