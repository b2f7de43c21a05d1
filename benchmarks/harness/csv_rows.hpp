#pragma once

#include "../../examples/support/readings.hpp"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <csv.h>

namespace bench {

/// The rows of CSV text, by libcsv. It is fed a line at a time, so that each row has a line number.
class csv_rows {
public:
    csv_rows(std::string_view text, char separator) : rest_{text} {
        csv_init(&parser_, CSV_STRICT);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    }
    csv_rows(const csv_rows&) = delete;
    csv_rows& operator=(const csv_rows&) = delete;
    ~csv_rows() { csv_free(&parser_); }

    /// False at the end of the text, and at a quote that is out of place or never closed.
    [[nodiscard]] bool next() {
        cells_.clear();
        for (complete_ = false; !complete_ && !rest_.empty();) {
            const std::string text = std::string{examples::take_line(rest_)} + '\n';
            ++lines_read_;
            if (!within_row_) line_ = lines_read_;
            within_row_ = within_row_ || text.find_first_not_of(" \t\n") != std::string::npos;
            if (csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) != text.size()) return false;
        }
        if (complete_) within_row_ = false;
        return complete_;
    }

    /// After next() has returned false: whether a quote was the reason.
    [[nodiscard]] bool has_bad_quote() const noexcept { return within_row_; }
    [[nodiscard]] const std::vector<std::string>& cells() const noexcept { return cells_; }
    /// Where the row starts.
    [[nodiscard]] std::size_t line() const noexcept { return line_; }

private:
    static void on_cell(void* text, std::size_t size, void* self) noexcept {
        static_cast<csv_rows*>(self)->cells_.emplace_back(
            examples::detail::trimmed({static_cast<const char*>(text), size}));
    }

    static void on_row(int /*ending*/, void* self) noexcept { static_cast<csv_rows*>(self)->complete_ = true; }

    csv_parser parser_{};
    std::string_view rest_;
    std::vector<std::string> cells_;
    std::size_t lines_read_ = 0;
    std::size_t line_ = 0;
    bool within_row_ = false;
    bool complete_ = false;
};

} // namespace bench
