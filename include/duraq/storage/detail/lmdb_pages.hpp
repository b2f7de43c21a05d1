#pragma once

#include <duraq/detail/bytes.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace duraq::detail::lmdb {

/// The pages of an LMDB 0.9 data file from a machine like this one. LMDB trusts its file, and so cannot read a damaged
/// one; this checks every offset, and throws errc::damaged.
class page_file {
public:
    enum class kind : std::uint8_t { unknown = 0, branch = 1, leaf = 2, overflow = 4, meta = 8 };

    struct commit {
        std::size_t free_list_root = 0;
        std::size_t record_count = 0;
        std::size_t root = 0;
        std::size_t last_page = 0;
        std::size_t number = 0;
    };

    struct node {
        std::string_view key;
        /// In a branch, the page below. In a leaf, the first page of a value that has pages to itself, or 0.
        std::uint64_t page = 0;
        /// In a leaf. Nothing if its pages are gone.
        std::optional<std::string_view> value;
    };

    explicit page_file(std::string_view bytes) : bytes_{bytes} {
        for (page_bytes_ = 32U << 10U; page_bytes_ > 4096 && !commit_in(0) && !commit_in(1);) page_bytes_ /= 2;
    }

    /// The last one may be cut short.
    [[nodiscard]] std::size_t page_count() const noexcept { return (bytes_.size() + page_bytes_ - 1) / page_bytes_; }

    [[nodiscard]] kind kind_of(std::uint64_t page) const {
        if (page >= page_count()) return kind::unknown;
        byte_reader in{from_page(page)};
        if (in.size() < header_bytes || native<std::size_t>(in) != page) return kind::unknown;
        in.take(2);
        return static_cast<kind>(native<std::uint16_t>(in) & 0xFU);
    }

    /// Pages 0 and 1 take turns at describing the last commit.
    [[nodiscard]] std::optional<commit> commit_in(std::size_t page) const {
        constexpr std::size_t word = sizeof(std::size_t);
        if (kind_of(page) != kind::meta || from_page(page).size() < 256) return std::nullopt;
        byte_reader in{from_page(page).substr(header_bytes)};
        const auto magic = native<std::uint32_t>(in);
        if (magic != 0xBEEFC0DE || native<std::uint32_t>(in) != 1) return std::nullopt;
        in.take(2 * word);
        // The database of free pages comes first, and has the page size in its first field.
        if (native<std::uint32_t>(in) != page_bytes_) return std::nullopt;
        in.take(4 + (4 * word));
        const auto next = [&] { return native<std::size_t>(in); };
        const std::size_t free_list_root = next();
        in.take(8 + (3 * word));
        return commit{free_list_root, next(), next(), next(), next()};
    }

    [[nodiscard]] std::optional<commit> last_commit() const {
        const auto first = commit_in(0);
        const auto second = commit_in(1);
        return !first || (second && second->number > first->number) ? second : first;
    }

    /// Whether every page that the file lacks is free. LMDB need not write free pages, so such a file is healthy.
    [[nodiscard]] bool lacks_only_free_pages() const {
        const auto last = last_commit();
        const std::size_t present = bytes_.size() / page_bytes_;
        if (!last || last->last_page < present) return last.has_value();
        std::size_t free_and_missing = 0;
        std::vector<std::uint64_t> tree{last->free_list_root};
        // More pages than the file has would mean a cycle.
        for (std::size_t next = 0; next < tree.size() && tree.size() <= present; ++next) {
            for (const node& one : nodes_of(tree[next])) {
                if (kind_of(tree[next]) == kind::branch) {
                    tree.push_back(one.page);
                    continue;
                }
                for (const std::size_t page : free_pages_in(one.value.value_or("")))
                    free_and_missing += page >= present ? 1 : 0;
            }
        }
        return free_and_missing == last->last_page + 1 - present;
    }

    /// A record of the database of free pages is a count, then that many page numbers, then perhaps unused bytes.
    [[nodiscard]] static std::vector<std::size_t> free_pages_in(std::string_view record) {
        byte_reader in{record};
        std::vector<std::size_t> pages;
        for (auto left = native<std::size_t>(in); left != 0; --left) pages.push_back(native<std::size_t>(in));
        return pages;
    }

    /// Of a branch or a leaf.
    [[nodiscard]] std::vector<node> nodes_of(std::uint64_t page) const {
        const kind type = kind_of(page);
        if (type != kind::branch && type != kind::leaf) malformed("a page is missing from the tree");
        const std::string_view bytes = from_page(page).substr(0, page_bytes_);
        byte_reader offsets{bytes.substr(header_bytes - 4)};
        const std::size_t offsets_end = native<std::uint16_t>(offsets);
        offsets.take(2);
        std::vector<node> nodes;
        for (std::size_t place = header_bytes; place < offsets_end; place += 2) {
            byte_reader in{bytes};
            in.take(native<std::uint16_t>(offsets));
            nodes.push_back(read_node(in, type));
        }
        if (nodes.empty()) malformed("a page is empty");
        return nodes;
    }

    /// What follows the header of a value's first page, through its last one. Only its leaf knows where it ends.
    [[nodiscard]] std::string_view overflow_from(std::uint64_t page) const {
        if (kind_of(page) != kind::overflow) return {};
        byte_reader in{from_page(page).substr(header_bytes - 4)};
        const std::size_t pages = native<std::uint32_t>(in);
        return pages == 0 || pages > page_count() ? std::string_view{}
                                                  : in.rest().substr(0, (pages * page_bytes_) - header_bytes);
    }

private:
    /// The page's number, two unused bytes, its flags, and four bytes that depend on its kind.
    static constexpr std::size_t header_bytes = sizeof(std::size_t) + 8;

    template <class Word>
    static Word native(byte_reader& in) {
        Word word{};
        std::memcpy(&word, in.take(sizeof word).data(), sizeof word);
        return word;
    }

    [[nodiscard]] std::string_view from_page(std::uint64_t page) const {
        return bytes_.substr(static_cast<std::size_t>(page) * page_bytes_);
    }

    [[nodiscard]] node read_node(byte_reader& in, kind type) const {
        const auto size = native<std::uint32_t>(in);
        const std::uint64_t flags = native<std::uint16_t>(in);
        const std::string_view key = in.take(native<std::uint16_t>(in));
        if (type == kind::branch) return {key, size | (sizeof(std::size_t) > 4 ? flags << 32U : 0), {}};
        if (flags == 0) return {key, 0, in.take(size)};
        const auto page = native<std::size_t>(in);
        const std::string_view rest = overflow_from(page);
        return {key, page, size <= rest.size() ? std::optional{rest.substr(0, size)} : std::nullopt};
    }

    std::string_view bytes_;
    std::size_t page_bytes_ = 0;
};

} // namespace duraq::detail::lmdb
