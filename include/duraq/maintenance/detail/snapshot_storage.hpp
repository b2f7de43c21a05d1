#pragma once

#include <duraq/detail/os_files.hpp>
#include <duraq/storage/detail/lmdb_directory.hpp>
#include <duraq/storage/memory.hpp>

#include <algorithm>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// One commit of an LMDB store, which may be in use elsewhere. Writes go to memory, so an engine can run on it.
/// Copies share their contents.
class snapshot_storage {
public:
    static constexpr bool durable = false;
    static constexpr std::array side_files{"/side.0", "/side.1", "/synced.0", "/synced.1"};
    /// Ample, since the writer may be growing the file.
    static constexpr std::size_t map_bytes = std::size_t{1} << (sizeof(void*) >= 8 ? 38U : 30U);

    /// `scratch` gets copies of the side files.
    snapshot_storage(const std::string& path, std::string scratch)
        : state_{std::make_shared<state>(lmdb::existing_store(path))}, scratch_{std::move(scratch)} {
        // After the transaction has begun: what no longer continues it is then ignored.
        for (const char* name : side_files) {
            if (os::status_of(path + name)) os::copy_file(path + name, scratch_ + name);
        }
    }

    [[nodiscard]] std::string name() const { return state_->place.path(); }
    [[nodiscard]] std::string directory() const { return scratch_; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        if (auto changed = changes_.get(key)) return changed;
        if (is_erased(key) || !state_->view.find(key)) return std::nullopt;
        return std::string{state_->view.value()};
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        lmdb::transaction& view = state_->view;
        bool stored = view.seek(from);
        bool going = true;
        const auto pass_stored_before = [&](std::string_view end) {
            for (; going && stored && view.key() < end; stored = view.next())
                going = is_erased(view.key()) || each(view.key(), view.value());
        };
        changes_.scan(from, to, [&](std::string_view key, std::string_view value) {
            pass_stored_before(key);
            if (stored && view.key() == key) stored = view.next();
            return going = going && each(key, value);
        });
        pass_stored_before(to);
    }

    void apply(std::span<const storage_write> writes) {
        changes_.apply(writes);
        auto& erased = state_->erased;
        for (const storage_write& write : writes) {
            if (write.what == storage_write::action::erase) erased.emplace_back(write.key, write.end_key);
        }
        // Each end becomes the highest so far, so that one look-up decides.
        std::ranges::sort(erased);
        for (std::size_t index = 1; index < erased.size(); ++index)
            erased[index].second = std::max(erased[index].second, erased[index - 1].second);
    }

private:
    struct state {
        explicit state(const std::string& path)
            : place{os::file::directory(path)}, claim{place}, database{path, MDB_RDONLY, map_bytes},
              view{database, MDB_RDONLY} {}

        os::file place;
        lmdb::claim claim;
        lmdb::environment database;
        lmdb::transaction view;
        std::vector<std::pair<std::string, std::string>> erased;
    };

    [[nodiscard]] bool is_erased(std::string_view key) const {
        const auto& erased = state_->erased;
        const auto after =
            std::partition_point(erased.begin(), erased.end(), [key](const auto& range) { return range.first <= key; });
        return after != erased.begin() && key < after[-1].second;
    }

    std::shared_ptr<state> state_;
    std::string scratch_;
    memory_storage changes_;
};

} // namespace duraq::detail
