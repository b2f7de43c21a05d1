#pragma once

#include <duraq/maintenance/detail/inspection.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

/// Finds damage to the side files that a kill cannot explain. Use it before open_engine().
class side_file_check {
public:
    explicit side_file_check(const working_copy& storage) {
        const auto last = last_commit_of(storage);
        if (!last || !storage.base_has_side_files()) return;
        fingerprint = last->next_segment.seed;
        for (std::size_t index = 0; index < files_.size(); ++index) {
            const std::string path = storage.directory() + side_file_names.at(index);
            const side_file& file = files_.at(index) = side_file{path};
            if (file.is_mapped()) {
                fingerprint = crc32c(
                    fingerprint, {file.data() - side_file::header_bytes, side_file::header_bytes + file.capacity()});
            } else if (os::status_of(path).value_or(os::path_status{}).size != 0) {
                found(index, "is truncated");
            }
        }
        if (const side_files both{storage.directory()}; both.found_both()) {
            check_segments(last->next_segment, both);
        } else if (findings.empty()) {
            check_missing(last->closed || is_decorated(storage));
        }
    }

    std::vector<std::string> findings;
    /// A checksum of the commit and the files. If two checks differ in it, a writer was active, and they prove nothing.
    std::uint32_t fingerprint = 0;

private:
    using field = side_file::field;

    void found(std::size_t file, std::string_view what) {
        findings.push_back(
            fmt::format("{} {}: changes after the last commit may be lost", side_file_names.at(file) + 1, what));
    }

    /// A decorator, such as a mirror, may keep the side files elsewhere.
    [[nodiscard]] static bool is_decorated(const working_copy& storage) {
        bool has_own_key = false;
        storage.scan(keys::past_all, std::string(65, '\xff'), [&](auto, auto) { return has_own_key = true, false; });
        return has_own_key;
    }

    /// A kill may come between the creations of the two files, before they have a header.
    void check_missing(bool may_have_none) {
        const bool was_used = std::ranges::any_of(
            files_, [](const side_file& file) { return file.get(field::boot) != 0 || file.get(field::commit) != 0; });
        if (may_have_none && !was_used) return;
        for (const std::size_t index : {0U, 1U}) {
            if (!files_.at(index).is_mapped()) found(index, "is missing or empty");
        }
    }

    /// Checks the segment after the last commit, and the following segment if a commit was under way.
    void check_segments(segment_id segment, const side_files& both) {
        const std::uint64_t first = segment.commit;
        while (segment.commit < first + 2 && files_.at(segment.commit % 2).get(field::commit) == segment.commit) {
            const std::size_t index = segment.commit % 2;
            const auto whole = files_.at(index).published(segment.seed);
            if (!whole) return found(index, "fails its checksum, from damage or a power cut");
            segment = segment.next(whole->crc);
        }
        // After a power cut the headers may be of any age.
        if (both.are_current() && (segment.commit == first || both.newest_commit() >= segment.commit))
            found(segment.commit % 2, "does not continue the data file");
    }

    std::array<side_file, side_file_names.size()> files_;
};

} // namespace duraq::detail
