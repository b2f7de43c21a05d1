#pragma once

#include <duraq/detail/engine/commit/block_writer.hpp>
#include <duraq/detail/engine/commit/segment_copy.hpp>
#include <duraq/detail/engine/state/store_state.hpp>
#include <duraq/detail/format/write_batch.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace duraq::detail {

/// The journal as it is in storage.
struct stored_journal {
    commit_record last;
    /// Offsets count from the first chunk that this run has read.
    std::uint64_t first_offset = 0;
    std::uint64_t end_offset = 0;
    /// What the format record says.
    std::uint32_t format = format_version;

    [[nodiscard]] journal_place end() const noexcept { return {last.end_chunk, end_offset}; }

    /// Counts keys and checksums too, or many tiny segments would seem free.
    [[nodiscard]] static std::uint64_t cost(std::uint64_t bytes, std::uint64_t chunks) noexcept {
        return bytes + (32 * chunks);
    }
};

/// One commit. It is cut from the state under the store's lock, and needs no lock to become a batch.
/// Repeating the batch is harmless, so the plan stays until storage has taken it.
class commit_plan {
public:
    /// Takes over the current segment, which must end in a sync point. If it throws, the state is as it was.
    commit_plan(store_state& from, const stored_journal& before, segment_copy copy = {})
        : after_{before}, commit_{from.log().segment().commit}, transient_bytes_{transient_bytes(from)},
          chunk_bytes_{from.limits().chunk_bytes()}, start_{before.end()}, trim_from_{before.last.first_chunk} {
        DURAQ_ASSERT(!from.is_mid_change());
        catalog& queues = from.queues();
        for (queue_record* queue : queues.scheduled()) plan_flush(*queue);
        from.forget_reclaimable();
        if (needs_segment(from)) {
            segment_ = std::move(copy).finish(from.log());
            found_damage_ = !segment_;
        }
        demand_snapshots(from);

        for (queue_record* queue : queues.scheduled()) {
            if (queue->contents.has_new_snapshot) queues.pin(*queue, start_);
            queue->state().cut_at = no_index;
            queue->reclaimed = queue->state().needed_from();
        }
        queues.clear_schedule();
        records_ = from.take_records();
        after_.last = {
            from.log().segment().next(from.log().crc()), 0, 0, from.next_queue_number(), queues.size(), false};
        if (queues.size() != 0) oldest_needed_ = queues.oldest_first().front()->pin;
    }

    /// Where snapshots of all queues are shorter than the segment, they replace it, and values that went into blocks
    /// are written only once. They also replace a segment that is damaged.
    [[nodiscard]] static bool needs_segment(store_state& from) noexcept {
        return from.log().size() < transient_bytes(from) + from.snapshot_bytes();
    }

    [[nodiscard]] bool found_damage() const noexcept { return found_damage_; }

    /// Comes before build(), under the store's lock, which it lets go of between pieces. It may be repeated.
    void collect_snapshots(store_state& from) {
        do {
            from.unlocked([this] {
                snapshots_ += piece_;
                piece_.clear();
            });
            from.snapshots().next_piece(piece_);
        } while (!piece_.empty());
    }

    [[nodiscard]] const std::vector<record_write>& records() const noexcept { return records_; }

    /// Valid after build().
    [[nodiscard]] const stored_journal& after() const noexcept { return after_; }

    /// Only the first call fills `result`: building reads records that the batch then changes.
    void build(write_batch& result, const checked_storage& storage) {
        if (is_built_) return;
        std::ranges::sort(flushes_, {}, [](const flush& one) { return one.changes.queue_number; });
        if (segment_ && transient_bytes_ > segment_->size() / 8) {
            segment_ = without_transients(*segment_);
            transient_bytes_ = 0;
        }
        const std::string_view segment = segment_ ? *segment_ : std::string_view{};
        result.clear();
        result.reserve((segment.size() + snapshots_.size() + block_bytes_) / 16 * 17 + (flushes_.size() * 64) + 256);
        block_writer blocks{storage, result, commit_};
        std::string sizes = sizes_;
        for (flush& one : flushes_) {
            blocks.write(one.changes);
            if (one.queue != nullptr) one.changes.stored_after.save(sizes, one.changes.queue_number);
        }
        std::string last_operation;
        if (!sizes.empty()) operation_writer{}.append(last_operation, opcode::stored_sizes, 0, sizes);
        if (after_.format != format_version) result.put(keys::format, format_record());
        add_segment(result, segment, last_operation);
        if (trim_from_ < after_.last.first_chunk) {
            result.erase(keys::numbered(keys::journal_chunks, trim_from_),
                         keys::numbered(keys::journal_chunks, after_.last.first_chunk));
        }
        result.put(keys::last_commit, after_.last.save());
        add_records(result);
        after_.format = format_version;
        std::string{}.swap(snapshots_);
        segment_.reset();
        is_built_ = true;
    }

    /// Call this once the storage has the batch. Frees the written blocks, and updates each queue's stored size.
    void complete(store_state& into) const noexcept {
        for (const auto& [queue, done] : flushes_) {
            if (queue == nullptr) continue;
            queue->stored = done.stored_after;
            queue->counted_as_freed = 0;
            if (done.added.empty()) continue;
            queue->newest_parcel_bytes = static_cast<std::uint32_t>(done.newest_parcel_bytes);
            into.note_packing(*queue, done.added.back()->bytes.size(), done.packed_bytes);
            queue_state& state = queue->state();
            state.sealed.drop_through(std::min(done.added.back()->end, state.cut_at));
            // A block was consumed while it was being written, so the next commit must erase it.
            if (state.needed_from() >= done.added.front()->end) into.queues().schedule(*queue);
        }
    }

private:
    struct flush {
        /// Null for an erased queue, which the catalog no longer holds.
        queue_record* queue;
        block_changes changes;
    };

    /// The journal is trimmed to a queue's latest snapshot, so the queue's size is written again with that snapshot.
    void repeat_size(const queue_record& queue) {
        if (queue.stored.bytes != 0) queue.stored.save(sizes_, queue.number);
    }

    void plan_flush(queue_record& queue) {
        queue_state& state = queue.state();
        state.drop_consumed_blocks();
        const auto blocks = state.sealed.view();
        const bool erases_consumed = state.needed_from() > queue.reclaimed;
        const std::uint64_t erase_after = state.erased ? 0 : state.cut_at;
        if (blocks.empty() && !erases_consumed && erase_after == no_index) return repeat_size(queue);
        flushes_.push_back({state.erased ? nullptr : &queue,
                            {queue.number,
                             state.needed_from(),
                             erases_consumed,
                             erase_after,
                             {blocks.begin(), blocks.end()},
                             queue.newest_parcel_bytes,
                             queue.stored,
                             state.first_in_memory()}});
        for (const shared_block& sealed : blocks) block_bytes_ += sealed->bytes.size() + 96;
        // The queue's newest parcel may be written again, joined with the new blocks.
        if (!blocks.empty() && queue.newest_parcel_bytes < chunk_bytes_) block_bytes_ += queue.newest_parcel_bytes;
    }

    /// The bytes of the segment's records and sync points, which the stored journal does not need.
    [[nodiscard]] static std::size_t transient_bytes(store_state& from) noexcept {
        std::size_t bytes = from.log().sync_point_bytes();
        for (const record_write& record : from.records()) bytes += record.body_bytes();
        return std::min(bytes, from.log().size());
    }

    /// Asks for snapshots of the queues that pin too old a segment, or of all queues if snapshots replace the segment.
    void demand_snapshots(store_state& from) {
        const std::size_t queue_bytes = from.log().size() - transient_bytes_;
        const bool replaces_segment = !segment_;
        const std::uint64_t allowed_age = from.limits().journal_bytes(from.snapshot_bytes());
        // With this many bytes of snapshots, the journal is trimmed faster than it grows.
        const std::size_t allowance = 2 * (queue_bytes + chunk_bytes_);

        std::vector<queue_record*> chosen;
        std::size_t bytes = 0;
        for (queue_record* queue : from.queues().oldest_first()) {
            if (queue->state().erased || (queue->contents.has_new_snapshot && !replaces_segment)) continue;
            if (!replaces_segment && (start_.offset - queue->pin.offset <= allowed_age || bytes >= allowance)) break;
            bytes += queue->state().tail.bytes.size() + block::header_bytes + 24;
            chosen.push_back(queue);
            repeat_size(*queue);
        }
        for (queue_record* queue : chosen) from.queues().pin(*queue, start_);
        from.snapshots().demand(std::move(chosen), replaces_segment ? operation_writer{} : from.log().writer());
    }

    /// The storage gets the records themselves, and has its own checksums in place of sync points.
    [[nodiscard]] static std::string without_transients(std::string_view segment) {
        std::string rest;
        for (operation_reader in{segment}; !in.done();) {
            const std::string_view from = segment.substr(segment.size() - in.bytes_left());
            const opcode code = in.next().code;
            if (code != opcode::put_record && code != opcode::erase_records && code != opcode::sync_point)
                rest += from.substr(0, from.size() - in.bytes_left());
        }
        return rest;
    }

    /// Leaves out a record that is replaced or erased later in this commit, as a message is once it is acknowledged.
    void add_records(write_batch& batch) const {
        std::unordered_map<std::string_view, const record_write*> last_writes;
        for (const record_write& record : records_) last_writes[record.key] = &record;
        for (const record_write& record : records_) {
            if (!record.end_key.empty()) {
                batch.erase(record.key, record.end_key);
            } else if (last_writes[record.key] == &record) {
                batch.put(record.key, record.value);
            }
        }
    }

    /// A stored segment is its length, then its operations, cut into chunks.
    void add_segment(write_batch& batch, std::string_view segment, std::string_view sizes) {
        const std::size_t operations = segment.size() + snapshots_.size() + sizes.size();
        const std::size_t stream_bytes = operations == 0 ? 0 : sizeof(std::uint32_t) + operations;
        const std::uint64_t chunks = (stream_bytes + chunk_bytes_ - 1) / chunk_bytes_;
        after_.last.end_chunk = start_.chunk + chunks;
        after_.end_offset = start_.offset + stored_journal::cost(stream_bytes, chunks);
        const journal_place first = oldest_needed_.value_or(after_.end());
        after_.last.first_chunk = first.chunk;
        after_.first_offset = first.offset;

        std::string length;
        put_little(length, static_cast<std::uint32_t>(operations));
        std::array<std::string_view, 4> parts{length, segment, snapshots_, sizes};
        for (std::uint64_t chunk = start_.chunk; chunk < after_.last.end_chunk; ++chunk) {
            batch.put(keys::numbered(keys::journal_chunks, chunk), [&](std::string& out) {
                std::size_t room = chunk_bytes_;
                for (std::string_view& part : parts) {
                    const std::string_view piece = part.substr(0, room);
                    out += piece;
                    part.remove_prefix(piece.size());
                    room -= piece.size();
                }
            });
        }
    }

    stored_journal after_;
    std::uint64_t commit_;
    /// Empty if snapshots replace the segment.
    std::optional<std::string> segment_;
    std::size_t transient_bytes_;
    std::size_t chunk_bytes_;
    journal_place start_;
    std::uint64_t trim_from_;
    /// The oldest segment that a queue still pins.
    std::optional<journal_place> oldest_needed_;
    std::size_t block_bytes_ = 0;
    std::string snapshots_;
    std::string piece_;
    std::vector<flush> flushes_;
    std::string sizes_;
    std::vector<record_write> records_;
    bool found_damage_ = false;
    bool is_built_ = false;
};

} // namespace duraq::detail
