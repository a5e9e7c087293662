#include "script/expansion.hpp"

#include <fnmatch.h>

#include <climits>

#include "base/text.hpp"
#include "script/arithmetic.hpp"
#include "script/braces.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Matching at every place takes more than linear time.
constexpr std::size_t longest_edited = 1024;

/// `${#name[subscript]operation}`, taken apart.
struct Parameter {
    char prefix = 0;
    std::string name;
    std::string_view subscript;
    std::string_view operation;

    [[nodiscard]] bool is_list() const { return name == "@" || name == "*" || subscript == "@" || subscript == "*"; }
};

Parameter parameter_of(std::string_view source) {
    auto rest = source.starts_with("${") ? source.substr(2, source.size() - 3) : source.substr(1);
    Parameter parameter;
    if (rest.size() > 1 && (rest[0] == '#' || rest[0] == '!')) {
        parameter.prefix = rest[0];
        rest.remove_prefix(1);
    }
    const auto digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    parameter.name = rest.substr(0, std::max<std::size_t>({name_length(rest), digits, 1}));
    rest.remove_prefix(parameter.name.size());
    if (const auto length = rest.starts_with('[') ? bracket_length(rest) : 0; length > 2 && length <= rest.size()) {
        parameter.subscript = rest.substr(1, length - 2);
        rest.remove_prefix(length);
    }
    parameter.operation = rest;
    return parameter;
}

/// Around the first `separator` that is not quoted.
std::pair<std::string_view, std::optional<std::string_view>> halves(std::string_view text, char separator) {
    for (std::size_t at = 0; at < text.size(); at += std::min(construct_length(text.substr(at)), text.size()))
        if (text[at] == separator) return {text.substr(0, at), text.substr(at + 1)};
    return {text, std::nullopt};
}

std::string trimmed_by(const std::string& value, const std::string& pattern, bool at_start, bool longest) {
    for (std::size_t step = 0; step <= value.size(); ++step) {
        const auto length = longest ? value.size() - step : step;
        if (matches_pattern(pattern, value.substr(at_start ? 0 : value.size() - length, length)))
            return value.substr(at_start ? length : 0, value.size() - length);
    }
    return value;
}

std::string replaced_in(std::string value, const std::string& pattern, const std::string& replacement, bool all) {
    std::string result;
    for (bool more = true; !value.empty();) {
        auto rest = more ? trimmed_by(value, pattern, true, true) : value;
        const bool found = rest.size() < value.size();
        result += found ? replacement : value.substr(0, 1);
        value = found ? std::move(rest) : value.substr(1);
        more = more && (all || !found);
    }
    return result;
}

/// The range of `${name:offset:length}` among `size` items or characters.
std::pair<long long, long long> slice_of(long long size, long long offset, long long length) {
    const auto start = offset < -size ? size : std::min(offset < 0 ? size + offset : offset, size);
    const auto count = std::clamp(length, -size, size);
    return {start, std::clamp(count < 0 ? size + count : start + count, start, size)};
}

}  // namespace

bool may_be_glob(std::string_view typed) {
    while (!typed.empty() && typed[0] != '*' && typed[0] != '?')
        typed.remove_prefix(std::min(construct_length(typed), typed.size()));
    return !typed.empty();
}

bool matches_pattern(const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string unescaped(std::string_view text) {
    std::string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto known = text[at] == '\\' && at + 1 < text.size() ? std::string_view("nt\\'\"").find(text[at + 1])
                                                                    : std::string_view::npos;
        if (text[at] != '\\') {
            result += text[at];
        } else if (known != std::string_view::npos) {
            result += std::string_view("\n\t\\'\"")[known];
            ++at;
        } else {
            result += unknown_text("\\");
        }
    }
    return result;
}

std::string Expander::separators() const {
    const auto* variable = variables_.find("IFS");
    return variable != nullptr && !variable->items.empty() ? variables_.value("IFS") : " \t\n";
}

std::optional<Expander::Items> Expander::look_up(const std::string& name, std::string_view subscript,
                                                 std::string_view source) {
    const bool is_argument = (all_digits(name) && name != "0") || name == "@" || name == "*" || name == "#";
    const bool is_list = name == "@" || name == "*" || subscript == "@" || subscript == "*";
    // The subscript may assign, so it comes before the variable is read.
    const auto* variable = variables_.find(is_argument ? "@" : name);
    const bool by_text = variable != nullptr && variable->is_associative;
    auto key = is_argument ? name : by_text ? text(subscript) : "0";
    auto index = subscript.empty() || is_list || by_text ? 0 : number(subscript);
    variable = variables_.find(is_argument ? "@" : name);
    if (variable == nullptr)
        return name_length(name) > 0 || is_argument ? std::nullopt : std::optional(Items{unknown_word(source)});
    const bool is_plain = subscript.empty() && name != "#";
    if (!is_list && !is_plain && (!index || !is_known(key) || !variable->has_known_items()))
        return Items{unknown_text(source)};
    if (name == "#") return Items{std::to_string(variable->items.size())};
    if (index && *index != 0) key = std::to_string(*index < 0 ? *index + count_of(variable->items) : *index);
    Items items;
    for (const auto& [own, value] : variable->items) {
        if (!is_list && own != key) continue;
        // Messages and the better line then name the variable, and not what it was set from.
        const bool renamed = !is_list && !is_argument && is_one_mark(value);
        if (renamed)
            items.push_back(has_known_shape(value) ? unknown_word(source) : unknown_text(source));
        else
            items.push_back(value);
    }
    return items;
}

std::optional<Expander::Items> Expander::edited(Items items, std::string_view operation, bool is_list,
                                                int first_index) {
    const char sign = operation[0];
    const bool twice = operation.size() > 1 && operation[1] == sign;
    const auto [first, second] = halves(operation.substr(twice && sign != ':' ? 2 : 1), sign == ':' ? ':' : '/');
    const auto offset = sign == ':' ? number(first) : 0;
    const auto length = sign == ':' && second ? number(*second) : LLONG_MAX;
    if (!offset || !length || *offset < -limits::cpus) return std::nullopt;
    if (sign == ':' && is_list) {
        const auto [start, end] = slice_of(count_of(items), *offset > 0 ? *offset - first_index : *offset, *length);
        return Items(items.begin() + start, items.begin() + end);
    }
    const auto wanted = sign == ':' ? "" : pattern(sign == '/' ? first : operation.substr(twice ? 2 : 1));
    for (auto& item : items) {
        if (!is_known(item) || !is_known(wanted) || std::max(item.size(), wanted.size()) > longest_edited)
            return std::nullopt;
        variables_.spend(item.size() * item.size() * (sign == '/' ? 16 : 1));
        const auto [start, end] = slice_of(count_of(item), *offset, *length);
        if (sign == ':')
            item = item.substr(start, end - start);
        else if (sign == '#' || sign == '%')
            item = trimmed_by(item, wanted, sign == '#', twice);
        else if (sign == '/' && !first.starts_with('#') && !first.starts_with('%'))
            item = replaced_in(item, wanted, text(second.value_or("")), twice);
        else if (operation == "^^" || operation == ",,")
            item = sign == '^' ? upper(item) : lower(item);
        else
            return std::nullopt;
    }
    return items;
}

void Expander::expand_parameter(std::string_view source, bool quoted, Pieces& pieces) {
    const auto kind = quoted ? Piece::Kind::quoted : Piece::Kind::expanded;
    auto parameter = parameter_of(source);
    auto& [prefix, name, subscript, operation] = parameter;
    const auto give_up = [&] { pieces.push_back({unknown_text(source), kind}); };
    const bool is_list = parameter.is_list();
    if (prefix == '!' && !is_list) {
        name = variables_.value(name);
        if (name.empty() || name_length(name) != name.size()) return give_up();
    }
    auto items = look_up(name, subscript, source);
    const auto test = operation.substr(operation.starts_with(':') ? 1 : 0);
    if (!test.empty() && holds(std::string_view("-=+?"), test[0])) {
        const bool tests_empty = operation.starts_with(':');
        if (!items && test[0] == '?') return give_up();
        if (!items && test[0] != '+') variables_.defaulted.insert(name);
        const auto whole = items ? fmt::format("{}", fmt::join(*items, " ")) : "";
        if (is_one_mark(whole) && !has_known_shape(whole) && test[0] == '+') return give_up();
        const bool is_absent = !items || items->empty() || (tests_empty && whole.empty());
        if (is_absent && test[0] == '=') {
            items = {text(test.substr(1))};
            variables_.assign(name, items->front());
        } else if (is_absent != (test[0] == '+')) {
            const auto start = pieces.size();
            expand(test.substr(1), quoted ? Quoting::double_quotes : Quoting::none, pieces);
            for (auto at = start; at < pieces.size(); ++at)
                if (pieces[at].kind == Piece::Kind::literal) pieces[at].kind = kind;
            return;
        } else if (is_absent) {
            return;
        }
    } else if (items && !operation.empty()) {
        items = edited(std::move(*items), operation, is_list, subscript.empty() ? 1 : 0);
    }
    if (!items) return give_up();
    if (prefix == '#' || (prefix == '!' && is_list)) {
        if (!std::ranges::all_of(*items, is_list ? has_known_shape : is_known)) return give_up();
        const auto length = items->empty() ? 0 : items->front().size();
        items = {std::to_string(is_list ? items->size() : length)};
        if (const auto* variable = variables_.find(name); prefix == '!' && variable != nullptr) {
            items->clear();
            for (const auto& item : variable->items) items->push_back(item.first);
        }
    }
    if (quoted && (name == "*" || subscript == "*"))
        items = {fmt::format("{}", fmt::join(*items, separators().substr(0, 1)))};
    for (const auto& item : *items) {
        if (&item != &items->front()) pieces.push_back({" ", Piece::Kind::next_item});
        pieces.push_back({item, kind});
    }
}

void Expander::expand_dollar(std::string_view source, bool quoted, Pieces& pieces) {
    const auto kind = quoted ? Piece::Kind::quoted : Piece::Kind::expanded;
    const bool is_sum =
        source.starts_with("$((") && source.size() > 4 && bracket_length(source.substr(2)) == source.size() - 3;
    if (is_sum || source.starts_with("$[")) {
        const auto value = number(source.substr(2, source.size() - 3));
        return pieces.push_back({value ? std::to_string(*value) : unknown_word(source), kind});
    }
    if (source[0] != '`' && !source.starts_with("$(")) return expand_parameter(source, quoted, pieces);
    std::string commands(source.substr(source[0] == '`' ? 1 : 2));
    commands.pop_back();
    for (std::size_t at = 0; source[0] == '`' && at + 1 < commands.size(); ++at)
        if (commands[at] == '\\' && holds(std::string_view("$`\\"), commands[at + 1])) commands.erase(at, 1);
    auto output = substitute_(commands);
    output.erase(output.find_last_not_of('\n') + 1);
    if (!has_known_shape(output) && (is_one_mark(output) || holds(output, '\n'))) output = unknown_text(source);
    pieces.push_back({std::move(output), kind});
}

void Expander::expand(std::string_view typed, Quoting quoting, Pieces& pieces) {
    const bool quoted = quoting != Quoting::none;
    const auto plain_kind = quoted ? Piece::Kind::quoted : Piece::Kind::literal;
    const std::string_view special = quoting == Quoting::none       ? "\\$`\"'"
                                     : quoting == Quoting::document ? "\\$`"
                                                                    : "\\$`\"";
    if (depth_ >= limits::nesting) return pieces.push_back({unknown_text(typed), plain_kind});
    variables_.spend(32 + 4 * typed.size());
    ++depth_;
    while (!typed.empty()) {
        const bool is_plain = !holds(special, typed[0]) || (quoted && typed.starts_with("$'"));
        const auto length =
            is_plain ? std::min(typed.find_first_of(special, 1), typed.size()) : construct_length(typed);
        const auto piece = typed.substr(0, length);
        typed.remove_prefix(piece.size());
        if (length == std::string_view::npos) {
            pieces.push_back({unknown_text(piece), plain_kind});
        } else if (is_plain || piece.size() == 1) {
            pieces.push_back({std::string(piece), plain_kind});
        } else if (piece[0] == '\\') {
            const bool escapes = !quoted || holds(special, piece[1]);
            if (piece[1] != '\n') pieces.push_back({std::string(piece.substr(escapes ? 1 : 0)), Piece::Kind::quoted});
        } else if (piece[0] == '"') {
            // An empty list makes no word, though it is quoted.
            const bool is_list =
                piece == "\"$@\"" || (piece.starts_with("\"${") && piece.find('@') != std::string::npos);
            if (!is_list) pieces.push_back({"", Piece::Kind::quoted});
            expand(piece.substr(1, piece.size() - 2), Quoting::double_quotes, pieces);
        } else if (piece[0] == '\'') {
            pieces.push_back({std::string(piece.substr(1, piece.size() - 2)), Piece::Kind::quoted});
        } else if (piece.starts_with("$'")) {
            pieces.push_back({unescaped(piece.substr(2, piece.size() - 3)), Piece::Kind::quoted});
        } else {
            expand_dollar(piece, quoted, pieces);
        }
    }
    --depth_;
}

void Expander::split_fields(const Pieces& pieces, Items& fields) {
    const auto between = separators();
    bool is_open = false;
    bool after_blank = false;  // Blanks beside another separator belong to it.
    const auto add = [&](std::string_view text) {
        if (!is_open) fields.emplace_back();
        is_open = true;
        fields.back() += text;
        after_blank = false;
    };
    for (const auto& [text, kind] : pieces) {
        variables_.spend(text.size());
        if (kind == Piece::Kind::next_item) is_open = false;
        if (kind == Piece::Kind::literal || kind == Piece::Kind::quoted) add(text);
        if (kind != Piece::Kind::expanded) continue;
        for (const char& c : text) {
            if (!holds(between, c) || !is_known(between)) {
                add({&c, 1});
            } else if (c == ' ' || c == '\t' || c == '\n') {
                after_blank = after_blank || is_open;
                is_open = false;
            } else {
                if (!is_open && !after_blank) fields.emplace_back();
                is_open = false;
                after_blank = false;
            }
        }
    }
}

std::vector<std::string> Expander::fields(std::string_view typed) {
    Items all;
    for (const auto& word : expand_braces(typed)) {
        Pieces pieces;
        expand(word, Quoting::none, pieces);
        split_fields(pieces, all);
    }
    variables_.spend(256 * all.size());
    return all;
}

std::string Expander::text(std::string_view typed) {
    Pieces pieces;
    expand(typed, Quoting::none, pieces);
    std::string whole;
    for (const auto& piece : pieces) whole += piece.text;
    return whole;
}

std::string Expander::pattern(std::string_view typed) {
    Pieces pieces;
    expand(typed, Quoting::none, pieces);
    std::string whole;
    for (const auto& piece : pieces)
        for (const char c : piece.text) {
            variables_.spend(1);
            if (piece.kind == Piece::Kind::quoted && holds(std::string_view("*?[]\\("), c)) whole += '\\';
            whole += c;
        }
    return whole;
}

std::string Expander::document(std::string_view lines) {
    Pieces pieces;
    expand(lines, Quoting::document, pieces);
    std::string whole;
    for (const auto& piece : pieces) whole += piece.text;
    variables_.spend(whole.size());
    return whole;
}

std::optional<long long> Expander::number(std::string_view expression) {
    return evaluate_arithmetic(without(document(expression), "\""), variables_);
}

}  // namespace tilebind
