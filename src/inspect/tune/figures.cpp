#include "tune/figures.hpp"

#include <charconv>
#include <cmath>
#include <regex>

#include "base/text.hpp"

namespace tilebind {
namespace {

/// The library's matcher recurses for each character, so a very long line would overflow the stack.
constexpr std::size_t longest_line = 2000;

std::optional<double> number_of(std::string_view match) {
    // Commas stand between thousands.
    const auto digits = without(trim(match), ",");
    double number = 0;
    const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return result.ec == std::errc() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

struct FigurePattern::Compiled {
    std::regex regex;
};

FigurePattern::FigurePattern(const std::string& pattern) {
    constexpr const char* example = "'([0-9.]+) it/s'";
    try {
        compiled_ = std::make_shared<Compiled>(Compiled{std::regex(pattern)});
    } catch (const std::regex_error&) {
        refuse("--score {} is no regular expression; write one with a group for the figure, such as {}", shown(pattern),
               example);
    }
    if (pattern.empty() || compiled_->regex.mark_count() > 1)
        refuse("--score {} needs one group, for the figure, as in {}; write any other as (?:...)", shown(pattern),
               example);
}

std::vector<double> FigurePattern::figures_in(std::string_view line) const {
    line = line.substr(0, longest_line);
    const auto& regex = compiled_->regex;
    std::vector<double> figures;
    for (std::cregex_iterator match(line.begin(), line.end(), regex); match != std::cregex_iterator(); ++match)
        if (const auto figure = number_of(match->str(regex.mark_count()))) figures.push_back(*figure);
    return figures;
}

}  // namespace tilebind
