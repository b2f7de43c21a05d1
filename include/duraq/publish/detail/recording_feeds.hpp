#pragma once

#include <duraq/publish/detail/item_set.hpp>

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::detail {

/// For a host without on_sampling, which samples its clients' items: chooses the one item that feeds each recording.
template <any_subscription_store Store>
class recording_feeds {
public:
    recording_feeds(recorder<Store>& recordings, bool is_used) noexcept : recordings_{&recordings}, is_used_{is_used} {}

    /// Items that no longer feed anything. The host need not sample them unless a client has them.
    std::vector<queue_key> spare;

    /// Whether a sample from this item or recording goes into the recording. A finer source takes over.
    [[nodiscard]] bool accepts(const item_record& source, std::uint32_t recording_id) {
        if (!is_used_) return true;
        const feed& present = set_if_none(recording_id, source);
        if (present.source == key_of(source)) return true;
        if (source.settings.sampling_interval_ms >= present.interval_ms) return false;
        replace(recording_id, source);
        return true;
    }

    [[nodiscard]] bool has_feeds_in(std::uint32_t subscription_id) const noexcept {
        return counts_.contains(subscription_id);
    }

    /// The host samples a restored recording under the recording's own ids.
    void add_restored(const item_record& recording) {
        if (is_used_) set_if_none(recording.id, recording);
    }

    /// A restored item of a client feeds its recording if nothing else does.
    void add_restored(const identity& owner, monitored_item<Store>& item) {
        const recording<Store>* fed = is_used_ ? recorder_access::find(*recordings_, owner, item.record) : nullptr;
        if (fed == nullptr || item.record.mode == monitoring_mode::disabled) return;
        item.feeds = fed->record().id;
        set_if_none(item.feeds, item.record);
    }

    void forget(std::uint32_t subscription_id) noexcept {
        std::erase_if(sources_, [&](const auto& one) { return one.second.source.subscription == subscription_id; });
        counts_.erase(subscription_id);
    }

    /// Call this when an item was connected or modified. It becomes the feed if it samples all that the recording
    /// needs.
    void claim(monitored_item<Store>& item) {
        if (!is_used_) return;
        const item_record& recording = kept_item_access::source(*item.kept)->record();
        if (item.feeds != recording.id) release(item);
        item.feeds = recording.id;
        const item_record& own = item.kept->record();
        feed& present = set_if_none(recording.id, own);
        if (present.source == key_of(own)) {
            present.interval_ms = own.settings.sampling_interval_ms;
        } else if (own.settings.sampling_interval_ms <=
                   std::max(present.interval_ms, recording.settings.sampling_interval_ms)) {
            replace(recording.id, own);
        }
    }

    /// Calls release() for each item.
    void release_all(item_set<Store>& items) noexcept {
        if (is_used_) items.for_each([this](const auto& item) { release(item); });
    }

    /// Call this when the host stops sampling an item. The next item that offers a sample becomes the feed.
    void release(const monitored_item<Store>& item) noexcept {
        const auto found = sources_.find(item.feeds);
        if (found == sources_.end() || found->second.source != key_of(item.record)) return;
        remove(item.feeds);
        recording<Store>* fed = recorder_access::find(*recordings_, item.feeds);
        if (fed != nullptr && !fed->is_in_use()) log().logging_failure("mark a gap", [fed] { fed->mark_gap(); });
    }

    /// Serves as the recorder's on_sampling. A recording that is only paused keeps its feed.
    void follow(const item_record& changed) noexcept {
        recording<Store>* fed = recorder_access::find(*recordings_, changed.id);
        if (!sources_.contains(changed.id) || (fed != nullptr && fed->bookmarks().finest_wish())) return;
        const queue_key source = remove(changed.id);
        log().logging_failure("stop a feed", [&] { spare.push_back(source); });
    }

private:
    struct feed {
        queue_key source;
        double interval_ms;
    };

    [[nodiscard]] bounded_log& log() const noexcept { return recorder_access::parts(*recordings_).log; }
    [[nodiscard]] static queue_key key_of(const item_record& item) noexcept { return {item.subscription_id, item.id}; }

    feed& set_if_none(std::uint32_t recording_id, const item_record& source) {
        if (const auto found = sources_.find(recording_id); found != sources_.end()) return found->second;
        std::size_t& count = counts_[source.subscription_id];
        feed& added =
            sources_.emplace(recording_id, feed{key_of(source), source.settings.sampling_interval_ms}).first->second;
        ++count;
        return added;
    }

    void replace(std::uint32_t recording_id, const item_record& source) {
        spare.push_back(remove(recording_id));
        set_if_none(recording_id, source);
    }

    queue_key remove(std::uint32_t recording_id) noexcept {
        const queue_key source = sources_.extract(recording_id).mapped().source;
        const auto count = counts_.find(source.subscription);
        if (--count->second == 0) counts_.erase(count);
        return source;
    }

    recorder<Store>* recordings_;
    bool is_used_;
    /// The feed of each recording, by the recording's id.
    std::unordered_map<std::uint32_t, feed> sources_;
    /// How many feeds each subscription has.
    std::unordered_map<std::uint32_t, std::size_t> counts_;
};

} // namespace duraq::detail
