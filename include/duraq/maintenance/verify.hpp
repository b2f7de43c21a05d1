#pragma once

#include <duraq/maintenance/detail/content_check.hpp>
#include <duraq/maintenance/detail/examination.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/detail/side_file_check.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq {

/// Reads all of an LMDB store, which may be in use, and returns a line of text for each fault. It forks, so that even
/// a disk that fails to read is reported. It throws if there is no store that this release can read.
[[nodiscard]] inline std::vector<std::string> verify_store(const std::string& path,
                                                           const progress_sink& progress = {}) {
    using namespace detail;
    const auto work = [&](const examiner& report) {
        lmdb::view{path}.check_all_pages(half_of(report.progress, 0));
        const auto check_side_files = [&] {
            return side_file_check{working_copy_of(lmdb::view{path}, report.scratch)};
        };
        if (const auto first = check_side_files();
            !first.findings.empty() && first.fingerprint == check_side_files().fingerprint) {
            for (const std::string& finding : first.findings) report.found(finding);
        }
        verify_contents(*open_engine(working_copy_of(lmdb::view{path}, report.scratch)), report.found,
                        half_of(report.progress, 1));
    };
    return examine(work, progress);
}

/// The same for a store on any storage, which nothing else may be using. It does not fork, and writes nothing.
template <storage_policy Storage>
[[nodiscard]] std::vector<std::string> verify_store(Storage storage, const progress_sink& progress = {}) {
    using namespace detail;
    const os::temporary_directory scratch;
    std::vector<std::string> findings;
    try {
        const working_copy copied = working_copy_of(std::move(storage), scratch.path());
        findings = side_file_check{copied}.findings;
        verify_contents(
            *open_engine(copied), [&](std::string_view finding) { findings.push_back(printable(finding)); }, progress);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged) throw;
        findings.emplace_back(failure.what());
    }
    return findings;
}

} // namespace duraq
