// The shell's simple commands: builtins and functions.
#include "base/text.hpp"
#include "script/arithmetic.hpp"
#include "script/shell.hpp"
#include "script/utilities.hpp"

namespace tilebind {
namespace {

/// A function that calls itself, as one that retries does, is followed so deep.
constexpr int most_calls_of_itself = 8;

/// Whether an option of `set` or `shopt` leaves the commands and their words as they are followed here.
bool is_harmless_option(std::string_view name) {
    return is_among(name,
                    {"errexit", "errtrace", "functrace", "hashall", "history", "histexpand", "monitor", "noclobber",
                     "noglob", "notify", "nounset", "physical", "pipefail", "posix", "verbose", "xtrace"}) ||
           is_among(name, {"checkwinsize", "dotglob", "expand_aliases", "extglob", "failglob", "globstar", "histappend",
                           "huponexit", "inherit_errexit", "nocaseglob", "nullglob"});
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

void Shell::give_up_on(const std::string& command) {
    if (variables_.unfollowed.empty()) variables_.unfollowed = unmarked(command);
}

void Shell::leave(const Values& values) {
    const auto& name = values[0];
    if (name == "exit") {
        flow_ = Flow::out_of_script;
    } else if (name == "return") {
        flow_ = Flow::out_of_function;
        levels_ = loops_ + 1;
    } else if (loops_ > 0) {
        const auto count = values.size() > 1 ? whole_number(values[1]) : 1;
        if (count < 1) give_up_on(joined(values, " "));
        flow_ = name == "break" ? Flow::out_of_loop : Flow::next_round;
        levels_ = std::clamp(count.value_or(1), 1, loops_);
    }
}

void Shell::set_options(std::span<const std::string> words) {
    for (; !words.empty() && words[0].find_first_of("-+") == 0; words = words.subspan(1)) {
        const auto& flags = words[0];
        if (flags == "--") return variables_.set_arguments({words.begin() + 1, words.end()});
        std::string long_name;
        if (holds(flags, 'o') && words.size() > 1) {
            words = words.subspan(1);
            long_name = words[0];
        }
        if (holds(flags, 'a') || long_name == "allexport")
            variables_.export_later("", flags[0] == '-');
        else if (!long_name.empty() && !is_harmless_option(long_name))
            give_up_on(fmt::format("set {} {}", flags, long_name));
        if (flags.find_first_not_of("abefhmouvxCEHPT", 1) != std::string::npos) give_up_on("set " + flags);
    }
    // An unknown word may hold options, or any number of arguments.
    if (!words.empty() && !has_known_shape(words[0])) return variables_.forget("@");
    if (!words.empty()) variables_.set_arguments({words.begin(), words.end()});
}

Truth Shell::run_sourced(const std::string& text, std::span<const std::string> arguments) {
    const auto* own = variables_.find("@");
    auto outer = own != nullptr ? std::optional(*own) : std::nullopt;
    const int outer_loops = std::exchange(loops_, 0);
    if (!arguments.empty()) variables_.set_arguments({arguments.begin(), arguments.end()});
    Truth status;
    // A `return` leaves the file.
    leavable([&](std::size_t /*first_change*/) { status = run_text(text); });
    if (!arguments.empty()) variables_.put("@", std::move(outer));
    loops_ = outer_loops;
    return status;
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
        leave(values);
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
        set_options(rest);
    } else if (name == "shopt") {
        for (const auto& option : rest)
            if (holds(rest, "-s") && !option.starts_with('-') && !is_harmless_option(option))
                give_up_on("shopt -s " + option);
        if (!holds(rest, "-s")) status.reset();
    } else if (is_among(name, {"read", "mapfile", "readarray", "getopts"})) {
        if (name != "read") context_.input = unknown_text(name);
        read_into(rest);
        status.reset();
    } else if (name == "printf" && rest.size() > 1 && rest[0] == "-v") {
        variables_.forget(rest[1]);
    } else if (name == "setenv" && !rest.empty()) {
        declare("export", Values{shell_word(rest[0] + '=' + (rest.size() > 1 ? rest[1] : ""))});
    } else if (is_among(name, {"source", "."}) && !rest.empty() && variables_.script(rest[0]) != nullptr) {
        status = run_sourced(std::string(*variables_.script(rest[0])), rest.subspan(1));
    } else {
        return is_among(name, {":", "true", "false"});
    }
    return true;
}

Truth Shell::call_function(const Function& function, Values values) {
    const auto name = values[0];
    values.erase(values.begin());
    const auto is_same = [&](const Call& call) { return call.name == name; };
    const auto running = std::ranges::count_if(calls_, is_same);
    if (running > most_calls_of_itself) return {};
    const auto* outer = variables_.find("@");
    auto outer_arguments = outer != nullptr ? std::optional(*outer) : std::nullopt;
    if (running == most_calls_of_itself) {
        // One more call stands for all the rest, and does not know what changes from call to call.
        variables_.forget_changes(first_where(calls_, is_same)->first_change);
        for (std::size_t at = 0; at < values.size(); ++at) {
            const auto* earlier = outer_arguments ? outer_arguments->item(std::to_string(at + 1)) : nullptr;
            if (earlier == nullptr || *earlier != values[at]) values[at] = unknown_word(fmt::format("${}", at + 1));
        }
    }
    const int outer_loops = std::exchange(loops_, 0);
    const bool outer_keeps_line = std::exchange(keeps_line_, function.keeps_line);
    const auto caller = context_;
    Truth status;
    leavable([&](std::size_t first_change) {
        calls_.push_back({name, {{"@", std::move(outer_arguments)}}, first_change});
        variables_.set_arguments(values);
        status = run(*function.body);
        if (may_have_left_ > 0) status.reset();
        for (auto& [hidden, variable] : calls_.back().hidden) variables_.put(hidden, std::move(variable));
        calls_.pop_back();
    });
    context_ = caller;
    keeps_line_ = outer_keeps_line;
    loops_ = outer_loops;
    return status;
}

Truth Shell::run_words(const Statement& statement, ShellCommand command, std::size_t own_variables) {
    const auto words = std::span(command.words).subspan(own_variables);
    auto values = transformed(words, &Word::value);
    if (values[0] == "time" && values.size() > 1 && (values[1] == "eval" || functions_.contains(values[1])))
        values.erase(values.begin());
    const auto name = values[0];
    // A copy, since a function may define itself anew.
    if (const auto found = functions_.find(name); found != functions_.end())
        return call_function(Function(found->second), values);
    if (name == "test" || (name == "[" && values.back() == "]" && statement.words.size() > 1)) {
        const int closing = name == "[" ? 1 : 0;
        return run_test(std::span(statement.words).subspan(1, statement.words.size() - 1 - closing),
                        {values.begin() + 1, values.end() - closing}, false);
    }
    if (Truth status; run_builtin(values, status)) return status;
    if (name == "exec" && values.size() == 1) return true;

    if (name == "wait") ++stretch_;
    command.stretch = stretch_;
    command.is_typed_there = !keeps_line_;
    for (int place = 0; place < count_of(command.words); ++place) command.words[place].place = place;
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
    auto command = context_;
    command.typed_words = indices_below(assignments.size());
    std::vector<Word> words;
    for (int at = 0; at < count_of(typed); ++at) {
        const auto values = expander_.fields(typed[at]);
        for (const auto& value : values) {
            words.push_back(word_of(value, values.size() == 1 ? typed[at] : ""));
            command.typed_words.push_back(count_of(assignments) + at);
        }
    }
    if (words.empty()) {
        for (const auto& word : assignments) assign_typed(word);
        return std::ranges::any_of(assignments, [](auto& word) { return holds(word, '('); }) ? Truth() : true;
    }
    for (const auto& word : assignments) {
        const auto name = word.substr(0, name_length(word));
        const auto* before = variables_.find(name);
        command.hidden.try_emplace(name, before != nullptr ? std::optional(*before) : std::nullopt);
        assign_typed(word);
        auto variable = *variables_.find(name);
        variable.is_exported = true;
        variables_.put(name, std::move(variable));
        command.words.push_back(word_of(name + '=' + variables_.value(name), word));
    }
    append(command.words, words);
    const auto hidden = command.hidden;
    const auto status = run_words(statement, std::move(command), assignments.size());
    for (const auto& [name, variable] : hidden) variables_.put(name, variable);
    return status;
}

}  // namespace tilebind
