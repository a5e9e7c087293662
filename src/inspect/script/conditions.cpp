#include "script/conditions.hpp"

#include "base/text.hpp"
#include "script/arithmetic.hpp"
#include "script/expansion.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

Truth is_filled(const std::string& value) {
    return is_one_mark(value) && !has_known_shape(value) ? Truth() : !value.empty();
}

Truth compared(std::span<const std::string> words, bool is_extended, ShellVariables& variables) {
    const auto& sign = words[1];
    // An unknown word is still known not to be empty.
    if (is_among(sign, {"=", "==", "!="}) && words[2].empty())
        return sign == "!=" ? is_filled(words[0]) : negated(is_filled(words[0]));
    if (!is_known(words[0]) || !is_known(words[2])) return {};
    if (is_among(sign, {"=", "==", "!="})) {
        if (is_extended && holds(words[2], '(')) return {};
        variables.spend(words[0].size() * words[2].size());
        return (is_extended ? matches_pattern(words[2], words[0]) : words[0] == words[2]) == (sign != "!=");
    }
    const auto left = evaluate_arithmetic(words[0], variables);
    const auto right = evaluate_arithmetic(words[2], variables);
    // Only [[ ]] reckons, or reads a leading zero as octal.
    const bool are_numbers =
        is_extended || (leading_number(words[0], 10) == left && leading_number(words[2], 10) == right);
    if (!is_among(sign, {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}) || !left || !right || !are_numbers) return {};
    if (*left < *right) return is_among(sign, {"-ne", "-lt", "-le"});
    if (*left > *right) return is_among(sign, {"-ne", "-gt", "-ge"});
    return is_among(sign, {"-eq", "-le", "-ge"});
}

Truth tested(std::span<const std::string> words, bool is_extended, ShellVariables& variables, int depth) {
    if (depth > limits::nesting) return {};
    for (const bool is_or : {true, false}) {
        const std::string_view sign = is_or ? (is_extended ? "||" : "-o") : (is_extended ? "&&" : "-a");
        int level = 0;
        for (std::size_t at = 0; at + 1 < words.size(); ++at) {
            if (words[at] == "(") ++level;
            if (words[at] == ")") --level;
            if (at == 0 || level != 0 || words[at] != sign) continue;
            const auto left = tested(words.first(at), is_extended, variables, depth + 1);
            const auto right = tested(words.subspan(at + 1), is_extended, variables, depth + 1);
            // One true side decides an "or", and one false side an "and", whatever the other is.
            if (left == is_or || right == is_or) return is_or;
            return left && right ? Truth(!is_or) : Truth();
        }
    }
    if (words.size() < 2) return words.empty() ? Truth(false) : is_filled(words[0]);
    if (words[0] == "!") return negated(tested(words.subspan(1), is_extended, variables, depth + 1));
    if (words[0] == "(" && words.back() == ")")
        return tested(words.subspan(1, words.size() - 2), is_extended, variables, depth + 1);
    if (words.size() == 2 && words[0] == "-n") return is_filled(words[1]);
    if (words.size() == 2 && words[0] == "-z") return negated(is_filled(words[1]));
    return words.size() == 3 ? compared(words, is_extended, variables) : Truth();
}

}  // namespace

Truth evaluate_test(std::span<const std::string> words, bool is_extended, ShellVariables& variables) {
    return tested(words, is_extended, variables, 0);
}

}  // namespace tilebind
