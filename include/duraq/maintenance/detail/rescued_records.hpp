#pragma once

#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/format/keys.hpp>
#include <duraq/detail/format/write_batch.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/lmdb_pages.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The checksum that crc32c() continues over `bytes` to give `crc`.
[[nodiscard]] inline std::uint32_t crc32c_before(std::uint32_t crc, std::string_view bytes) noexcept {
    constexpr std::uint32_t polynomial = crc32c_shift(1);
    crc = ~crc;
    for (; !bytes.empty(); bytes.remove_suffix(1)) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 31U) != 0 ? ((crc ^ polynomial) << 1U) | 1U : crc << 1U;
        crc ^= static_cast<unsigned char>(bytes.back());
    }
    return ~crc;
}

/// The records of a truncated or damaged LMDB data file, as a storage that can only be read. They are those that the
/// last commit still reaches and, for the keys below pages that are gone, those on any other page. The latter may be
/// from earlier commits. Values are views into the file's bytes.
class rescued_records {
public:
    static constexpr bool durable = false;

    rescued_records(std::string directory, std::string_view data_file)
        : directory_{std::move(directory)}, file_{data_file}, reached_(file_.page_count()) {
        const auto last = file_.last_commit();
        if (last) descend(last->records.root, {}, keys::past_all, 0);
        // If one of the two meta pages is gone, the other may describe the commit before the last.
        if (!last || !file_.commit_in(0) || !file_.commit_in(1) ||
            (lost_.empty() && reached_records_ != last->records.record_count)) {
            lost_.assign(1, {{}, keys::past_all});
            records_.erase(std::string{keys::last_commit});
        }
        if (lost_.empty()) return;
        search_other_leaves();
        search_blocks_without_keys();
    }

    /// Whether the last commit's list of the keys that start with this byte is incomplete.
    [[nodiscard]] bool lost_track_of(char family) const {
        return overlaps_loss(std::string{family}, std::string{static_cast<char>(family + 1)});
    }

    [[nodiscard]] std::string name() const { return directory_; }
    [[nodiscard]] std::string directory() const { return directory_; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        const auto found = records_.find(key);
        return found == records_.end() ? std::nullopt : std::optional{std::string{found->second}};
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        auto next = records_.lower_bound(from);
        while (next != records_.end() && next->first < to && each(next->first, next->second)) ++next;
    }

    void apply(std::span<const storage_write> /*writes*/) const {
        fail(errc::not_supported, "store '{}' is open only for reading", directory_);
    }

private:
    using node = lmdb::page_file::node;
    using kind = lmdb::page_file::kind;

    [[nodiscard]] static bool is_ours(const node& record) noexcept {
        return record.key >= keys::first && record.key < keys::past_all;
    }

    [[nodiscard]] bool is_intact(const node& record) const {
        return detail::is_intact(record.key, file_.value_of(record).value_or(""));
    }

    [[nodiscard]] bool overlaps_loss(std::string_view from, std::string_view to) const {
        return std::ranges::any_of(lost_, [&](const auto& range) { return range.first < to && from < range.second; });
    }

    /// The page should hold the keys from `from` up to `to`.
    void descend(std::uint64_t page, std::string_view from, std::string_view to, int depth) {
        constexpr int deepest = 32;
        std::vector<node> nodes;
        if (depth < deepest && page < reached_.size() && !reached_[page])
            tolerate(errc::damaged, [&] { nodes = file_.nodes_of(page); });
        if (nodes.empty()) return void(lost_.emplace_back(from, to));
        if (file_.kind_of(page) == kind::leaf) return take_leaf(page, nodes, from, to);
        reached_[page] = true;
        // A branch's first key is not stored.
        for (std::size_t index = 0; index < nodes.size(); ++index) {
            descend(nodes[index].page, index == 0 ? from : nodes[index].key,
                    index + 1 == nodes.size() ? to : nodes[index + 1].key, depth + 1);
        }
    }

    void take_leaf(std::uint64_t page, const std::vector<node>& nodes, std::string_view from, std::string_view to) {
        bool sound = true;
        for (const node& record : nodes) {
            if (!is_ours(record)) continue;
            const bool belongs = record.key >= from && record.key < to;
            const bool intact = is_intact(record);
            const auto value = file_.value_of(record);
            sound = sound && belongs && (intact || !value);
            // Take the format record even if its checksum fails: it shows whether the store is encrypted.
            if (!belongs || !value || (!intact && record.key != keys::format)) continue;
            records_.emplace(record.key, *value);
            if (record.page != 0) reached_[record.page] = true;
        }
        reached_[page] = true;
        reached_records_ += nodes.size();
        if (!sound) lost_.emplace_back(from, to);
    }

    /// Searches from the file's end, where the later copies of a record tend to be.
    void search_other_leaves() {
        for (std::size_t page = reached_.size(); page-- > 0;) {
            std::vector<node> nodes;
            if (file_.kind_of(page) == kind::leaf) tolerate(errc::damaged, [&] { nodes = file_.nodes_of(page); });
            for (const node& record : nodes) {
                // Skip keys::last_commit: an earlier commit's record would make the store look whole.
                if (!is_ours(record) || record.key == keys::last_commit || records_.contains(record.key) ||
                    !overlaps_loss(record.key, keys::after(record.key)) || !is_intact(record))
                    continue;
                records_.emplace(record.key, file_.value_of(record).value_or(""));
                if (record.page != 0) reached_[record.page] = true;
            }
        }
    }

    /// LMDB moves a leaf towards the end of the file each time it changes, so a truncated file can have blocks without
    /// their keys. A block holds its end index, and its checksum covers its key, so the checksum reveals its queue.
    void search_blocks_without_keys() {
        std::map<std::uint32_t, std::uint64_t> queue_by_checksum;
        scan(keys::numbered(keys::queues, 0), keys::numbered(keys::queues, no_index), [&](std::string_view key, auto) {
            const std::uint64_t queue = keys::number_in(key);
            queue_by_checksum[crc32c(0, keys::numbered(keys::blocks, queue))] = queue;
            return true;
        });
        for (std::size_t page = 0; page < reached_.size() && !queue_by_checksum.empty(); ++page) {
            const std::string_view bytes = reached_[page] ? "" : file_.overflow_from(page).substr(0, max_atomic_bytes);
            if (bytes.empty()) continue;
            tolerate(errc::damaged, [&] {
                const parcel_piece found = piece_at_start_of(bytes);
                byte_reader in{bytes};
                const std::string_view value =
                    in.take(static_cast<std::size_t>(found.bytes.data() - bytes.data()) + found.bytes.size());
                const std::string after_queue = found.key(0).substr(keys::numbered(keys::blocks, 0).size());
                const auto queue = queue_by_checksum.find(
                    crc32c_before(crc32c_before(in.little<std::uint32_t>(), value), after_queue));
                if (queue == queue_by_checksum.end()) return;
                const std::string key = found.key(queue->second);
                if (overlaps_loss(key, keys::after(key)))
                    records_.emplace(key, bytes.substr(0, value.size() + checksum_bytes));
            });
        }
    }

    /// A block of format 1 counts as a parcel's only piece. Its length shows only when it is decoded.
    [[nodiscard]] static parcel_piece piece_at_start_of(std::string_view bytes) {
        if (const auto piece = parcel_piece::load(bytes)) return *piece;
        byte_reader in{bytes};
        const block found = block::load(in);
        cursor place;
        place.seek(found, found.end);
        return {.end = found.end, .bytes = bytes.substr(block::header_bytes, place.offset)};
    }

    std::string directory_;
    lmdb::page_file file_;
    std::vector<bool> reached_;
    std::size_t reached_records_ = 0;
    std::vector<std::pair<std::string_view, std::string_view>> lost_;
    std::map<std::string, std::string_view, std::less<>> records_;
};

} // namespace duraq::detail
