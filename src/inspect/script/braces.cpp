#include "script/braces.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "script/shell_words.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::size_t most_words = 4096;

std::vector<std::string> brace_range(std::string_view inside) {
    const auto parts = split_nonempty(inside, '.');
    if (!has_text(inside, "..") || parts.size() < 2 || parts.size() > 3) return {};
    std::vector<int> numbers;
    std::size_t width = 0;
    for (const auto part : parts) {
        const auto number = whole_number(part.substr(part.starts_with('-') ? 1 : 0));
        if (!number) return {unknown_text(fmt::format("{{{}}}", inside))};
        numbers.push_back(part.starts_with('-') ? -*number : *number);
        if (numbers.size() < 3 && part.size() > 1 && part[0] == '0') width = std::max(parts[0].size(), parts[1].size());
    }
    const int step = numbers.size() == 3 ? std::max(1, std::abs(numbers[2])) : 1;
    return number_sequence(numbers[0], numbers[0] <= numbers[1] ? step : -step, numbers[1], width);
}

/// None if the braces are plain text.
std::vector<std::string> brace_choices(std::string_view inside) {
    std::vector<std::string> choices(1);
    for (auto rest = inside; !rest.empty();) {
        const auto piece = rest.substr(0, rest[0] == '{' ? bracket_length(rest) : construct_length(rest));
        if (piece == ",")
            choices.emplace_back();
        else
            choices.back() += piece;
        rest.remove_prefix(piece.size());
    }
    return choices.size() > 1 ? choices : brace_range(inside);
}

/// False past the limits.
bool add_brace_words(std::string_view typed, int depth, std::size_t& room, std::vector<std::string>& words) {
    if (depth > limits::nesting || words.size() > most_words || typed.size() > room) return false;
    room -= typed.size();
    for (std::size_t at = 0; at < typed.size();) {
        const auto rest = typed.substr(at);
        const auto piece = rest.substr(0, rest[0] == '{' ? bracket_length(rest) : construct_length(rest));
        const bool is_closed = piece.starts_with('{') && piece.ends_with('}');
        const auto choices = is_closed ? brace_choices(piece.substr(1, piece.size() - 2)) : std::vector<std::string>{};
        if (!choices.empty())
            return std::ranges::all_of(choices, [&](const std::string& choice) {
                return add_brace_words(fmt::format("{}{}{}", typed.substr(0, at), choice, rest.substr(piece.size())),
                                       depth + 1, room, words);
            });
        at += piece.size();
    }
    words.emplace_back(typed);
    return true;
}

}  // namespace

std::vector<std::string> expand_braces(std::string_view typed) {
    std::vector<std::string> words;
    auto room = limits::line_bytes;
    if (!holds(typed, '{')) return {std::string(typed)};
    return add_brace_words(typed, 0, room, words) ? words : std::vector{unknown_text(typed)};
}

std::vector<std::string> number_sequence(long long first, long long step, long long last, std::size_t width) {
    if (step == 0 || (last - first) / step >= static_cast<long long>(most_words) || width > 20)
        return {unknown_text(fmt::format("{{{}..{}}}", first, last))};
    std::vector<std::string> numbers;
    for (auto number = first; step > 0 ? number <= last : number >= last; number += step)
        numbers.push_back(fmt::format("{:0{}}", number, std::max<std::size_t>(width, 1)));
    return numbers;
}

}  // namespace tilebind
