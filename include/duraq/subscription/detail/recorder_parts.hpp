#pragma once

#include <duraq/subscription/detail/bounded_log.hpp>
#include <duraq/subscription/detail/chores.hpp>
#include <duraq/subscription/detail/opcua_reader.hpp>
#include <duraq/subscription/detail/uptime.hpp>
#include <duraq/subscription/recorder_types.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>

namespace duraq::detail {

/// What all the recordings of one recorder refer to.
template <any_subscription_store Store>
struct recorder_parts {
    recorder_parts(Store& source, recorder_options chosen)
        : store{&source}, options{std::move(chosen)}, log{subscription_access::log(source), options.steady_clock},
          clock{records(), log, options.steady_clock, options.wall_clock} {}

    Store* store;
    recorder_options options;
    bounded_log log;
    uptime clock;
    chores later;

    [[nodiscard]] record_store& records() const noexcept { return subscription_access::records(*store); }

    /// Erases a subscription for good, and then calls `let_go`. Each call of `end_item` ends one item and returns its
    /// id, or 0 if none is left. If there are many items, later polls make those calls.
    void erase_subscription(std::uint32_t id, bool is_stored, std::size_t items, function_ref<void()> let_go,
                            std::function<std::uint32_t()> end_item) {
        const bool has_many = items > chores::few_items;
        chores ending;
        ending.add([this, id, has_queues = is_stored && has_many, end = std::move(end_item)] {
            const std::uint32_t item_id = end();
            if (item_id != 0 && has_queues) log.logging_failure("erase a queue", [&] { erase_queue({id, item_id}); });
            return item_id != 0;
        });
        if (is_stored) {
            record_change change{id};
            has_many ? change.erase_records() : change.erase_subscription();
            records().write(std::move(change));
        }
        let_go();
        has_many ? later.take(ending) : ending.finish();
    }

    void erase_queue(queue_key ids) const {
        record_change change{ids.subscription};
        change.erase_queue(ids.id);
        records().write(std::move(change));
    }

    /// For a log line. Clients choose these names, so their length is limited.
    [[nodiscard]] static std::string name_of(const item_target& target) {
        return opcua::target_text(target, Store::store_type::serializer_type::name() == opcua::serializer)
            .substr(0, 200);
    }
};

/// At most 136 years.
[[nodiscard]] inline ticks lifetime_ticks(std::chrono::seconds lifetime) noexcept {
    return std::clamp<std::int64_t>(lifetime.count(), 0, 0xFFFF'FFFF) * ticks_per_second;
}

/// A user who has recordings. The user is stored as a subscription, and the recordings as its items.
struct kept_user {
    std::uint32_t id = 0;
    identity owner{};
    /// The latest terms that the keep rule gave.
    keep_terms terms{};
    bool is_admitted = true;
    /// The user's recordings can no longer be reached, and are being ended.
    bool is_erased = false;
    /// As in keep_notes.
    ticks marks_new_until = 0;
    /// The ids of its recordings, by recording_key().
    std::unordered_map<std::string, std::uint32_t> recordings{};

    [[nodiscard]] ticks lifetime() const noexcept { return lifetime_ticks(terms.lifetime); }

    [[nodiscard]] subscription_record record() const { return record_with(owner, terms); }

    /// The record with a new owner or new terms, so that a change can be stored before it is made.
    [[nodiscard]] subscription_record record_with(const identity& who, const keep_terms& given) const {
        const auto seconds = static_cast<std::uint32_t>(lifetime_ticks(given.lifetime) / ticks_per_second);
        return {.id = id,
                .settings = {.publishing_interval_ms = 1000, .lifetime_count = seconds},
                .owner = who,
                .kept = keep_state{true, {.role = keep_role::recordings, .marks_new_until = marks_new_until}}};
    }
};

/// Two identities have the same key if same_owner() holds for them.
[[nodiscard]] inline std::string user_key(const identity& who) {
    return static_cast<char>(who.token) + (who.token == token_type::anonymous ? who.application_uri : who.user_id);
}

/// Equal for the items of one user that read the same recording.
[[nodiscard]] inline std::string recording_key(const item_record& item) {
    const item_target& target = item.target;
    field_writer out;
    out(target.namespace_uri, target.node, target.attribute_id, target.index_range, target.encoding,
        item.settings.encoded_filter);
    return std::move(out.bytes);
}

/// Why another session could not prove that it is `who`, with the remedy. Null if it could.
[[nodiscard]] inline const char* missing_proof(const identity& who, bool allow_insecure) noexcept {
    if (!who.storable()) return "its user has no id that can be stored; give its identity a user_id that is no secret";
    if (may_transfer(who, who, allow_insecure)) return nullptr;
    return "it is anonymous, and no signed channel proves its ApplicationUri; give the client a user name or a signed "
           "channel, or set allow_insecure_transfer";
}

} // namespace duraq::detail
