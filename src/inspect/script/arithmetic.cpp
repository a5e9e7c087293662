#include "script/arithmetic.hpp"

#include <array>
#include <charconv>
#include <climits>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Number = std::optional<long long>;

/// By rising precedence.
const Table<Names> binary_signs{
    {"||"},       {"&&"},     {"|"},           {"^"}, {"&"}, {"==", "!="}, {"<=", ">=", "<", ">"},
    {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}, {"**"}};

/// Overflow wraps around, as in bash.
Number applied(std::string_view sign, Number left, Number right) {
    if (!left || !right) return std::nullopt;
    const long long a = *left;
    const long long b = *right;
    const auto x = static_cast<unsigned long long>(a);
    const auto y = static_cast<unsigned long long>(b);
    if (sign == "/" || sign == "%") {
        if (b == 0 || (a == LLONG_MIN && b == -1)) return std::nullopt;
        return sign == "/" ? a / b : a % b;
    }
    if (sign == "**") {
        unsigned long long power = 1;
        auto base = x;
        for (auto rest = y; rest > 0; rest /= 2) {
            if (rest % 2 != 0) power *= base;
            base *= base;
        }
        return b < 0 ? std::nullopt : Number(power);
    }
    const std::array<std::pair<std::string_view, long long>, 16> results{{{"+", x + y},
                                                                          {"-", x - y},
                                                                          {"*", x * y},
                                                                          {"<<", x << y % 64},
                                                                          {">>", a >> y % 64},
                                                                          {"&", a & b},
                                                                          {"|", a | b},
                                                                          {"^", a ^ b},
                                                                          {"<", a < b},
                                                                          {">", a > b},
                                                                          {"<=", a <= b},
                                                                          {">=", a >= b},
                                                                          {"==", a == b},
                                                                          {"!=", a != b},
                                                                          {"&&", a != 0 && b != 0},
                                                                          {"||", a != 0 || b != 0}}};
    for (const auto& [name, result] : results)
        if (name == sign) return result;
    return std::nullopt;
}

Number literal_number(std::string_view text) {
    int base = 10;
    if (const auto hash = text.find('#'); hash != std::string_view::npos) {
        base = whole_number(text.substr(0, hash)).value_or(0);
        text.remove_prefix(hash + 1);
    } else if (text.size() > 1 && text[0] == '0') {
        base = text[1] == 'x' || text[1] == 'X' ? 16 : 8;
        text.remove_prefix(base == 16 ? 2 : 1);
    }
    if (base < 2 || base > 36) return std::nullopt;
    long long number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    return error == std::errc() && end == text.data() + text.size() ? Number(number) : std::nullopt;
}

class Calculator {
  public:
    Calculator(std::string_view text, ShellVariables& variables, int depth)
        : rest_(text), variables_(variables), depth_(depth) {}

    Number result() {
        const auto value = next_sign().empty() && rest_.empty() ? 0 : sequence();
        return next_sign().empty() && rest_.empty() ? value : std::nullopt;
    }

  private:
    struct Place {
        std::string name;
        Number index = 0;
    };

    std::string_view next_sign() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
        if (rest_.empty() || !holds(std::string_view("+-*/%<>=!&|^~?:,()[]"), rest_[0])) return "";
        for (const std::size_t length : {3, 2})
            if (is_among(rest_.substr(0, length), {"<<=", ">>=", "**", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
                                                   "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="}))
                return rest_.substr(0, length);
        return rest_.substr(0, 1);
    }

    bool accept(std::string_view sign) {
        if (next_sign() != sign) return false;
        rest_.remove_prefix(sign.size());
        return true;
    }

    /// Reads an operand that takes effect only if `taken`, which may be unknown.
    Number guarded(Number taken, auto read) {
        const auto outer = is_live_;
        if (taken == 0) is_live_ = 0;
        if (!taken && is_live_ != 0) is_live_.reset();
        ++depth_;
        const auto value = depth_ < limits::nesting ? read() : std::nullopt;
        --depth_;
        is_live_ = outer;
        return value;
    }

    Number load(const Place& place) {
        const auto* variable = variables_.find(place.name);
        if (variable == nullptr || !place.index || !variable->has_known_items() || variable->is_associative)
            return std::nullopt;
        const auto* item = variable->item(std::to_string(*place.index));
        return item == nullptr ? 0 : evaluate_arithmetic(std::string(*item), variables_, depth_ + 1);
    }

    Number store(const Place& place, Number value) {
        if (is_live_ && *is_live_ != 0 && value && place.index)
            variables_.assign(place.name, std::to_string(*value), std::to_string(*place.index));
        else if (is_live_ != 0)
            variables_.forget(place.name);
        return value;
    }

    Place take_place() {
        next_sign();
        Place place{std::string(rest_.substr(0, name_length(rest_)))};
        rest_.remove_prefix(place.name.size());
        if (!accept("[")) return place;
        place.index = guarded(1, [&] { return sequence(); });
        if (!accept("]") || place.index < 0) place.index.reset();
        return place;
    }

    Number variable_operand() {
        const auto place = take_place();
        const auto sign = next_sign();
        if (accept("++") || accept("--")) {
            const auto before = load(place);
            store(place, applied(sign.substr(1), before, 1));
            return before;
        }
        if (!sign.ends_with('=') || is_among(sign, {"==", "!=", "<=", ">="})) return load(place);
        accept(sign);
        const auto value = guarded(1, [&] { return conditional(); });
        return store(place, sign == "=" ? value : applied(sign.substr(0, sign.size() - 1), load(place), value));
    }

    Number operand() {
        const auto sign = next_sign();
        if (is_among(sign, {"++", "--"}) && name_length(rest_.substr(2)) > 0 && accept(sign)) {
            const auto place = take_place();
            return store(place, applied(sign.substr(1), load(place), 1));
        }
        if (accept("(")) {
            const auto value = guarded(1, [&] { return sequence(); });
            return accept(")") ? value : std::nullopt;
        }
        if (!sign.empty()) {
            if (!is_among(sign, {"+", "-", "++", "--", "!", "~"})) return std::nullopt;
            rest_.remove_prefix(1);
            const auto value = guarded(1, [&] { return operand(); });
            if (sign == "!") return applied("==", value, 0);
            if (sign == "~") return applied("-", -1, value);
            return applied(sign.substr(0, 1), 0, value);
        }
        if (name_length(rest_) > 0) return variable_operand();
        const auto text = rest_.substr(0, rest_.find_first_of(" \t\n+-*/%<>=!&|^~?:,()[]"));
        rest_.remove_prefix(text.size());
        return literal_number(text);
    }

    Number binary(std::size_t level) {
        auto left = operand();
        for (;;) {
            auto sign = next_sign();
            if (sign == "++" || sign == "--") sign.remove_suffix(1);
            auto own = level;
            while (own < binary_signs.size() && !is_among(sign, std::data(binary_signs)[own])) ++own;
            if (sign.empty() || own == binary_signs.size()) return left;
            rest_.remove_prefix(sign.size());
            Number taken = 1;
            if (sign == "&&") taken = left;
            if (sign == "||") taken = applied("==", left, 0);
            const auto right = guarded(taken, [&] { return binary(sign == "**" ? own : own + 1); });
            left = applied(sign, left, taken == 0 ? 0 : right);
        }
    }

    Number conditional() {
        const auto condition = binary(0);
        if (!accept("?")) return condition;
        const auto yes = guarded(condition, [&] { return sequence(); });
        if (!accept(":")) return std::nullopt;
        const auto no = guarded(applied("==", condition, 0), [&] { return conditional(); });
        if (!condition) return std::nullopt;
        return *condition != 0 ? yes : no;
    }

    Number sequence() {
        auto value = conditional();
        while (accept(",")) value = conditional();
        return value;
    }

    std::string_view rest_;
    ShellVariables& variables_;
    int depth_;
    Number is_live_ = 1;
};

}  // namespace

std::optional<long long> evaluate_arithmetic(std::string_view expression, ShellVariables& variables, int depth) {
    if (all_digits(expression)) return literal_number(expression);
    variables.spend(64 * (expression.size() + 1));
    return depth < limits::nesting ? Calculator(expression, variables, depth).result() : std::nullopt;
}

}  // namespace tilebind
