#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// One spelling for a type, whichever compiler, standard library and word size has named it.
namespace duraq::detail::spelling {

[[nodiscard]] inline bool is_any_of(std::string_view word, std::initializer_list<std::string_view> list) {
    return std::ranges::find(list, word) != list.end();
}

[[nodiscard]] constexpr bool is_digit(char letter) noexcept {
    return letter >= '0' && letter <= '9';
}

[[nodiscard]] constexpr bool is_in_word(char letter) noexcept {
    return std::string_view{" !\"#%&'()*+,-./:;<=>?@[\\]^`{|}~"}.find(letter) == std::string_view::npos;
}

/// Words and single signs, without spaces.
[[nodiscard]] inline std::vector<std::string_view> split(std::string_view name) {
    std::vector<std::string_view> parts;
    for (std::size_t start = 0, end = 0; start < name.size(); start = end) {
        for (end = start + 1; is_in_word(name[start]) && end < name.size() && is_in_word(name[end]);) ++end;
        if (name[start] != ' ') parts.push_back(name.substr(start, end - start));
    }
    return parts;
}

[[nodiscard]] inline bool is_integer_word(std::string_view word) {
    return is_any_of(word, {"signed", "unsigned", "char", "short", "int", "long", "__int64"});
}

/// Makes a name such as "uint64" from words such as "unsigned long long".
[[nodiscard]] inline std::string integer_name(const std::vector<std::string_view>& words, std::size_t long_bytes) {
    const auto count = [&](std::string_view word) { return std::ranges::count(words, word); };
    if (words.size() == 1 && count("char") == 1) return "char";
    std::size_t bytes = count("long") == 1 ? long_bytes : 4;
    if (count("char") == 1) bytes = 1;
    if (count("short") == 1) bytes = 2;
    if (count("long") == 2 || count("__int64") == 1) bytes = 8;
    return fmt::format("{}int{}", count("unsigned") == 1 ? "u" : "", 8 * bytes);
}

inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
    for (std::size_t place = 0; (place = text.find(from, place)) != std::string::npos; place += to.size())
        text.replace(place, from.size(), to);
}

/// `name` comes from a demangler on a machine whose long has `long_bytes`. A name that is already portable is
/// unchanged.
[[nodiscard]] inline std::string portable(std::string name, std::size_t long_bytes) {
    replace_all(name, "`anonymous namespace'", "(anonymous namespace)");
    for (const char* noise : {"[abi:cxx11]", "::__cxx11", "::__ndk1"}) replace_all(name, noise, "");
    for (const char* version : {"::__1::", "::_V2::"}) replace_all(name, version, "::");

    std::string result;
    const auto add = [&](std::string_view part) {
        if (!result.empty() && (result.back() == ',' || (is_in_word(result.back()) && is_in_word(part.front()))))
            result += ' ';
        result += part;
    };
    std::vector<std::string_view> integer;
    for (const std::string_view part : split(name)) {
        if (is_integer_word(part)) {
            integer.push_back(part);
            continue;
        }
        if (!integer.empty()) add(part == "double" ? "long" : integer_name(integer, long_bytes));
        integer.clear();
        if (is_digit(part.front())) {
            add(part.substr(0, part.find_last_not_of("ul") + 1));
        } else if (!is_any_of(part, {"struct", "class", "union", "enum", "__ptr64"})) {
            add(part);
        }
    }
    if (!integer.empty()) add(integer_name(integer, long_bytes));
    replace_all(result, "std::basic_string<char, std::char_traits<char>, std::allocator<char>>", "std::string");
    return result;
}

/// Whether a queue that has recorded `stored` holds the type that is called `wanted` today. Release 0.1 recorded what
/// the demangler said, on 64-bit Linux or on this machine.
[[nodiscard]] inline bool names_same_type(const std::string& stored, const std::string& wanted) {
    return stored == wanted || portable(stored, 8) == wanted || portable(stored, sizeof(long)) == wanted;
}

} // namespace duraq::detail::spelling
