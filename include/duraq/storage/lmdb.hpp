#pragma once

#include <duraq/core/detail/platform/compiler.hpp>
#include <duraq/storage/concept.hpp>

#include <memory>

namespace duraq {

struct lmdb_options {
    /// The most that the data file can grow to. With 0, its map takes up to half of the free address space.
    std::size_t map_bytes = 0;
    /// Checks all of LMDB's own pages when it opens, which takes longer with a backlog. Otherwise each page is checked
    /// before its first use.
    bool check_all_pages = false;
};

/// Storage in a local directory, which it creates if need be and locks while it is open.
/// It must not be used across a fork. Its members, their errors and their thread rules are those of storage_policy.
class lmdb_storage {
public:
    static constexpr bool durable = true;
    static constexpr bool concurrent_reads = true;

    /// Throws errc::bad_path, errc::in_use if the directory is open already, errc::not_a_store,
    /// errc::unsupported_format, errc::damaged, and errc::not_supported on a network file system or on one that cannot
    /// map files.
    explicit lmdb_storage(const std::string& path, lmdb_options options = {});
    lmdb_storage(lmdb_storage&&) noexcept;
    lmdb_storage& operator=(lmdb_storage&&) noexcept;
    ~lmdb_storage();

    [[nodiscard]] std::string name() const { return directory(); }
    [[nodiscard]] std::string directory() const;
    /// One page less its header, so that freed space always fits the next value.
    [[nodiscard]] std::size_t ideal_value_bytes() const;
    [[nodiscard]] std::optional<std::string> get(std::string_view key) const;
    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const;
    void apply(std::span<const storage_write> writes);
    /// Reserved room is the file's free pages, and disk space beyond its end.
    storage_space reserve(std::uint64_t bytes);

private:
    struct state;

    std::unique_ptr<state> state_;
};

} // namespace duraq

#ifdef DURAQ_WITH_DEFINITIONS
#include <duraq/storage/detail/lmdb_definitions.hpp>
#endif
