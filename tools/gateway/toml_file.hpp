#pragma once

#include "text_file.hpp"

#include <cstddef>
#include <istream>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

namespace gateway {

/// Reads a TOML file with CLI11. CLI11 alone would cut a quoted password at a '#' or a ',', ignore a repeated key, and
/// quote secrets in its errors. So CLI11 gets a number in place of each quoted text.
class toml_file : public CLI::ConfigTOML {
public:
    /// `line` has the keys, and the option --config.
    explicit toml_file(const CLI::App& line) : line_{&line} {}

    std::vector<CLI::ConfigItem> from_config(std::istream& /*unread*/) const override {
        std::vector<CLI::ConfigItem> entries;
        std::set<std::string> keys;
        std::vector<std::string> texts;
        std::string entry;
        std::string place;
        for (const text_line& line : lines_of(line_->get_config_ptr()->as<std::string>())) {
            if (entry.empty()) place = line.place;
            entry += hide_texts(line, texts);
            const bool has_open_list = entry.find('[') != std::string::npos && entry.find(']') == std::string::npos;
            if (entry.empty() || has_open_list) continue;
            CLI::ConfigItem item = read_entry(std::exchange(entry, {}), place, texts);
            if (!keys.insert(item.name).second)
                throw usage_error{
                    fmt::format("{}: '{}' is given twice; write a list as [\"a\", \"b\"]", place, item.name)};
            if (!item.inputs.empty()) entries.push_back(std::move(item));
        }
        if (!entry.empty()) throw usage_error{fmt::format("{}: this list has no ']'", place)};
        return entries;
    }

private:
    static constexpr char text_mark = '\x01';

    /// Moves each quoted text into `texts` and leaves its index in the line. Also drops the line's comment.
    [[nodiscard]] static std::string hide_texts(const text_line& line, std::vector<std::string>& texts) {
        std::string rest;
        const std::string& source = line.text;
        for (std::size_t index = 0; index < source.size() && source[index] != '#'; ++index) {
            const char quote = source[index];
            if (quote != '"' && quote != '\'') {
                rest += quote;
                continue;
            }
            rest += fmt::format("{}{}", text_mark, texts.size());
            std::string& text = texts.emplace_back();
            for (++index; index < source.size() && source[index] != quote; ++index) {
                const bool is_escaped = quote == '"' && source[index] == '\\';
                if (is_escaped) ++index;
                if (is_escaped && source[index] != '\\' && source[index] != '"')
                    throw usage_error{fmt::format("{}: put a text with a backslash in 'single quotes'", line.place)};
                text += source[index];
            }
            if (index == source.size()) throw usage_error{fmt::format("{}: a quote is not closed", line.place)};
        }
        return std::string{trimmed(rest)};
    }

    [[nodiscard]] CLI::ConfigItem read_entry(const std::string& entry, const std::string& place,
                                             const std::vector<std::string>& texts) const {
        std::istringstream input{entry};
        std::vector<CLI::ConfigItem> found = CLI::ConfigTOML::from_config(input);
        if (found.size() != 1 || entry.find('=') == std::string::npos)
            throw usage_error{fmt::format("{}: write KEY = VALUE, and no [sections]", place)};
        CLI::ConfigItem& item = found.front();
        const CLI::Option* option = line_->get_option_no_throw("--" + item.fullname());
        if (option == nullptr || !option->get_configurable())
            throw usage_error{fmt::format("{}: '{}' is not a key here", place, item.fullname())};
        std::erase(item.inputs, "");
        const bool is_flag = option->get_expected_min() == 0;
        for (std::string& value : item.inputs) {
            // TOML allows underscores between digits.
            if (value.size() > 1 && value.front() != '_') std::erase(value, '_');
            const bool is_text = value.front() == text_mark;
            const bool has_digits = value.size() > (is_text ? 1U : 0U) &&
                                    value.find_first_not_of("0123456789", is_text ? 1 : 0) == std::string::npos;
            if (is_flag ? value != "true" && value != "false" : !has_digits) {
                throw usage_error{fmt::format("{}: '{}' needs {}", place, item.name,
                                              is_flag ? "true or false"
                                                      : "a whole number from 0 up, or a text in \"straight quotes\"")};
            }
            if (is_text) value = texts.at(std::stoul(value.substr(1)));
        }
        const bool is_list = option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
        if (item.inputs.size() != 1 && !(is_list && entry.ends_with(']')))
            throw usage_error{
                fmt::format("{}: '{}' needs one value{}", place, item.name, is_list ? ", or a [list]" : "")};
        return item;
    }

    const CLI::App* line_;
};

} // namespace gateway
