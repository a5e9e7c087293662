#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "base/names.hpp"
#include "tilebind/enum_names.hpp"
#include "tilebind/environment.hpp"
#include "tilebind/error.hpp"

namespace tilebind {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
    throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
    fail(ErrorKind::bad_input, format, std::forward<Args>(args)...);
}

/// Keeps empty pieces; empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_nonempty(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string without(std::string_view text, std::string_view characters);
bool has_text(std::string_view text, std::string_view part);
/// With `by` in place of each of `characters`.
std::string substituted(std::string_view text, std::string_view characters, char by);
bool all_digits(std::string_view text);
/// The value of text that is nothing but digits of `base`, if an int holds it.
std::optional<int> whole_number(std::string_view text, int base = 10);
/// As C reads a number: leading spaces and a sign are taken, and whatever follows the digits is ignored.
std::optional<long long> leading_number(std::string_view text, int base);
/// "30", "0.5", "30s", "10m" or "1h"; empty for any other text.
std::optional<double> seconds_in(std::string_view text);
/// A whole number from `least` to `most`, or an error that names `what`.
int number_in(std::string_view text, int least, int most, std::string_view what);

/// Outside text made safe for one line of a terminal.
std::string printable(std::string_view text);
/// A value for a message: quoted, printable, and cut if very long.
std::string shown(std::string_view text);
/// One word of a POSIX shell.
std::string shell_word(std::string_view text);
/// "NAME=value" for each.
std::vector<std::string> assignments_of(const Variables& variables);
/// As exec takes them, with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& texts);
/// "1 rank", "2 ranks".
std::string counted(std::size_t count, std::string_view noun);

template <class Range, class Text = std::identity>
std::string joined(const Range& items, std::string_view separator, Text text_of = {}) {
    return fmt::format("{}", fmt::join(transformed(items, text_of), separator));
}

/// The enumerator that a user typed, in any letter case.
template <class Enum>
Enum choice(std::string_view text, std::string_view what) {
    for (const auto name : enum_names<Enum>)
        if (lower(name) == lower(trim(text))) return *enum_named<Enum>(name);
    refuse("{} cannot be {}; use one of {}", what, shown(text), fmt::join(enum_names<Enum>, ", "));
}

}  // namespace tilebind
