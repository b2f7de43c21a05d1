#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/open62541/detail/stack.hpp>
#include <duraq/open62541/detail/stored_types.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/subscription/records.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// For a server whose values come from elsewhere, such as a gateway. All calls belong to the server's own thread.
namespace duraq::open62541 {

/// Names a client's item, or a recording.
struct item_key {
    std::uint32_t subscription_id = 0;
    std::uint32_t item_id = 0;

    friend auto operator<=>(item_key, item_key) = default;
};

/// A target and how to sample it. This holds no namespace index that could change, so it may be compared and stored.
struct sampled_item {
    item_target target{};
    double interval_ms = 0;
    /// Opaque, and empty for the default filter.
    std::string filter{};
};

/// A DataValue as the store holds it. Its payload is opaque.
using encoded_sample = data_value<detail::encoded_value>;

/// The adapter, as its item_source sees it. Do not derive from this class, since later releases add to it.
/// The notes and sync() throw the errors of basic_store.
class source_link {
public:
    virtual ~source_link() = default;

    /// Replaces the server's namespace array, for all that the adapter stores and sends from now on.
    virtual void set_namespaces(std::vector<std::string> uris) = 0;

    // The next three serve a host that takes requests through seam/hooks.h, and change with that header.

    /// Returns who has activated the session, or null.
    [[nodiscard]] virtual const identity* user_of(const duraq_ua_session* session) = 0;

    /// Returns what item_source::check() will be asked for this item of a request. Nothing means that the adapter
    /// refuses the item without asking.
    [[nodiscard]] virtual std::optional<sampled_item> preview(const duraq_ua_session* session,
                                                              std::uint32_t subscription_id,
                                                              const UA_MonitoredItemCreateRequest& item) = 0;
    /// The same for a change.
    [[nodiscard]] virtual std::optional<sampled_item> preview(const duraq_ua_session* session,
                                                              std::uint32_t subscription_id,
                                                              const UA_MonitoredItemModifyRequest& item) = 0;

    /// Fills the target, the interval and the filter of an empty request. Returns false if those need a namespace
    /// beyond the first `namespace_count`. The caller clears the request either way.
    [[nodiscard]] virtual bool fill_request(const sampled_item& item, std::size_t namespace_count,
                                            UA_MonitoredItemCreateRequest& request) = 0;

    /// Returns the item's node as text, for a log.
    [[nodiscard]] virtual std::string name_of(const sampled_item& item) = 0;

    /// Encodes a value once, for any number of items.
    [[nodiscard]] virtual encoded_sample encode(const UA_DataValue& value) = 0;

    /// Queues a value. If the store refuses it, the item gets a gap mark.
    virtual void sample(item_key key, const encoded_sample& value) = 0;
    /// The same for an event.
    virtual void report_event(item_key key, const UA_EventFieldList& event) = 0;
    /// Records that the item may have missed something.
    virtual void mark_gap(item_key key) = 0;

    /// Stores the source's own bytes under a name. After any stop, a note is there only together with all the values
    /// that were queued before it.
    virtual void save_note(std::string_view name, std::string bytes) = 0;
    /// Returns the bytes that were saved last under this name, or none.
    [[nodiscard]] virtual std::string load_note(std::string_view name) = 0;

    /// These three are those of basic_store.
    [[nodiscard]] virtual change_id last_change() = 0;
    [[nodiscard]] virtual bool is_synced(change_id change) = 0;
    virtual void sync() = 0;
};

/// Samples in place of the server's nodes, for ordinary and durable subscriptions alike. The source marks what a
/// restart has cost, since the adapter cannot know. Members that later releases add will have a default.
class item_source {
public:
    virtual ~item_source() = default;

    /// Comes first, when the store is open and before it is restored. `link` lasts until UA_Server_delete.
    virtual void attach(source_link& link) = 0;

    /// Accepts or refuses a new or changed item: sets the status, the revised interval and the filter's result.
    virtual void check(const sampled_item& item, UA_MonitoredItemCreateResult& result) = 0;

    /// As start(), for an item that comes back from the store. `last` was queued last. It must not call the link.
    virtual void restore(item_key key, const sampled_item& item, const std::optional<encoded_sample>& last) = 0;
    /// Samples `item` for `key`, in place of anything earlier, and gives the present value first.
    virtual void start(item_key key, const sampled_item& item) = 0;
    /// Ends the sampling for `key`, if there is any.
    virtual void stop(item_key key) noexcept = 0;
    /// The same for each item of a subscription.
    virtual void stop_all(std::uint32_t subscription_id) noexcept = 0;
};

} // namespace duraq::open62541
