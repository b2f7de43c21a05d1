#pragma once

#include <duraq/maintenance/detail/examination.hpp>
#include <duraq/maintenance/detail/stored_bookmarks.hpp>
#include <duraq/subscription/detail/record_change.hpp>
#include <duraq/subscription/detail/running_note.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The old index of each queue's first value, and its old end. Only for queues that were copied without a loss.
using exact_copies = std::map<queue_key, std::pair<std::uint64_t, std::uint64_t>>;

/// Brings a salvaged store's bookmarks and receipts in line with its queues. In doubt, a client gets values again.
class recording_salvage {
public:
    /// No queue of `copy` may be open.
    recording_salvage(std::shared_ptr<engine> copy, finding_sink found)
        : copy_{std::move(copy)}, found_{std::move(found)} {}

    void run(const exact_copies& exact) {
        const stored_subscriptions stored{*copy_};
        running_time_ = read_running_note(copy_->storage()).running_time;
        for (const queue_image& queue : transaction{*copy_}.queues({1, 0}))
            item_queues_.try_emplace(queue.about.kind, queue.about);
        for (const auto& [id, one] : stored.by_id) {
            if (!has_role(one.record, keep_role::recordings)) continue;
            bool has_all = std::ranges::count(stored.leftovers, id, &queue_key::subscription) == 0;
            for (const item_record& recording : one.items) {
                if (const auto found = exact.find({id, recording.id}); found != exact.end())
                    old_indexes_.emplace(recording.id, found->second);
                if (!mend(recording)) has_all = false;
            }
            if (!has_all) note_lost_recordings(one.record);
        }
        for (const auto& [id, one] : stored.by_id) {
            if (!has_role(one.record, keep_role::durable_client)) continue;
            for (const retained_message& message : one.record.unacknowledged)
                renumber_receipts(id, message.sequence_number);
        }
    }

private:
    /// Says whether the recording stays.
    bool mend(const item_record& recording) {
        const queue_key key{recording.subscription_id, recording.id};
        const bool has_queue = !transaction{*copy_}.queues(key, key).empty();
        if (!has_queue && !replace_queue(recording)) return false;
        const queue_image queue = transaction{*copy_}.queues(key, key).at(0);
        bookmark_list list = read_bookmarks(copy_->storage(), key).value_or(bookmark_list{});
        // The copy's values are numbered anew.
        for (evicted_bookmark& one : list.evicted) one.resumes_at = 0;
        if (!match(list, queue)) rebuild(list, queue, recording);
        record_change change{key.subscription};
        change.put(keys::attachment(key.subscription, key.id), encode_record(list));
        write(change);
        return true;
    }

    void rebuild(bookmark_list& list, const queue_image& queue, const item_record& recording) const {
        const queue_key key = queue.about.key;
        found_(fmt::format("recording {}/{} has lost track of its clients: they may get values again", key.subscription,
                           key.id));
        const queue_handle handle{copy_, queue.about, nullptr};
        add_bookmarks(list, queue, recording);
        for (const bookmark& one : list.all) {
            if (one.has_reader()) handle.open_reader(one.reader_name(), read_position{0, front_gap::present});
        }
        // Erase readers last, since erasing a reader frees the values that only it needed.
        for (const reader_status& reader : queue.readers) {
            if (!has_bookmark(list, reader)) handle.erase_reader(reader.info.name);
        }
    }

    void note_lost_recordings(subscription_record user) const {
        // As long as an expired bookmark is remembered.
        constexpr ticks year = ticks_per_second * 86'400 * 365;
        if (user.kept) user.kept->notes.marks_new_until = running_time_ + year;
        record_change change{user.id};
        change.put(user);
        write(change);
    }

    /// Adds bookmarks for readers newer than the list. These have no hints, so an unknown client starts from the
    /// oldest.
    void add_bookmarks(bookmark_list& list, const queue_image& queue, const item_record& recording) const {
        const std::uint32_t last_listed = list.last_number;
        for (const reader_status& reader : queue.readers) {
            const std::string& name = reader.info.name;
            std::uint32_t number = 0;
            std::from_chars(name.data(), name.data() + name.size(), number);
            if (number <= last_listed) continue;
            list.last_number = std::max(list.last_number, number);
            list.all.push_back({.number = number,
                                .wish = sampling_wish::of(recording.settings),
                                .state = bookmark_state::absent,
                                .left_at = running_time_});
        }
    }

    /// A recording without a queue would stop the restore of all its user's recordings. So it gets an empty queue if
    /// another item's queue shows the type of the values, and otherwise it is erased. Says whether the recording stays.
    bool replace_queue(const item_record& recording) {
        const auto like = item_queues_.find(recording.kind());
        const bool stays = like != item_queues_.end();
        found_(fmt::format("recording {}/{} has lost its queue, and {}", recording.subscription_id, recording.id,
                           stays ? "goes on after a gap" : "is left out"));
        if (!stays) {
            record_change change{recording.subscription_id};
            change.erase_item(recording.id);
            change.erase_attachment(recording.id);
            write(change);
            return false;
        }
        descriptor about = like->second;
        about.key = {recording.subscription_id, recording.id};
        const queue_options options{.capacity = std::max(recording.settings.queue_size, 2U)};
        const queue_handle queue{copy_, about, &options};
        queue.mark_gap();
        const bookmark_list list = read_bookmarks(copy_->storage(), about.key).value_or(bookmark_list{});
        for (const bookmark& one : list.all) {
            if (one.has_reader()) queue.open_reader(one.reader_name());
        }
        return true;
    }

    /// The copy's values are numbered anew, so an old receipt would acknowledge values that were never sent.
    void renumber_receipts(std::uint32_t subscription, std::uint32_t message) {
        const std::string key = keys::attachment(subscription, message);
        const auto stored = copy_->storage().get(key);
        if (!stored) return;
        std::vector<std::uint64_t> old;
        tolerate(errc::damaged, [&] { old = decode_record<std::vector<std::uint64_t>>(*stored); });
        // Each receipt is an item, a recording, a first place and a count of places. A value has two places.
        std::vector<std::uint64_t> fields;
        for (std::size_t at = 0; at + 4 <= old.size(); at += 4) {
            const auto indexes = old_indexes_.find(static_cast<std::uint32_t>(old[at + 1]));
            if (indexes == old_indexes_.end()) continue;
            const auto [head, end] = indexes->second;
            const std::uint64_t from = std::max(old[at + 2], 2 * head);
            // The copy may have a gap after its last value that no message has reported, so no receipt may cover it.
            const std::uint64_t to = std::min(old[at + 2] + old[at + 3], 2 * end);
            if (from < to) fields.insert(fields.end(), {old[at], old[at + 1], from - (2 * head), to - from});
        }
        record_change change{subscription};
        change.put(key, encode_record(fields));
        write(change);
    }

    void write(const record_change& change) const {
        copy_->atomically([&] { change.write_records(transaction{*copy_}); });
    }

    std::shared_ptr<engine> copy_;
    finding_sink found_;
    ticks running_time_ = 0;
    /// All of a store's items of one kind have the same type.
    std::map<queue_kind, descriptor> item_queues_;
    /// As in exact_copies, by the id of the recording.
    std::map<std::uint32_t, std::pair<std::uint64_t, std::uint64_t>> old_indexes_;
};

} // namespace duraq::detail
