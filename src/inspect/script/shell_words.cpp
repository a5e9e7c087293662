#include "script/shell_words.hpp"

#include <cctype>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

// A mark is one of the first two, its source in hexadecimal, and the third.
constexpr char text_mark = '\x01';
constexpr char word_mark = '\x02';
constexpr char mark_end = '\x03';
constexpr std::string_view mark_starts = "\x01\x02";

std::string mark_of(char kind, std::string_view source) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string mark(1, kind);
    for (const unsigned char c : unmarked(source)) mark += {digits[c / 16], digits[c % 16]};
    return mark + mark_end;
}

/// Calls `take(text, is_source)` for each piece in turn.
void for_each_piece(std::string_view value, auto take) {
    while (!value.empty()) {
        const auto start = std::min(value.find_first_of(mark_starts), value.size());
        if (start > 0) take(value.substr(0, start), false);
        if (start == value.size()) return;
        const auto end = std::min(value.find(mark_end, start), value.size());
        std::string source;
        for (auto at = start + 1; at + 1 < end; at += 2)
            source += static_cast<char>(std::max(whole_number(value.substr(at, 2), 16).value_or('?'), int{'\t'}));
        take(source, true);
        value.remove_prefix(std::min(end + 1, value.size()));
    }
}

/// Up to and with `quote`, from behind the opening one.
std::size_t quoted_length(std::string_view text, std::size_t at, char quote, int depth) {
    while (at < text.size() && text[at] != quote) {
        const auto rest = text.substr(at);
        const bool nests = quote == '"' && (rest[0] == '`' || rest.starts_with("$(") || rest.starts_with("${"));
        const auto length = nests ? construct_length(rest, depth + 1) : rest[0] == '\\' ? 2 : 1;
        if (length == std::string_view::npos) return length;
        at += length;
    }
    return at < text.size() ? at + 1 : std::string_view::npos;
}

}  // namespace

std::string unknown_text(std::string_view source) { return mark_of(text_mark, source); }
std::string unknown_word(std::string_view source) { return mark_of(word_mark, source); }
bool is_known(std::string_view value) { return has_known_shape(value) && value.find(word_mark) == std::string::npos; }
bool has_known_shape(std::string_view value) { return value.find(text_mark) == std::string_view::npos; }

bool is_one_mark(std::string_view value) {
    return !value.empty() && holds(mark_starts, value[0]) && value.find(mark_end) == value.size() - 1;
}

std::string unmarked(std::string_view value) {
    if (is_known(value)) return std::string(value);
    std::string text;
    for_each_piece(value, [&](std::string_view piece, bool /*is_source*/) { text += piece; });
    return text;
}

Word word_of(std::string_view value, std::string_view typed) {
    Word word{unmarked(value), unmarked(typed)};
    if (is_known(value)) {
        if (typed.empty()) word.typed = shell_word(value);
        return word;
    }
    word.marked = value;
    for_each_piece(value, [&](std::string_view piece, bool is_source) {
        if (is_source && word.unexpanded.empty()) word.unexpanded = piece;
        if (typed.empty()) word.typed += is_source ? fmt::format("\"{}\"", piece) : shell_word(piece);
    });
    return word;
}

std::size_t name_length(std::string_view text) {
    std::size_t end = 0;
    while (end < text.size() && (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_')) ++end;
    return end > 0 && std::isdigit(static_cast<unsigned char>(text[0])) != 0 ? 0 : end;
}

std::size_t bracket_length(std::string_view text, int depth) {
    const char open = text[0];
    const char close = open == '(' ? ')' : open == '{' ? '}' : ']';
    int level = 0;
    for (std::size_t at = 0; at < text.size() && depth < limits::nesting;) {
        const char c = text[at];
        if (c == close && --level == 0) return at + 1;
        level += c == open ? 1 : 0;
        const bool is_comment = open == '(' && c == '#' && holds(std::string_view(" \t\n"), text[at - 1]);
        const auto length = is_comment ? text.substr(at).find('\n') : construct_length(text.substr(at), depth + 1);
        if (length == std::string_view::npos) break;
        at += length;
    }
    return std::string_view::npos;
}

std::size_t construct_length(std::string_view text, int depth) {
    constexpr auto never = std::string_view::npos;
    const auto plus_one = [](std::size_t length) { return length == never ? never : length + 1; };
    if (text[0] == '\\') return std::min<std::size_t>(2, text.size());
    if (text[0] == '\'') return plus_one(text.find('\'', 1));
    if (text[0] == '"' || text[0] == '`') return quoted_length(text, 1, text[0], depth);
    if (text[0] != '$' || text.size() == 1) return 1;
    if (text[1] == '\'') return quoted_length(text, 2, '\'', depth);
    if (holds(std::string_view("({["), text[1])) return plus_one(bracket_length(text.substr(1), depth));
    return holds(std::string_view("@*#?!$-0123456789"), text[1]) ? 2 : 1 + name_length(text.substr(1));
}

}  // namespace tilebind
