#pragma once

#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/lmdb_directory.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>

namespace duraq::detail::lmdb {

/// One commit of an LMDB store, which may be in use elsewhere, as a storage that can only be read.
class view {
public:
    static constexpr bool durable = false;

    explicit view(const std::string& path) : state_{std::make_unique<state>(existing_store(path))} {}

    [[nodiscard]] std::string name() const { return directory(); }
    [[nodiscard]] std::string directory() const { return state_->place.path(); }
    /// Without free pages, as a quota counts it.
    [[nodiscard]] std::uint64_t used_bytes() const {
        return state_->database->pages_in_use() * state_->database->page_bytes(); // NOLINT(*-unchecked-optional-access)
    }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        std::optional<std::string> found;
        scan(key, std::string{key} + '\0', [&](auto, std::string_view value) { return found = value, false; });
        return found;
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        const auto check = [this](std::string_view first, std::string_view last) {
            return state_->check_around(first, last);
        };
        scan_checked(*state_->records, from, to, each, check); // NOLINT(*-unchecked-optional-access)
    }

    /// Throws if any of LMDB's own pages is damaged.
    void check_all_pages(const progress_sink& progress) const {
        const page_file file{state_->data->bytes()}; // NOLINT(*-unchecked-optional-access)
        progress_meter meter{progress, state_->commit.records.page_count};
        naming_damage(name(), [&] {
            page_check{file, state_->commit}.check_all(file, [&](std::size_t pages) { meter.add(pages); });
        });
    }

    void apply(std::span<const storage_write> /*writes*/) const {
        fail(errc::not_supported, "store '{}' is open only for reading", name());
    }

private:
    struct state {
        explicit state(const std::string& path) : place{os::file::directory(path)}, use{place} {
            for (int tries = 1; !try_begin(); ++tries) {
                if (tries == 200) fail(errc::busy, "cannot read '{}': it is changing too fast; try again", path);
                // Every try fails while the writer is syncing a commit's description, which can take seconds.
                std::this_thread::sleep_for(std::chrono::milliseconds{tries - 1});
            }
        }

        /// False if the writer has moved on meanwhile.
        bool try_begin() {
            records.reset();
            data = map_data_file(place.path());
            std::ignore = last_commit_in(page_file{data->bytes()}, place.path());
            const std::size_t size = data->bytes().size();
            data.reset();
            database.emplace(place.path(), MDB_RDONLY, (size + (size / 8) + (16 * small_map_bytes)) / 65536 * 65536);
            try {
                records.emplace(*database, MDB_RDONLY);
            } catch (const error& failure) {
                if (failure.code() != errc::busy) throw;
                return false;
            }
            // The transaction now stops the writer from reusing this commit's pages, but not its description.
            const page_file file{data.emplace(map_data_file(place.path())).bytes()};
            const auto found = file.commit_in(records->number() % 2);
            const auto last = file.last_commit();
            if (!found || !last || found->number != records->number() || last->number != found->number) return false;
            pages = begin_check(file, commit = *found, place.path());
            return true;
        }

        std::optional<std::string> check_around(std::string_view from, std::string_view to) {
            if (!pages || pages->is_complete()) return std::nullopt;
            return naming_damage(place.path(), [&] { return pages->check_around(page_file{data->bytes()}, from, to); });
        }

        os::file place;
        claim use;
        std::optional<environment> database;
        std::optional<transaction> records;
        std::optional<os::mapped_file> data;
        page_file::commit commit;
        std::optional<page_check> pages;
    };

    std::unique_ptr<state> state_;
};

} // namespace duraq::detail::lmdb
