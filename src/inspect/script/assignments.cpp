// The commands that set a shell's variables.
#include "base/text.hpp"
#include "script/shell.hpp"

namespace tilebind {
namespace {

using Attribute = ShellVariable::Attribute;

/// Each round copies a growing array, so the work would be quadratic.
constexpr std::size_t most_items_in_loop = 128;

/// The words between the brackets of an array's value.
std::vector<std::string> listed_words(std::string_view list) {
    std::vector<std::string> words(1);
    while (!list.empty()) {
        const bool is_comment = list[0] == '#' && words.back().empty();
        const auto piece = list.substr(0, is_comment ? list.find('\n') : construct_length(list));
        list.remove_prefix(piece.size());
        if (is_comment || piece == "\\\n") continue;
        if (piece != " " && piece != "\t" && piece != "\n")
            words.back() += piece;
        else if (!words.back().empty())
            words.emplace_back();
    }
    if (words.back().empty()) words.pop_back();
    return words;
}

/// What the flags of `declare` make of a variable that had `before`.
Attribute attribute_under(std::string_view set, std::string_view cleared, Attribute before) {
    if (holds(set, 'n')) return Attribute::reference;
    if (set.find_first_not_of("aAgirtx") != std::string_view::npos) return Attribute::opaque;
    if (holds(set, 'i')) return Attribute::integer;
    return holds(cleared, 'i') && before == Attribute::integer ? Attribute::none : before;
}

}  // namespace

std::size_t target_length(std::string_view typed) {
    auto at = name_length(typed);
    if (at == 0) return 0;
    if (typed.substr(at).starts_with('[')) at += std::min(bracket_length(typed.substr(at)), typed.size() - at);
    if (typed.substr(at).starts_with('+')) ++at;
    return typed.substr(at).starts_with('=') ? at + 1 : 0;
}

void Shell::put_item(std::string_view subscript, std::string value, bool appends, ShellVariable& variable) {
    const auto index = variable.is_associative ? 0 : expander_.number(subscript);
    const auto key = variable.is_associative ? expander_.text(subscript) : std::to_string(index.value_or(0));
    const auto earlier = appends && variable.item(key) != nullptr ? *variable.item(key) : "";
    if (variable.attribute == Attribute::integer) {
        const auto sum = expander_.number(fmt::format("{}+({})", earlier, value.empty() ? "0" : value));
        value = sum ? std::to_string(*sum) : unknown_word(value);
    } else {
        value.insert(0, earlier);
    }
    variable.set_item(key, index >= 0 && is_known(key) ? std::move(value) : unknown_text(subscript));
}

void Shell::assign_list(std::string_view list, bool appends, ShellVariable& variable) {
    if (!appends) variable.items.clear();
    for (const auto& word : listed_words(list)) {
        if (const auto end = word.starts_with('[') ? word.find("]=") : 0; end > 0 && end < word.size()) {
            put_item(word.substr(1, end - 1), expander_.text(word.substr(end + 2)), appends, variable);
            continue;
        }
        for (auto& value : may_be_glob(word) ? Values{unknown_text(word)} : expander_.fields(word)) {
            const long long last = variable.items.empty() ? -1 : whole_number(variable.items.back().first).value_or(0);
            if (variable.attribute == Attribute::integer && !all_digits(value)) value = unknown_word(word);
            variable.set_item(std::to_string(last + 1), std::move(value));
        }
    }
}

void Shell::assign_typed(std::string_view typed, bool is_expanded) {
    const std::string name(typed.substr(0, name_length(typed)));
    const auto target = typed.substr(0, target_length(typed));
    const auto source = typed.substr(target.size());
    const bool appends = target.ends_with("+=");
    const auto* before = variables_.find(name);
    auto variable = before != nullptr ? *before : ShellVariable{};
    if (variable.attribute == Attribute::reference) give_up_on("declare -n " + name);
    if (!is_expanded && source.starts_with('(') && source.ends_with(')')) {
        assign_list(source.substr(1, source.size() - 2), appends, variable);
    } else {
        const auto subscript = target.substr(name.size(), target.size() - name.size() - (appends ? 2 : 1));
        put_item(subscript.empty() ? "0" : subscript.substr(1, subscript.size() - 2),
                 is_expanded ? std::string(source) : expander_.text(source), appends, variable);
    }
    if (variable.attribute == Attribute::overgrown && variable.has_known_items()) variable.attribute = Attribute::none;
    if (loops_ > 0 && variable.items.size() > most_items_in_loop) variable.attribute = Attribute::overgrown;
    if (variable.attribute == Attribute::overgrown || variable.attribute == Attribute::opaque)
        variable.items = {{"0", unknown_text("$" + name)}};
    variable.is_inherited = false;
    variable.is_exported = variable.is_exported || variables_.exports_on_assignment(name);
    variables_.put(name, std::move(variable));
}

void Shell::declare(const std::string& command, std::span<const std::string> typed) {
    std::string set;
    std::string cleared;
    std::vector<std::pair<std::string, bool>> entries;  // With whether each is a list, which is still as typed.
    // All values are expanded before the first is assigned.
    for (const auto& word : typed) {
        const auto target = word.substr(0, target_length(word));
        const bool is_list = word.substr(target.size()).starts_with('(');
        for (const auto& value :
             target.empty() ? expander_.fields(word) : Values{is_list ? word : expander_.text(word)}) {
            if (value.starts_with('-'))
                set += without(value, "-");
            else if (value.starts_with('+'))
                cleared += value.substr(1);
            else
                entries.emplace_back(value, is_list);
        }
    }
    // To another shell, a function is a script whose text is not at hand.
    if (holds(set, 'f'))
        for (const auto& entry : entries) variables_.write_file(entry.first, unknown_text(entry.first));
    if (set.find_first_of("fFp") != std::string::npos) return;
    if (command == "export" && holds(set, 'n')) cleared = "x";
    if (command == "export") set = "x";
    const bool is_local = !calls_.empty() && command != "export" && command != "readonly" && !holds(set, 'g');
    for (const auto& [entry, is_list] : entries) {
        const auto name = entry.substr(0, name_length(entry));
        if (name.empty()) continue;
        const auto* before = variables_.find(name);
        if (before == nullptr && entry == name && command == "export") {
            // A module may have set it, so it stays unknown.
            variables_.export_later(name, cleared.empty());
            continue;
        }
        auto variable = before != nullptr ? *before : ShellVariable{};
        if (is_local && !calls_.back().hidden.contains(name)) {
            calls_.back().hidden[name] = before != nullptr ? std::optional(*before) : std::nullopt;
            variable = {.items = {}, .is_exported = variable.is_exported};
        }
        variable.is_associative = variable.is_associative || holds(set, 'A');
        variable.is_exported = (variable.is_exported || holds(set, 'x')) && !holds(cleared, 'x');
        variable.attribute = attribute_under(set, cleared, variable.attribute);
        variables_.put(name, std::move(variable));
        if (holds(set, 'n'))
            variables_.forget(name);
        else if (target_length(entry) > 0)
            assign_typed(entry, !is_list);
    }
}

void Shell::read_into(std::span<const std::string> arguments) {
    std::string flags;
    Values names;
    for (const auto& argument : arguments) {
        if (argument.starts_with('-'))
            flags += argument;
        else
            names.push_back(argument);
    }
    const auto line = context_.input.substr(0, context_.input.find('\n'));
    const bool is_plain = flags.find_first_not_of("-ra") == std::string::npos && has_known_shape(line) &&
                          line.size() + 1 == context_.input.size() && !holds(line, '\\');
    variables_.assign("REPLY", line);
    const auto values = expander_.fields("$REPLY");
    for (std::size_t at = 0; at < names.size(); ++at) {
        if (name_length(names[at]) != names[at].size() || names[at].empty()) continue;
        if (is_plain && holds(flags, 'a'))
            assign_typed(names[at] + "=($REPLY)");
        else if (is_plain && values.size() == names.size())
            variables_.assign(names[at], values[at]);
        else
            variables_.forget(names[at]);
    }
}

void Shell::unset(const std::string& name) {
    if (name_length(name) == name.size())
        variables_.put(name, ShellVariable{});
    else if (name_length(name) > 0)
        variables_.forget(name.substr(0, name_length(name)));
}

}  // namespace tilebind
