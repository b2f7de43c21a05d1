#pragma once

#include <duraq/storage/detail/lmdb_database.hpp>
#include <duraq/storage/lmdb.hpp>

#include <algorithm>
#include <atomic>
#include <limits>

// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq {

struct lmdb_storage::state {
    static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max() / 8;
    /// A reader maps the file twice, which must fit into the 3 GiB of a 32-bit process.
    static constexpr std::uint64_t usual_map_limit = sizeof(void*) >= 8 ? unlimited : std::uint64_t{1} << 30U;

    state(const std::string& path, const lmdb_options& options)
        : directory{path}, records{directory.path(), detail::lmdb::inspect(directory.path(), options.check_all_pages),
                                   options.map_bytes != 0 ? options.map_bytes : usual_map_limit} {}

    /// Asks for disk space up to `end`, unless the file has that.
    void set_aside(std::uint64_t claimed, std::uint64_t end) const {
        constexpr std::uint64_t step = 64U << 10U;
        if (std::max(claimed, records.file().allocated_bytes()) < end)
            records.file().set_aside(claimed, (end + step - 1) / step * step);
    }

    /// Gives back what was set aside for a large change. Only the writer may call it, since it sets the file's length.
    void give_back() {
        const std::uint64_t end = wanted_end;
        const std::uint64_t size = records.file().size();
        const std::uint64_t needed = std::max(size, end);
        // A file that grows fast will soon need the room, and giving it back waits for the disk.
        const std::uint64_t growth = size - std::min(size, std::exchange(last_size, size));
        if (end == 0 || records.file().allocated_bytes() <= needed + (needed / 16) + (8 * growth) + (1U << 20U)) return;
        records.file().truncate(size);
        set_aside(size, end);
    }

    detail::lmdb::directory directory;
    detail::lmdb::database records;
    /// Where the room that was last asked for ends.
    std::atomic<std::uint64_t> wanted_end = 0;
    /// The file's length after the last batch. Only the writer uses it.
    std::uint64_t last_size = records.file().size();
};

DURAQ_DEFINE lmdb_storage::lmdb_storage(lmdb_storage&&) noexcept = default;
DURAQ_DEFINE lmdb_storage& lmdb_storage::operator=(lmdb_storage&&) noexcept = default;
DURAQ_DEFINE lmdb_storage::~lmdb_storage() = default;

DURAQ_DEFINE lmdb_storage::lmdb_storage(const std::string& path, lmdb_options options)
    : state_{std::make_unique<state>(path, options)} {}

DURAQ_DEFINE std::string lmdb_storage::directory() const {
    return state_->directory.path();
}

DURAQ_DEFINE std::size_t lmdb_storage::ideal_value_bytes() const {
    // Use the 64-bit header's size in a 32-bit program too, so that both get the same result.
    constexpr std::size_t page_header_bytes = detail::lmdb::build{.word_bytes = 8}.header_bytes();
    return state_->records.measure().page_bytes - page_header_bytes;
}

DURAQ_DEFINE std::optional<std::string> lmdb_storage::get(std::string_view key) const {
    std::optional<std::string> found;
    state_->records.scan(key, std::string{key} + '\0',
                         [&](auto, std::string_view value) { return found = value, false; });
    return found;
}

DURAQ_DEFINE void lmdb_storage::scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
    state_->records.scan(std::max(from, std::string_view{"\1"}), to, each);
}

DURAQ_DEFINE void lmdb_storage::apply(std::span<const storage_write> writes) {
    state_->records.apply(writes);
    detail::attempt([this] { state_->give_back(); });
}

DURAQ_DEFINE storage_space lmdb_storage::reserve(std::uint64_t bytes) {
    const detail::lmdb::database::extent now = state_->records.measure();
    const std::uint64_t limit = std::max(now.limit, now.claimed);
    const auto owned = [&] { return std::clamp(state_->records.file().allocated_bytes(), now.claimed, limit); };
    const auto disk_free = [&] {
        return state_->directory.space().value_or(detail::os::disk_space{0, state::unlimited}).free_bytes;
    };
    // Take at most half of the free space, since a full disk slows or stops every program that writes to it.
    if (bytes != 0) {
        const std::uint64_t end = state_->wanted_end = now.used + std::min(bytes, limit - now.used);
        if (const std::uint64_t before = owned(); before < end)
            state_->set_aside(now.claimed, std::min(end, before + (disk_free() / 2)));
    }
    const std::uint64_t end = owned();
    return {now.used, end - now.used, std::min(disk_free(), limit - end)};
}

} // namespace duraq
// NOLINTEND(misc-definitions-in-headers)
