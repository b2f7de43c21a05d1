#pragma once

#include <duraq/publish/detail/recording_feeds.hpp>
#include <duraq/publish/options.hpp>
#include <duraq/subscription/recorder.hpp>

#include <cstdint>
#include <functional>
#include <utility>

namespace duraq::detail {

/// What all parts of one publish engine refer to.
template <any_subscription_store Store>
struct shared_parts {
    shared_parts(Store& source, publish_options chosen)
        : store{&source}, options{validated(std::move(chosen))}, recordings{source, options_for_recorder()},
          log{recorder_access::parts(recordings).log}, feeds{recordings, !options.on_sampling} {}

    Store* store;
    publish_options options;
    recorder<Store> recordings;
    bounded_log& log; // NOLINT(*-avoid-const-or-ref-data-members): the recorder's, and nothing here is copied
    recording_feeds<Store> feeds;
    /// False for a stack that encodes new messages straight from their stored bytes.
    bool decodes_messages = true;
    std::function<void(item_record&)> upgrade_kept_item;

    [[nodiscard]] record_store& records() const noexcept { return subscription_access::records(*store); }
    [[nodiscard]] uptime& clock() noexcept { return recorder_access::parts(recordings).clock; }

    /// Hosts and operators see a user's recordings as the items of a subscription.
    [[nodiscard]] const item_record* find_recording(queue_key ids) const noexcept {
        const item_record* found = recordings.find_recording(ids.id);
        return found != nullptr && found->subscription_id == ids.subscription ? found : nullptr;
    }

    [[nodiscard]] const kept_user* find_user(std::uint32_t subscription_id) noexcept {
        for (const auto& [key, user] : recorder_access::users(recordings)) {
            if (user.id == subscription_id) return &user;
        }
        return nullptr;
    }

private:
    [[nodiscard]] static publish_options validated(publish_options chosen) {
        validate(chosen);
        return chosen;
    }

    [[nodiscard]] recorder_options options_for_recorder() {
        const auto follow = [this](const identity& /*owner*/, const item_record& recording) {
            feeds.follow(recording);
        };
        return {.keep = options.keep,
                .on_sampling = options.on_sampling ? options.on_sampling : follow,
                .allow_insecure_transfer = options.allow_insecure_transfer,
                .max_recordings_per_user = options.max_recordings_per_user,
                .steady_clock = options.steady_clock,
                .wall_clock = options.wall_clock};
    }
};

} // namespace duraq::detail
