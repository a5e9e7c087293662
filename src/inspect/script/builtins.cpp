// The shell's simple commands: assignments, builtins and functions.
#include "base/text.hpp"
#include "script/arithmetic.hpp"
#include "script/shell.hpp"
#include "script/utilities.hpp"

namespace tilebind {
namespace {

/// The length of "NAME=", "NAME+=" or "NAME[KEY]=" at the start of a word; 0 if it is no assignment.
std::size_t target_length(std::string_view typed) {
    auto at = name_length(typed);
    if (at == 0) return 0;
    if (typed.substr(at).starts_with('[')) at += std::min(bracket_length(typed.substr(at)), typed.size() - at);
    if (typed.substr(at).starts_with('+')) ++at;
    return typed.substr(at).starts_with('=') ? at + 1 : 0;
}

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

}  // namespace

std::optional<ScriptCall> script_called(std::span<const Word> words, const ShellVariables& variables) {
    bool is_inline = false;
    if (is_shell(words[0].text))
        for (words = words.subspan(1); !words.empty() && words[0].text.starts_with('-'); words = words.subspan(1)) {
            if (words[0].text.starts_with("--")) continue;
            is_inline = is_inline || holds(words[0].text, 'c');
            if (words[0].text.ends_with('o') && words.size() > 1) words = words.subspan(1);
        }
    if (words.empty() || (!is_inline && variables.script(words[0].value()) == nullptr)) return std::nullopt;
    ScriptCall call{is_inline ? words[0].value() : *variables.script(words[0].value()), {}};
    for (const auto& word : words.subspan(is_inline ? 1 : 0)) call.arguments.push_back(word.value());
    if (call.arguments.empty()) call.arguments.emplace_back("bash");
    return call;
}

void Shell::assign_typed(std::string_view typed, bool is_expanded) {
    const std::string name(typed.substr(0, name_length(typed)));
    const auto target = typed.substr(0, target_length(typed));
    const auto source = typed.substr(target.size());
    const bool appends = target.ends_with("+=");
    const auto* before = variables_.find(name);
    auto variable = before != nullptr ? *before : ShellVariable{};
    const auto put = [&](std::string_view subscript, std::string value) {
        const auto index = variable.is_associative ? 0 : expander_.number(subscript);
        const auto key = variable.is_associative ? expander_.text(subscript) : std::to_string(index.value_or(0));
        if (appends && variable.item(key) != nullptr) value.insert(0, *variable.item(key));
        variable.set_item(key, index >= 0 && is_known(key) ? std::move(value) : unknown_text(typed));
    };
    if (!is_expanded && source.starts_with('(') && source.ends_with(')')) {
        if (!appends) variable.items.clear();
        for (const auto& word : listed_words(source.substr(1, source.size() - 2))) {
            if (const auto end = word.starts_with('[') ? word.find("]=") : 0; end > 0 && end < word.size()) {
                put(word.substr(1, end - 1), expander_.text(word.substr(end + 2)));
                continue;
            }
            for (auto& value : may_be_glob(word) ? Values{unknown_text(word)} : expander_.fields(word)) {
                const long long last =
                    variable.items.empty() ? -1 : whole_number(variable.items.back().first).value_or(0);
                variable.set_item(std::to_string(last + 1), std::move(value));
            }
        }
    } else {
        const auto subscript = target.substr(name.size(), target.size() - name.size() - (appends ? 2 : 1));
        put(subscript.empty() ? "0" : subscript.substr(1, subscript.size() - 2),
            is_expanded ? std::string(source) : expander_.text(source));
    }
    variable.is_inherited = false;
    variable.is_exported = variable.is_exported || exports_all_;
    variables_.put(name, std::move(variable));
}

void Shell::declare(const std::string& command, std::span<const std::string> typed) {
    std::string flags = command == "export" ? "x" : "";
    std::vector<std::pair<std::string, bool>> entries;  // With whether each is a list, which is still as typed.
    // All values are expanded before the first is assigned.
    for (const auto& word : typed) {
        const auto target = word.substr(0, target_length(word));
        const bool is_list = word.substr(target.size()).starts_with('(');
        for (const auto& value :
             target.empty() ? expander_.fields(word) : Values{is_list ? word : expander_.text(word)}) {
            if (value.starts_with('-'))
                flags += value;
            else
                entries.emplace_back(value, is_list);
        }
    }
    // To another shell, a function is a script whose text is not at hand.
    if (holds(flags, 'f'))
        for (const auto& entry : entries) variables_.write_file(entry.first, unknown_text(entry.first));
    if (holds(flags, 'f') || holds(flags, 'p')) return;
    for (const auto& [entry, is_list] : entries) {
        const auto name = entry.substr(0, name_length(entry));
        if (name.empty()) continue;
        const auto* before = variables_.find(name);
        auto variable = before != nullptr ? *before : ShellVariable{};
        const bool is_local = !locals_.empty() && command != "export" && command != "readonly" && !holds(flags, 'g');
        if (is_local &&
            locals_.back().try_emplace(name, before != nullptr ? std::optional(*before) : std::nullopt).second)
            variable.items.clear();
        else if (before == nullptr && entry == name && command == "export")
            continue;
        variable.is_associative = variable.is_associative || holds(flags, 'A');
        variable.is_exported = (variable.is_exported || holds(flags, 'x')) && !holds(flags, 'n');
        variables_.put(name, std::move(variable));
        if (target_length(entry) > 0) assign_typed(entry, !is_list);
        if (holds(flags, 'i')) expander_.number(fmt::format("{0}={0}", name));
        if (command != "export" && flags.find_first_of("nlu") != std::string::npos) variables_.forget(name);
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

Truth Shell::run_test(std::span<const std::string> typed, const Values& values, bool is_extended) {
    if (typed.size() == 2 && typed[0] == "-z") {
        const auto name = without(typed[1], "\"${}");
        if (variables_.find(name) == nullptr) tested_for_unset_ = name;
    }
    return evaluate_test(values, is_extended, variables_);
}

bool Shell::run_builtin(const Values& values, Truth& status) {
    const auto& name = values[0];
    const auto rest = std::span(values).subspan(1);
    status = name != "false";
    if (is_among(name, {"exit", "return", "break", "continue"})) {
        flow_ = name == "exit"     ? Flow::out_of_script
                : name == "return" ? Flow::out_of_function
                : name == "break"  ? Flow::out_of_loop
                                   : Flow::next_round;
        status = rest.empty() || !is_known(rest[0]) ? Truth() : rest[0] == "0";
    } else if (name == "unset") {
        if (!holds(rest, "-f"))
            for (const auto& one : rest) unset(one);
    } else if (name == "let") {
        for (const auto& expression : rest) evaluate_arithmetic(expression, variables_);
        status.reset();
    } else if (name == "eval") {
        // Such as the lines with which conda sets itself up.
        if (rest.size() != 1 || !is_one_mark(rest[0])) status = run_text(joined(rest, " "));
    } else if (name == "shift") {
        variables_.set_arguments(expander_.fields(fmt::format("\"${{@:1+{}}}\"", rest.empty() ? "1" : rest[0])));
        if (const auto* left = variables_.find("@"); !left->has_known_items() && is_one_mark(left->items[0].second))
            variables_.forget("@");
    } else if (name == "set") {
        if (!rest.empty() && rest[0] == "--") variables_.set_arguments({rest.begin() + 1, rest.end()});
        for (const auto& flags : rest.first(rest.empty() || rest[0] == "--" ? 0 : 1))
            if (flags.find_first_of("-+") == 0 && holds(flags, 'a')) exports_all_ = flags[0] == '-';
    } else if (is_among(name, {"read", "mapfile", "readarray", "getopts"})) {
        if (name != "read") context_.input = unknown_text(name);
        read_into(rest);
        status.reset();
    } else if (name == "printf" && rest.size() > 1 && rest[0] == "-v") {
        variables_.forget(rest[1]);
    } else if (name == "setenv" && !rest.empty()) {
        declare("export", Values{shell_word(rest[0] + '=' + (rest.size() > 1 ? rest[1] : ""))});
    } else if (is_among(name, {"source", "."}) && !rest.empty() && variables_.script(rest[0]) != nullptr) {
        status = run_text(std::string(*variables_.script(rest[0])));
    } else {
        return is_among(name, {":", "true", "false"});
    }
    return true;
}

Truth Shell::call_function(const Statement& body, const Values& values) {
    const auto* outer = variables_.find("@");
    locals_.push_back({{"@", outer != nullptr ? std::optional(*outer) : std::nullopt}});
    Truth status;
    leavable([&] {
        variables_.set_arguments({values.begin() + 1, values.end()});
        status = run(body);
        if (may_have_left_) status.reset();
        for (auto& [name, variable] : locals_.back()) variables_.put(name, std::move(variable));
    });
    locals_.pop_back();
    if (flow_ == Flow::out_of_function) flow_ = Flow::onward;
    return status;
}

Truth Shell::run_words(const Statement& statement, std::vector<Word> own_variables, std::vector<Word> words) {
    Values values;
    for (const auto& word : words) values.push_back(word.value());
    if (values[0] == "time" && values.size() > 1 && (values[1] == "eval" || functions_.contains(values[1])))
        values.erase(values.begin());
    const auto name = values[0];
    if (const auto found = functions_.find(name); found != functions_.end())
        return call_function(*std::shared_ptr(found->second), values);
    if (name == "test" || (name == "[" && values.back() == "]" && statement.words.size() > 1)) {
        const int closing = name == "[" ? 1 : 0;
        return run_test(std::span(statement.words).subspan(1, statement.words.size() - 1 - closing),
                        {values.begin() + 1, values.end() - closing}, false);
    }
    if (Truth status; run_builtin(values, status)) return status;
    if (name == "exec" && values.size() == 1) return true;

    if (name == "wait") ++stretch_;
    auto command = context_;
    command.stretch = stretch_;
    command.words = std::move(own_variables);
    append(command.words, words);
    auto printed = visit_(command, variables_);
    if (!printed) printed = utility_output(values, context_.input, variables_);
    output_ += printed.value_or(is_among(name, {"cd", "module", "source", "."}) ? "" : unknown_text(words[0].text));
    if (name == "exec") flow_ = Flow::out_of_script;
    // A job whose setup fails does not get to its launch.
    return is_among(name, {"cd", "pushd", "popd", "mkdir", "chmod", "echo", "module", "ml", "source", ".", "conda"})
               ? Truth(true)
               : Truth();
}

Truth Shell::run_simple(const Statement& statement) {
    std::span<const std::string> typed = statement.words;
    const auto first = std::ranges::find_if(typed, [](auto& word) { return target_length(word) == 0; });
    const auto assignments = typed.first(first - typed.begin());
    typed = typed.subspan(assignments.size());
    if (!typed.empty() && is_among(typed[0], {"export", "declare", "typeset", "local", "readonly"})) {
        declare(typed[0], typed.subspan(1));
        return true;
    }
    std::vector<Word> words;
    for (const auto& word : typed) {
        const auto values = expander_.fields(word);
        for (const auto& value : values) words.push_back(word_of(value, values.size() == 1 ? word : ""));
    }
    if (words.empty()) {
        for (const auto& word : assignments) assign_typed(word);
        return std::ranges::any_of(assignments, [](auto& word) { return holds(word, '('); }) ? Truth() : true;
    }
    std::vector<Word> own_variables;
    ShellVariables::Changes hidden;
    const bool exports_all = std::exchange(exports_all_, true);
    for (const auto& word : assignments) {
        const auto name = word.substr(0, name_length(word));
        const auto* before = variables_.find(name);
        hidden.try_emplace(name, before != nullptr ? std::optional(*before) : std::nullopt);
        assign_typed(word);
        own_variables.push_back(word_of(name + '=' + variables_.value(name), word));
    }
    exports_all_ = exports_all;
    const auto status = run_words(statement, std::move(own_variables), std::move(words));
    for (auto& [name, variable] : hidden) variables_.put(name, std::move(variable));
    return status;
}

}  // namespace tilebind
