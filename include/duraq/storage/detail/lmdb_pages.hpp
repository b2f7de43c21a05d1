#pragma once

#include <duraq/core/detail/bytes.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <lmdb.h>

namespace duraq::detail::lmdb {

static_assert(MDB_VERSION_MAJOR <= 1, "duraq needs LMDB 0.9 or 1.0, since it must know LMDB's pages to find damage");

/// What the layout of a data file depends on. A program opens only files of its own build.
struct build {
    /// LMDB 1.0, and not 0.9.
    bool is_1_0 = MDB_VERSION_MAJOR == 1;
    std::size_t word_bytes = sizeof(std::size_t);

    /// The page's number, in 1.0 the commit that wrote it, two unused bytes, its flags, and four bytes that depend on
    /// its kind.
    [[nodiscard]] constexpr std::size_t header_bytes() const noexcept { return ((is_1_0 ? 2 : 1) * word_bytes) + 8; }
    [[nodiscard]] constexpr std::uint32_t data_version() const noexcept { return is_1_0 ? 3 : 1; }

    friend bool operator==(const build&, const build&) = default;
};

inline constexpr build this_build{};

/// The pages of a data file of this build. LMDB trusts its file, and so cannot read a damaged one; this checks every
/// offset, and throws errc::damaged.
class page_file {
public:
    enum class kind : std::uint8_t { unknown = 0, branch = 1, leaf = 2, overflow = 4, meta = 8 };

    static constexpr std::size_t header_bytes = this_build.header_bytes();
    /// In pages 0 and 1: after the magic number, the version, and the address and size of the map.
    static constexpr std::size_t page_size_offset = header_bytes + 8 + (2 * sizeof(std::size_t));

    struct tree {
        std::uint16_t flags = 0;
        std::uint16_t depth = 0;
        std::size_t page_count = 0;
        std::size_t record_count = 0;
        std::size_t root = 0;
    };

    struct commit {
        tree free_list;
        tree records;
        std::size_t last_page = 0;
        std::size_t number = 0;
    };

    struct node {
        std::string_view key;
        /// In a branch, the page below. In a leaf, the first page of a value that has pages to itself, or 0.
        std::uint64_t page = 0;
        /// In a leaf: the value's length, and the value unless it has pages to itself.
        std::size_t value_bytes = 0;
        std::string_view short_value{};
        /// Where the node lies in its page.
        std::size_t start = 0;
        std::size_t end = 0;
    };

    page_file(std::string_view bytes, std::size_t page_bytes) noexcept : bytes_{bytes}, page_bytes_{page_bytes} {}

    explicit page_file(std::string_view bytes) : bytes_{bytes} {
        for (page_bytes_ = largest_page; page_bytes_ > 4096 && !commit_in(0) && !commit_in(1);) page_bytes_ /= 2;
    }

    [[nodiscard]] std::size_t page_bytes() const noexcept { return page_bytes_; }
    [[nodiscard]] std::size_t whole_pages() const noexcept { return bytes_.size() / page_bytes_; }
    /// The last page may be cut short.
    [[nodiscard]] std::size_t page_count() const noexcept { return (bytes_.size() + page_bytes_ - 1) / page_bytes_; }

    [[nodiscard]] kind kind_of(std::uint64_t page) const {
        if (page >= page_count()) return kind::unknown;
        byte_reader in{from_page(page)};
        if (in.size() < header_bytes || native<std::size_t>(in) != page) return kind::unknown;
        in.take(header_bytes - sizeof(std::size_t) - 6);
        return static_cast<kind>(std::min<unsigned>(native<std::uint16_t>(in), 0xFF));
    }

    /// The page's kind must be known. LMDB 1.0 mistakes a page of a later commit for its own copy, and writes to it.
    [[nodiscard]] bool is_later_than(std::uint64_t page, std::size_t commit_number) const {
        byte_reader in{from_page(page).substr(sizeof(std::size_t))};
        return this_build.is_1_0 && native<std::size_t>(in) > commit_number;
    }

    /// Finds the start of a mapped file, from a pointer to the first key of an intact leaf.
    [[nodiscard]] static const char* start_of_file(const char* key, std::size_t page_bytes) {
        constexpr std::size_t smallest_page = 4096;
        const char* const first_node = key - 8;
        // The map is aligned to the system's pages, which may be smaller than the file's.
        for (const char* page = first_node - (reinterpret_cast<std::uintptr_t>(first_node) % smallest_page);;
             page -= smallest_page) {
            byte_reader in{{page, smallest_page}};
            const auto number = native<std::size_t>(in);
            in.take(header_bytes - sizeof number);
            if (page + next_offset(in) == first_node) return page - (number * page_bytes);
        }
    }

    /// Pages 0 and 1 take turns at describing the last commit.
    [[nodiscard]] std::optional<commit> commit_in(std::size_t page) const {
        constexpr std::size_t word = sizeof(std::size_t);
        if (kind_of(page) != kind::meta || from_page(page).size() < 256) return std::nullopt;
        byte_reader in{from_page(page).substr(header_bytes)};
        if (native<std::uint32_t>(in) != magic) return std::nullopt;
        if (native<std::uint32_t>(in) != this_build.data_version()) return std::nullopt;
        in.take(2 * word);
        // The database of free pages comes first, and has the page size in its first field.
        if (native<std::uint32_t>(in) != page_bytes_) return std::nullopt;
        const auto next = [&] { return native<std::size_t>(in); };
        const auto next_tree = [&] {
            tree found{native<std::uint16_t>(in), native<std::uint16_t>(in)};
            for (int kinds = 0; kinds < 3; ++kinds) found.page_count += next();
            found.record_count = next();
            found.root = next();
            return found;
        };
        const tree free_list = next_tree();
        in.take(4);
        return commit{free_list, next_tree(), next(), next()};
    }

    /// The build that wrote the file, if its first page shows that.
    [[nodiscard]] std::optional<build> written_by() const {
        for (const build one : {build{false, 4}, build{false, 8}, build{true, 4}, build{true, 8}}) {
            if (bytes_.size() < one.header_bytes() + 8) continue;
            byte_reader in{bytes_.substr(one.header_bytes())};
            if (native<std::uint32_t>(in) == magic && native<std::uint32_t>(in) == one.data_version()) return one;
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<commit> last_commit() const {
        const auto first = commit_in(0);
        const auto second = commit_in(1);
        return !first || (second && second->number > first->number) ? second : first;
    }

    /// A record of the database of free pages is a count, then that many page numbers, then perhaps unused bytes.
    [[nodiscard]] static std::vector<std::size_t> free_pages_in(std::string_view record) {
        byte_reader in{record};
        std::vector<std::size_t> pages;
        for (auto left = native<std::size_t>(in); left != 0; --left) pages.push_back(native<std::size_t>(in));
        return pages;
    }

    /// The page must be a branch or a leaf.
    [[nodiscard]] std::vector<node> nodes_of(std::uint64_t page) const {
        const kind type = kind_of(page);
        if (type != kind::branch && type != kind::leaf) malformed("a page is missing from the tree");
        const std::string_view bytes = from_page(page).substr(0, page_bytes_);
        byte_reader offsets{bytes.substr(header_bytes - 4)};
        const std::size_t offsets_end = next_offset(offsets);
        offsets.take(2);
        std::vector<node> nodes;
        for (std::size_t place = header_bytes; place < offsets_end; place += 2) {
            nodes.push_back(read_node(bytes, next_offset(offsets), type));
        }
        if (nodes.empty()) malformed("a page is empty");
        return nodes;
    }

    /// Whether the page's nodes fill its end without a hole or an overlap, as LMDB leaves them. A node that is lost, or
    /// has a wrong length, shows here.
    [[nodiscard]] bool is_packed(std::uint64_t page, std::vector<node> nodes) const {
        byte_reader in{from_page(page).substr(header_bytes - 4)};
        const std::size_t offsets_end = next_offset(in);
        std::size_t next = next_offset(in);
        if (offsets_end != header_bytes + (2 * nodes.size()) || next < offsets_end) return false;
        std::ranges::sort(nodes, {}, &node::start);
        for (const node& one : nodes) {
            if (one.start != std::exchange(next, one.end + (one.end % 2))) return false;
        }
        return next == page_bytes_;
    }

    /// The value of a leaf's node. Nothing if the value's pages are gone.
    [[nodiscard]] std::optional<std::string_view> value_of(const node& record) const {
        if (record.page == 0) return record.short_value;
        const std::string_view rest = overflow_from(record.page);
        return record.value_bytes <= rest.size() ? std::optional{rest.substr(0, record.value_bytes)} : std::nullopt;
    }

    /// How many pages a long value takes.
    [[nodiscard]] std::size_t pages_for(std::size_t value_bytes) const noexcept {
        return (value_bytes / page_bytes_) +
               (((value_bytes % page_bytes_) + header_bytes + page_bytes_ - 1) / page_bytes_);
    }

    /// The page count in the header of a long value's first page, or 0 if `page` is no such page.
    [[nodiscard]] std::size_t overflow_pages(std::uint64_t page) const {
        if (kind_of(page) != kind::overflow) return 0;
        byte_reader in{from_page(page).substr(header_bytes - 4)};
        return native<std::uint32_t>(in);
    }

    /// All bytes of a long value's pages after the header. Only the value's leaf has its true length.
    [[nodiscard]] std::string_view overflow_from(std::uint64_t page) const {
        const std::size_t pages = overflow_pages(page);
        if (pages == 0 || pages > page_count()) return {};
        return from_page(page).substr(0, pages * page_bytes_).substr(header_bytes);
    }

    template <class Word>
    static Word native(byte_reader& in) {
        Word word{};
        std::memcpy(&word, in.take(sizeof word).data(), sizeof word);
        return word;
    }

private:
    static constexpr std::uint32_t magic = 0xBEEFC0DE;
    static constexpr std::size_t largest_page = (this_build.is_1_0 ? 64U : 32U) << 10U;

    /// Returns an offset from the start of the page. LMDB 1.0 stores it from the end of the header.
    [[nodiscard]] static std::size_t next_offset(byte_reader& in) {
        return native<std::uint16_t>(in) + (this_build.is_1_0 ? header_bytes : 0);
    }

    [[nodiscard]] std::string_view from_page(std::uint64_t page) const {
        return bytes_.substr(static_cast<std::size_t>(page) * page_bytes_);
    }

    [[nodiscard]] static node read_node(std::string_view page, std::size_t start, kind type) {
        byte_reader in{page};
        in.take(start);
        const auto size = native<std::uint32_t>(in);
        const std::uint64_t flags = native<std::uint16_t>(in);
        node found{.key = in.take(native<std::uint16_t>(in)), .value_bytes = size, .start = start};
        if (this_build.is_1_0) in.take(found.key.size() % 2);
        if (type == kind::branch) {
            found.page = size | (sizeof(std::size_t) > 4 ? flags << 32U : 0);
        } else if (flags == 0) {
            found.short_value = in.take(size);
        } else if (found.page = native<std::size_t>(in); flags != 1 || found.page == 0) {
            malformed("a record's flags are unknown");
        } else if (this_build.is_1_0) {
            // Skip the value's commit and page count. LMDB uses the copies in the value's first page.
            in.take(2 * sizeof(std::size_t));
        }
        found.end = page.size() - in.size();
        return found;
    }

    std::string_view bytes_;
    std::size_t page_bytes_ = 0;
};

} // namespace duraq::detail::lmdb
