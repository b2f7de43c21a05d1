#pragma once

#include "csv_rows.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

// One column of a historian's or a spreadsheet's export.
namespace bench {

/// An export may start with a title and notes.
inline constexpr std::size_t most_lines_before_heading = 100;

[[nodiscard]] inline std::string excerpt(std::string_view text) {
    return fmt::format("'{}'", duraq::printable(text.substr(0, 60)));
}

[[noreturn]] inline void fail_at(std::string_view name, std::size_t line, std::string_view cause) {
    throw std::runtime_error{fmt::format("{}, line {}: {}", name, line, cause)};
}

[[nodiscard]] inline std::string lower_case(std::string text) {
    for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return text;
}

/// The places of the cells that equal the heading, or else of those that differ from it only in case.
[[nodiscard]] inline std::vector<std::size_t> places_of(const std::vector<std::string>& cells,
                                                        const std::string& heading) {
    const bool exact = std::ranges::count(cells, heading) != 0;
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < cells.size(); ++place) {
        if (exact ? cells[place] == heading : lower_case(cells[place]) == lower_case(heading)) places.push_back(place);
    }
    return places;
}

/// Whether it is what a spreadsheet calls a total or a statistic, as in "Max", "Grand Total:" or "May total".
[[nodiscard]] inline bool is_summary_label(const std::string& cell) {
    constexpr auto words =
        std::to_array<std::string_view>({"total",      "totals",       "subtotal", "sum",      "average",
                                         "avg",        "mean",         "median",   "min",      "minimum",
                                         "max",        "maximum",      "count",    "stdev",    "stddev",
                                         "deviation",  "summe",        "gesamt",   "ergebnis", "gesamtergebnis",
                                         "mittelwert", "durchschnitt", "anzahl",   "somme",    "moyenne"});
    const std::string label = lower_case(cell.substr(0, cell.find_last_not_of(":. ") + 1));
    return std::ranges::count(words, label.substr(label.rfind(' ') + 1)) != 0;
}

/// Finds rows that hold a total or a statistic in place of a reading. Their labels can also be the names of tags.
class summary_rows {
public:
    explicit summary_rows(std::string_view name) : name_{name} {}

    /// A label in a column of times or numbers throws at once.
    void add(const std::vector<std::string>& cells, std::size_t line) {
        if (first_row_.empty()) first_row_ = cells;
        bool has_new_label = false;
        for (std::size_t place = 0; place < cells.size(); ++place) {
            if (!is_summary_label(cells[place])) continue;
            const std::string& above = first_row_[place];
            if (above.find_first_of("0123456789") == 0 && !is_summary_label(above)) fail(line);
            if (labels_.insert(cells[place]).second) has_new_label = true;
        }
        if (!has_new_label) first_at_end_ = 0;
        if (has_new_label && first_at_end_ == 0) first_at_end_ = line;
    }

    /// Throws if the last rows have labels that no earlier row has.
    void finish() const {
        if (first_at_end_ != 0) fail(first_at_end_);
    }

private:
    [[noreturn]] void fail(std::size_t line) const {
        fail_at(name_, line, "the row looks like a summary; delete all such rows");
    }

    std::string_view name_;
    std::vector<std::string> first_row_;
    std::set<std::string> labels_;
    std::size_t first_at_end_ = 0;
};

struct heading_row {
    char separator = 0;
    std::size_t line = 0;
    std::vector<std::string> cells;
};

/// The widest row that has the heading, under any separator.
[[nodiscard]] inline heading_row find_heading(std::string_view text, std::string_view name,
                                              const std::string& heading) {
    heading_row found;
    heading_row widest;
    // The tab comes first, so that in a file of one column it wins, and a comma stays within its cell.
    for (const char separator : {'\t', ',', ';', '|'}) {
        for (csv_rows rows{text, separator}; rows.next() && rows.line() <= most_lines_before_heading;) {
            const bool has_it = !places_of(rows.cells(), heading).empty();
            heading_row& best = has_it ? found : widest;
            // Of the rows without it, only one that starts with a word is worth showing.
            if (rows.cells().size() > best.cells.size() &&
                (has_it || examples::detail::is_heading(rows.cells().front() + rows.cells().back())))
                best = {separator, rows.line(), rows.cells()};
        }
    }
    if (found.cells.empty()) {
        std::string known;
        for (std::size_t index = 0; index < std::min<std::size_t>(widest.cells.size(), 20); ++index)
            known += (index == 0 ? fmt::format("; line {} has ", widest.line) : ", ") + excerpt(widest.cells[index]);
        throw std::runtime_error{fmt::format("{} has no heading {} in its first {} lines{}", name, excerpt(heading),
                                             most_lines_before_heading, known)};
    }
    if (places_of(found.cells, heading).size() > 1)
        fail_at(name, found.line, fmt::format("several columns are called {}; rename one", excerpt(heading)));
    return found;
}

/// Reads the numbers of one column, which must all have the same decimal mark.
class column_numbers {
public:
    column_numbers(std::string_view name, std::optional<char> mark)
        : name_{name}, mark_{mark}, is_certain_{mark.has_value()} {}

    void add(std::string cell, std::size_t line) {
        const std::string shown = excerpt(cell);
        const std::size_t place = cell.find_first_of(".,");
        if (place == std::string::npos) {
            has_whole_number_ = true;
        } else {
            if (cell.find_first_of(".,", place + 1) != std::string::npos)
                fail_at(name_, line, shown + " has several points or commas; export numbers without grouping");
            if (!mark_) mark_ = cell[place], first_marked_ = shown, first_marked_line_ = line;
            if (mark_ != cell[place])
                fail_at(
                    name_, line,
                    fmt::format("{} has a '{}', but this column's decimal mark is '{}'", shown, cell[place], *mark_));
            is_certain_ = is_certain_ || !could_be_grouped(cell, place);
            cell[place] = '.';
        }
        if (const char* const text = examples::detail::parse_reading(cell, readings_.emplace_back())) {
            // The advice after its semicolon is for a file of one column.
            const std::string_view cause = text;
            fail_at(name_, line, fmt::format("{} {}", shown, cause.substr(0, cause.find(';'))));
        }
    }

    /// Throws if each mark might separate thousands. A mark that is usual with the file's separator is trusted, but not
    /// a comma beside whole numbers, as in 987 and 1,234.
    [[nodiscard]] const std::vector<double>& finish(char separator) const {
        const bool is_usual = separator == ';' ? mark_ == ',' && !has_whole_number_ : mark_ == '.';
        if (mark_ && !is_certain_ && !is_usual) {
            fail_at(
                name_, first_marked_line_,
                fmt::format("{} may have decimals or thousands; add --decimal {}, or export numbers without grouping",
                            first_marked_, mark_ == ',' ? "comma" : "point"));
        }
        return readings_;
    }

private:
    [[nodiscard]] static bool could_be_grouped(std::string_view cell, std::size_t mark) {
        const std::size_t start = cell.find_first_not_of("+-");
        return mark > start && mark <= start + 3 && cell[start] != '0' && cell.size() == mark + 4;
    }

    std::string_view name_;
    std::optional<char> mark_;
    bool is_certain_;
    bool has_whole_number_ = false;
    std::string first_marked_;
    std::size_t first_marked_line_ = 0;
    std::vector<double> readings_;
};

/// The numbers under a heading. Empty cells and rows are skipped. Anything else throws, with its line number.
[[nodiscard]] inline std::vector<double> parse_csv_readings(std::string_view text, std::string_view name,
                                                            const std::string& heading,
                                                            std::optional<char> decimal_mark = {}) {
    text = examples::utf8_text(text, name);
    const heading_row top = find_heading(text, name, heading);
    const std::size_t column = places_of(top.cells, heading).front();
    column_numbers numbers{name, decimal_mark};
    csv_rows rows{text, top.separator};
    summary_rows summaries{name};
    while (rows.next()) {
        const std::vector<std::string>& cells = rows.cells();
        if (rows.line() <= top.line || std::ranges::all_of(cells, &std::string::empty)) continue;
        if (cells.size() != top.cells.size()) {
            fail_at(name, rows.line(),
                    fmt::format("the row has {} cells, and the heading has {}", cells.size(), top.cells.size()));
        }
        if (cells[column].empty()) continue;
        summaries.add(cells, rows.line());
        numbers.add(cells[column], rows.line());
    }
    if (rows.has_bad_quote()) fail_at(name, rows.line(), "a quote is out of place, or is never closed");
    std::vector<double> readings = numbers.finish(top.separator);
    if (readings.empty())
        throw std::runtime_error{fmt::format("{} holds no readings under {}", name, excerpt(heading))};
    summaries.finish();
    return readings;
}

} // namespace bench
