#pragma once

#include <duraq/detail/stored/live_status.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/overview.hpp>
#include <duraq/maintenance/store_reader.hpp>

#include <cstdint>
#include <string>
#include <utility>

namespace duraq::detail {

/// An LMDB store as another process sees it, with what the command shows beyond store_reader.
class observed_store {
public:
    explicit observed_store(const std::string& path) : observed_store{lmdb::view{path}, path} {}

    [[nodiscard]] const store_reader& reader() const noexcept { return reader_; }
    [[nodiscard]] engine& source() const noexcept { return *reader_.engine_; }

    /// True if the server committed while its side files were copied. This view is then older, with lower counters.
    [[nodiscard]] bool is_behind() const { return open_ && source().statistics().opened_after_possible_loss; }

    /// The result refers to this object, and must not outlive it.
    [[nodiscard]] overview look() const {
        overview found{source(), source().storage(), open_};
        found.stored_bytes = stored_bytes_;
        found.locate(path_);
        if (const auto live = read_live_status(path_)) {
            found.running = {live->quota_bytes, live->values_refused, live->commits, live->commit_failures};
            if (open_ && live->confirmation_lag) found.running->mirror_lag = *live->confirmation_lag;
        }
        return found;
    }

private:
    observed_store(lmdb::view records, const std::string& path)
        : path_{path}, open_{lmdb::is_open_elsewhere(path)}, stored_bytes_{records.used_bytes()},
          reader_{std::move(records)} {}

    std::string path_;
    bool open_;
    std::uint64_t stored_bytes_;
    store_reader reader_;
};

} // namespace duraq::detail
