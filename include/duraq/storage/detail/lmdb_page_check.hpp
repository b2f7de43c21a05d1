#pragma once

#include <duraq/storage/detail/lmdb_pages.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail::lmdb {

/// Checks the pages of one commit before LMDB, which trusts them, gets to see them. It throws errc::damaged.
///
/// It checks only as far as keys are used, so that opening a store does not take longer with a backlog. That also works
/// while LMDB writes: LMDB changes only pages that were checked, so the others stay where that commit left them.
class page_check {
public:
    /// Checks the list of free pages. `last` must come from last_commit_in(). Later calls must get the same file, which
    /// may have been mapped anew.
    page_check(const page_file& file, const page_file::commit& last) : last_{last}, pages_present_{file.whole_pages()} {
        constexpr unsigned key_order_flags = 0x7F;
        constexpr unsigned integer_keys = 0x08;
        require(last.records.flags == 0 && (last.free_list.flags & key_order_flags) == integer_keys &&
                    last.records.depth != 0 && std::max(last.records.depth, last.free_list.depth) <= deepest &&
                    last.last_page >= 2,
                "the description of the last commit is wrong");
        taken_.resize(last.last_page + 1);
        taken_[0] = taken_[1] = true;
        if (last.free_list.depth != 0)
            check_free_list(file, last.free_list.root, last.free_list.depth, 0, last.number + 1);
        require(last.free_list.depth != 0 || last.free_list.root == ~std::size_t{0}, wrong_free_list);
        for (std::size_t page = pages_present_; page < taken_.size(); ++page) require(taken_[page], truncated);
        unchecked_.emplace("", subtree{past_all_keys(), last.records.root, last.records.depth});
    }

    [[nodiscard]] bool is_complete() const noexcept { return unchecked_.empty(); }

    /// Call this before LMDB looks up or changes the keys from `from` through `to`. Neighbouring pages are checked too,
    /// since LMDB steps into them and rebalances with them. A cursor may then move on from any key below the result.
    std::string check_around(const page_file& file, std::string_view from, std::string_view to) {
        constexpr int neighbours = 2;
        for (;;) {
            auto first = unchecked_.upper_bound(from);
            auto last = unchecked_.upper_bound(std::max(from, to));
            for (int steps = 0; steps <= neighbours && first != unchecked_.begin(); ++steps) --first;
            for (int steps = 0; steps < neighbours && last != unchecked_.end(); ++steps) ++last;
            const auto branch = std::find_if(first, last, [](const auto& one) { return one.second.height > 1; });
            if (branch != last) {
                check(file, branch);
                continue;
            }
            std::string safe_below = last == unchecked_.end() ? past_all_keys() : std::prev(last)->first;
            while (first != last) check(file, first++);
            return safe_below;
        }
    }

    /// Checks all pages, the first pages of long values, and the commit's totals. No other check may come before.
    /// `advance` gets the number of pages that each step has checked.
    template <std::invocable<std::size_t> Progress>
    void check_all(const page_file& file, const Progress& advance) {
        reads_long_values_ = true;
        while (!unchecked_.empty()) {
            const std::size_t before = pages_seen_;
            check(file, unchecked_.begin());
            advance(pages_seen_ - before);
        }
        require(records_seen_ == last_.records.record_count && pages_seen_ == last_.records.page_count,
                "the totals of the last commit are wrong");
    }

    /// Call this before LMDB frees a value that has pages to itself: LMDB frees as many pages as the first page says.
    static std::size_t check_long_value(const page_file& file, std::uint64_t page, std::size_t value_bytes,
                                        std::size_t commit_number) {
        const std::size_t needed = file.pages_for(value_bytes);
        const std::size_t claimed = file.overflow_pages(page);
        // A value has extra pages if it replaced a longer value in one transaction. No extra page may have a header.
        bool sound =
            claimed >= needed && claimed <= file.whole_pages() - page && !file.is_later_than(page, commit_number);
        for (std::size_t extra = needed; sound && extra < claimed; ++extra)
            sound = file.kind_of(page + extra) == page_file::kind::unknown;
        require(sound, "a long value's first page is wrong");
        return claimed;
    }

private:
    using node = page_file::node;

    static constexpr unsigned deepest = 16;
    static constexpr std::size_t longest_key = 511;
    static constexpr const char* truncated = "it is truncated";
    static constexpr const char* wrong_free_list = "the list of free pages is wrong";

    /// A subtree should hold the keys from its key in `unchecked_` up to `to`. A leaf has the height 1.
    struct subtree {
        std::string to;
        std::uint64_t page;
        unsigned height;
    };
    using subtrees = std::map<std::string, subtree, std::less<>>;

    static std::string past_all_keys() { return std::string(longest_key + 1, '\xff'); } // NOLINT(*-braced-init-list)

    static void require(bool holds, const char* fault) {
        if (!holds) malformed(fault);
    }

    /// Throws if a page is outside the file, or is already known to be free or in the tree.
    void require_unowned(std::uint64_t page, std::size_t count) const {
        require(page < taken_.size() && count <= taken_.size() - page, "a page lies beyond the last");
        require(page + count <= pages_present_, truncated);
        const auto first = taken_.begin() + static_cast<std::ptrdiff_t>(page);
        const auto end = first + static_cast<std::ptrdiff_t>(count);
        require(std::find(first, end, true) == end, "a page has two owners");
    }

    void take(std::uint64_t page, std::size_t count) noexcept {
        std::fill_n(taken_.begin() + static_cast<std::ptrdiff_t>(page), count, true);
    }

    [[nodiscard]] std::vector<node> nodes_at(const page_file& file, std::uint64_t page, unsigned height) const {
        require_unowned(page, 1);
        require(file.kind_of(page) == (height > 1 ? page_file::kind::branch : page_file::kind::leaf),
                "a page is of the wrong kind");
        require(!file.is_later_than(page, last_.number), "a page is later than the last commit");
        std::vector<node> nodes = file.nodes_of(page);
        require(file.is_packed(page, nodes), "a page's records are out of place");
        return nodes;
    }

    /// Checks the top page of a subtree. After a failure to allocate, the call can be repeated.
    void check(const page_file& file, subtrees::iterator which) {
        const auto& [from, tree] = *which;
        const std::vector<node> nodes = nodes_at(file, tree.page, tree.height);
        const bool is_branch = tree.height > 1;
        require(!is_branch || nodes.size() > 1, "a branch has only one page below it");
        // A branch's first key is not stored.
        const auto key_at = [&](std::size_t index) -> std::string_view {
            if (index == nodes.size()) return which->second.to;
            return index == 0 && is_branch ? std::string_view{which->first} : nodes[index].key;
        };
        subtrees below;
        for (std::size_t index = 0; index < nodes.size(); ++index) {
            require(key_at(index) >= from && key_at(index) < key_at(index + 1) &&
                        nodes[index].key.size() <= longest_key,
                    "keys are out of order");
            if (is_branch)
                below.emplace(key_at(index),
                              subtree{std::string{key_at(index + 1)}, nodes[index].page, tree.height - 1});
        }

        take(tree.page, 1);
        ++pages_seen_;
        if (!is_branch) take_values(file, nodes);
        unchecked_.erase(which);
        unchecked_.merge(below);
    }

    void take_values(const page_file& file, const std::vector<node>& records) {
        records_seen_ += records.size();
        for (const node& record : records) {
            if (record.page == 0) continue;
            const std::size_t count = file.pages_for(record.value_bytes);
            require_unowned(record.page, count);
            take(record.page, count);
            pages_seen_ +=
                reads_long_values_ ? check_long_value(file, record.page, record.value_bytes, last_.number) : count;
        }
    }

    /// The free list's keys are the numbers of the commits that freed the pages, here from `from` up to `to`.
    // NOLINTNEXTLINE(misc-no-recursion): no deeper than `deepest`
    void check_free_list(const page_file& file, std::uint64_t page, unsigned height, std::size_t from, std::size_t to) {
        const std::vector<node> nodes = nodes_at(file, page, height);
        take(page, 1);
        const auto key_at = [&](std::size_t index) {
            if (index == nodes.size() || (index == 0 && height > 1)) return index == 0 ? from : to;
            byte_reader in{nodes[index].key};
            require(in.size() == sizeof(std::size_t), wrong_free_list);
            return page_file::native<std::size_t>(in);
        };
        for (std::size_t index = 0; index < nodes.size(); ++index) {
            require(key_at(index) >= from && key_at(index) < key_at(index + 1), wrong_free_list);
            height > 1 ? check_free_list(file, nodes[index].page, height - 1, key_at(index), key_at(index + 1))
                       : take_free_pages(file, nodes[index]);
        }
    }

    void take_free_pages(const page_file& file, const node& record) {
        if (record.page != 0) {
            require_unowned(record.page, file.pages_for(record.value_bytes));
            check_long_value(file, record.page, record.value_bytes, last_.number);
            take(record.page, file.pages_for(record.value_bytes));
        }
        // LMDB lists the pages from the highest down.
        std::size_t previous = taken_.size();
        for (const std::size_t page : page_file::free_pages_in(file.value_of(record).value_or(""))) {
            require(page < std::exchange(previous, page) && !taken_[page], wrong_free_list);
            take(page, 1);
        }
    }

    page_file::commit last_;
    std::size_t pages_present_;
    /// For each page of that commit: whether it is known to be free or in use.
    std::vector<bool> taken_;
    /// The subtrees that are still to be checked, by their least keys.
    subtrees unchecked_;
    bool reads_long_values_ = false;
    std::size_t pages_seen_ = 0;
    std::size_t records_seen_ = 0;
};

} // namespace duraq::detail::lmdb
