#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/detail/engine/commit/commit_plan.hpp>
#include <duraq/detail/engine/recovery/replay.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

struct recovered_store {
    stored_journal stored;
    /// A commit that was under way when the process died.
    std::optional<commit_plan> unfinished;
    /// Changes accepted after the recovered ones may be missing.
    bool possible_loss = false;
    /// Even synced changes, and whole queues, may be missing.
    bool lost_side_file = false;
};

/// Opens a store: checks its format, replays the stored journal, then what the side files add to it.
/// An existing store is not written to until all of that has succeeded. The caller then marks the journal as current.
class recovery {
public:
    recovery(checked_storage& storage, store_state& into) noexcept : storage_{&storage}, state_{&into}, replay_{into} {}

    [[nodiscard]] recovered_store run() {
        journal& log = state_->log();
        log.attach(storage_->directory());
        if (!has_format()) create();
        try {
            load_committed();
            load_side_files();
        } catch (const error& failure) {
            if (!is_malformed(failure)) throw;
            storage_->fail_damaged(fmt::format("its journal or a queue's description has {}", failure.what()));
        }
        // A storage that was filled from its remote copy never has side files.
        const bool lost_side_file =
            possible_loss_ && log.on_disk() && !log.files().found_both() && storage_->confirmations() == nullptr;
        if (possible_loss_) log.mark_stale();
        // After a failed write, the kernel may cache pages that the disk lacks and never retry. So write them anew.
        for (const auto& [commit, bytes] : taken_) {
            if (possible_loss_ && !bytes.empty()) log.rewrite(commit, bytes);
        }
        for (queue_record* queue : state_->queues().oldest_first()) {
            const block& tail = queue->state().tail;
            if (tail.empty() || tail.bytes.size() <= state_->limits().block_bytes(state_->queues().size())) continue;
            // Only large entries, or ones that pack well, make a tail this long.
            state_->limits().is_large_entry(tail.bytes.size() / static_cast<std::size_t>(tail.end - tail.first))
                ? state_->widen(*queue)
                : state_->note_packing(*queue, 2, 1);
        }
        log.resume(segment_, found_, writer_);
        if (possible_loss_) {
            log.reserve(0);
            log.put(opcode::mark_loss, log.writer().previous_queue());
            state_->mark_loss();
            state_->end_change();
        }
        return {stored_, std::move(unfinished_), possible_loss_, lost_side_file};
    }

private:
    /// What the files hold of a segment.
    struct remains {
        std::string bytes;
        std::uint32_t crc = 0;
        /// The length that the writer published last agrees with the bytes.
        bool confirmed = false;
    };

    [[nodiscard]] bool has_format() {
        const auto record = storage_->get_unchecked(keys::format);
        if (!record) return false;
        if (!record->starts_with(format_magic) || record->size() < format_magic.size() + sizeof format_version) {
            // If the record of the last commit exists, this is a damaged duraq store and not foreign data.
            if (!storage_->get_unchecked(keys::last_commit)) fail_foreign();
            storage_->fail_damaged("the format record is unreadable");
        }
        const auto version =
            load_little<std::uint32_t>(storage_->verified(keys::format, *record).data() + format_magic.size());
        stored_.format = version;
        if (!is_known_format(version)) {
            fail(errc::unsupported_format,
                 "store '{}' has format {}, and this release of duraq reads up to format {}; use a newer release",
                 storage_->name(), version, format_version);
        }
        return true;
    }

    [[noreturn]] void fail_foreign() const {
        fail(errc::not_a_store, "'{}' holds data that is not a duraq store; choose another place", storage_->name());
    }

    void create() const {
        if (!state_->log().files().found_none())
            storage_->fail_damaged("it has been used, but the format record is missing");
        storage_->scan_unchecked(keys::first, keys::past_all,
                                 [this](std::string_view, std::string_view) -> bool { fail_foreign(); });
        write_batch batch;
        batch.put(keys::format, format_record());
        // A random seed, so that another store's side files never fit.
        batch.put(keys::last_commit,
                  commit_record{.next_segment = {1, static_cast<std::uint32_t>(os::random_word())}}.save());
        storage_->apply(batch);
    }

    void load_committed() {
        const auto last = storage_->get(keys::last_commit);
        if (!last) storage_->fail_damaged("the record of the last commit is missing");
        stored_.last = commit_record::load(*last);
        state_->reserve_queue_numbers(stored_.last.next_queue_number);

        storage_->scan(keys::numbered(keys::queues, 0), keys::numbered(keys::queues, no_index),
                       [this](std::string_view key, std::string_view value) {
                           replay_.describe_queue(key, value);
                           return true;
                       });
        if (state_->queues().size() != stored_.last.queue_count)
            storage_->fail_damaged("a queue's description is missing");
        load_journal();
        for (queue_record* queue : state_->queues().oldest_first()) {
            if (queue->state().erased)
                storage_->fail_damaged(fmt::format("the journal lacks {}", to_string(queue->about.key)));
            // The journals of formats 1 and 2 have no sizes.
            if (const std::uint64_t needed = queue->state().needed_from();
                queue->stored.bytes == 0 && needed < queue->state().tail.first)
                queue->stored = {block_counter{*storage_, queue->number}.bytes_after(needed), needed};
        }
        if (state_->queues().size() != 0) stored_.first_offset = state_->queues().oldest_first().front()->pin.offset;
    }

    void load_journal() {
        journal_place start{stored_.last.first_chunk, 0};
        std::uint64_t next_chunk = start.chunk;
        std::string segment;
        storage_->scan(keys::numbered(keys::journal_chunks, start.chunk),
                       keys::numbered(keys::journal_chunks, stored_.last.end_chunk),
                       [&](std::string_view key, std::string_view chunk) {
                           if (keys::number_in(key) != next_chunk) return false;
                           ++next_chunk;
                           byte_reader in{segment.append(chunk)};
                           const auto length = in.little<std::uint32_t>();
                           if (in.size() < length) return true;
                           replay_.committed(in.take(length), start);
                           in.expect_end();
                           start = {next_chunk,
                                    start.offset + stored_journal::cost(segment.size(), next_chunk - start.chunk)};
                           segment.clear();
                           return true;
                       });
        if (start.chunk != stored_.last.end_chunk)
            storage_->fail_damaged(fmt::format("journal chunk {} is missing", next_chunk));
        stored_.end_offset = start.offset;
        replay_.end_streaks();
    }

    void load_side_files() {
        journal& log = state_->log();
        const side_files& files = log.files();
        segment_ = stored_.last.next_segment;
        found_ = {0, segment_.seed};
        bool confirmed = take(find(segment_));
        const segment_id following = segment_.next(found_.crc);
        if (auto more = find(following)) {
            log.stand_at(segment_, found_, writer_);
            segment_copy copy{taken_.empty() ? std::string{} : taken_.back().second};
            unfinished_.emplace(*state_, stored_, std::move(copy)).collect_snapshots(*state_);
            segment_ = following;
            confirmed = take(std::move(more));
        }
        // A close leaves no change in the side files, and flags the storage first. Format 1 may lack that flag.
        const bool fits_a_close = found_.size == 0 && !unfinished_ && (stored_.last.closed || stored_.format == 1);
        const bool of_one_run = !files.were_closed() || fits_a_close;
        const bool whole = confirmed && of_one_run && files.are_current() && files.newest_commit() == segment_.commit;
        possible_loss_ = files.found_none() ? !stored_.last.closed || !taken_.empty() : !whole;
    }

    [[nodiscard]] std::optional<remains> find(segment_id wanted) const {
        const journal& log = state_->log();
        if (!log.on_disk()) return std::nullopt;
        const side_file& file = log.files().of(wanted.commit);
        const auto published =
            file.get(side_file::field::commit) == wanted.commit ? file.published(wanted.seed) : std::nullopt;
        auto best = published && log.files().are_current() ? published : file.up_to_last_sync_point(wanted.seed);
        if (published && (!best || published->size > best->size)) best = published;
        const side_file copy{storage_->directory() + synced_copy_names.at(wanted.commit % 2)};
        if (const auto synced = copy.up_to_last_sync_point(wanted.seed); synced && (!best || synced->size > best->size))
            return copied(copy, *synced, wanted.seed, false);
        if (!best) return std::nullopt;
        return copied(file, *best, wanted.seed, published.has_value());
    }

    /// Checks the bytes after copying them, so a file that changes meanwhile cannot give replay unchecked bytes.
    [[nodiscard]] remains copied(const side_file& file, segment_prefix part, std::uint32_t seed, bool confirmed) const {
        remains result{{file.data(), part.size}, part.crc, confirmed};
        if (crc32c(seed, result.bytes) != part.crc)
            fail(errc::in_use, "a side file of store '{}' changed while it was read; try again", storage_->name());
        return result;
    }

    bool take(std::optional<remains> found) {
        if (!found) return false;
        writer_ = replay_.uncommitted(found->bytes);
        found_ = {found->bytes.size(), found->crc};
        taken_.emplace_back(segment_.commit, std::move(found->bytes));
        state_->count_replayed_segment();
        return found->confirmed;
    }

    checked_storage* storage_;
    store_state* state_;
    replay replay_;
    stored_journal stored_;
    std::optional<commit_plan> unfinished_;
    bool possible_loss_ = false;
    segment_id segment_;
    segment_prefix found_;
    operation_writer writer_;
    /// The segments that were replayed, by their commits.
    std::vector<std::pair<std::uint64_t, std::string>> taken_;
};

} // namespace duraq::detail
