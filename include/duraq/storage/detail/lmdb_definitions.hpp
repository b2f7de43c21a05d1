#pragma once

#include <duraq/storage/detail/lmdb_directory.hpp>
#include <duraq/storage/lmdb.hpp>

#include <algorithm>
#include <shared_mutex>

// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq {

struct lmdb_storage::state {
    explicit state(const std::string& path)
        : directory{path}, data{detail::os::file::existing(directory.data_path())} {}
    state(const state&) = delete;
    state& operator=(const state&) = delete;

    // On a disk that is nearly full, the room is kept for the next run to drain with.
    ~state() {
        detail::attempt([this] {
            const std::uint64_t set_aside = data.allocated_bytes() - std::min(data.allocated_bytes(), data.size());
            if (set_aside != 0 && directory.space().free_bytes / 16 > set_aside) data.trim();
        });
    }

    void write(std::span<const storage_write> writes) const {
        detail::lmdb::transaction batch{database(), 0};
        for (const storage_write& step : writes) {
            if (step.what == storage_write::action::put) {
                batch.put(step.key, step.value);
            } else {
                batch.erase(step.key, step.end_key);
            }
        }
        batch.commit();
    }

    void open() {
        const std::unique_lock alone{reopening};
        opened.emplace(directory.path(), 0, map_bytes);
    }

    [[nodiscard]] const detail::lmdb::environment& database() const {
        if (!opened)
            detail::fail(errc::storage_failure, "cannot read '{}' until a commit succeeds again", directory.path());
        return *opened;
    }

    detail::lmdb::directory directory;
    detail::os::file data;
    std::size_t map_bytes = 0;
    std::shared_mutex reopening;
    std::optional<detail::lmdb::environment> opened;
};

DURAQ_DEFINE lmdb_storage::lmdb_storage(lmdb_storage&&) noexcept = default;
DURAQ_DEFINE lmdb_storage& lmdb_storage::operator=(lmdb_storage&&) noexcept = default;
DURAQ_DEFINE lmdb_storage::~lmdb_storage() = default;

DURAQ_DEFINE lmdb_storage::lmdb_storage(const std::string& path, lmdb_options options)
    : state_{std::make_unique<state>(path)} {
    constexpr std::uint64_t largest = sizeof(void*) >= 8 ? std::uint64_t{1} << 40U : std::uint64_t{1} << 30U;
    const std::uint64_t disk_bytes = state_->directory.space().total_bytes;
    const auto fitting = static_cast<std::size_t>(disk_bytes == 0 ? largest : std::min(disk_bytes, largest));
    state_->map_bytes = options.map_bytes != 0 ? options.map_bytes : fitting;
    state_->open();
}

DURAQ_DEFINE std::string lmdb_storage::directory() const {
    return state_->directory.path();
}

DURAQ_DEFINE std::size_t lmdb_storage::ideal_value_bytes() const {
    constexpr std::size_t page_header_bytes = MDB_VERSION_MAJOR == 0 ? 16 : 24;
    const std::shared_lock reading{state_->reopening};
    return state_->database().page_bytes() - page_header_bytes;
}

DURAQ_DEFINE std::optional<std::string> lmdb_storage::get(std::string_view key) const {
    const std::shared_lock reading{state_->reopening};
    detail::lmdb::transaction view{state_->database(), MDB_RDONLY};
    if (!view.find(key)) return std::nullopt;
    return std::string{view.value()};
}

DURAQ_DEFINE void lmdb_storage::scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
    const std::shared_lock reading{state_->reopening};
    detail::lmdb::transaction view{state_->database(), MDB_RDONLY};
    bool found = view.seek(std::max(from, std::string_view{"\1"}));
    while (found && view.key() < to && each(view.key(), view.value())) found = view.next();
}

DURAQ_DEFINE void lmdb_storage::apply(std::span<const storage_write> writes) {
    if (!state_->opened) state_->open();
    state_->database().clear_dead_readers();
    try {
        state_->write(writes);
    } catch (const error& failure) {
        // A failed write of the meta page leaves the handle unusable.
        if (!detail::attempt([this] { state_->open(); }) || failure.code() != errc::no_space) throw;
        // Pages that were freed can be used again only two commits later.
        for (int commits = 0; commits < 2; ++commits) detail::lmdb::write_marker(state_->database());
        state_->write(writes);
    }
}

DURAQ_DEFINE storage_space lmdb_storage::reserve(std::uint64_t bytes) {
    const std::shared_lock reading{state_->reopening};
    const std::uint64_t used = state_->database().pages_in_use() * state_->database().page_bytes();
    const std::uint64_t claimed = state_->database().page_count() * state_->database().page_bytes();
    const auto owned = [&] { return std::max(claimed, state_->data.allocated_bytes()); };
    const std::uint64_t limit = std::max<std::uint64_t>(state_->map_bytes, claimed);
    std::uint64_t end = owned();
    if (end < std::min(used + bytes, limit)) {
        // A quarter more, so that this is seldom needed.
        const std::uint64_t target =
            std::min({used + bytes + (bytes / 4), limit, end + state_->directory.space().free_bytes});
        end = target <= end || state_->data.set_aside(claimed, target) ? owned() : target;
    }
    end = std::min(end, limit);
    return {used, end - std::min(end, used), std::min(state_->directory.space().free_bytes, limit - end)};
}

} // namespace duraq
// NOLINTEND(misc-definitions-in-headers)
