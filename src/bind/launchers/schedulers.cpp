#include "launchers/schedulers.hpp"

#include "base/text.hpp"
#include "options/request.hpp"

namespace tilebind {
namespace {

bool flag_binds(Meaning meaning, std::string_view value) {
    switch (meaning) {
        case Meaning::cpu_bind:
        case Meaning::gpu_bind:
        case Meaning::mem_bind: return !bare_binding(value).empty();
        // One thread of each core is what tilebind gives too.
        case Meaning::hint: return lower(value) != "nomultithread";
        // Its first level only spreads the tasks over nodes.
        case Meaning::distribution: return holds(value, ':');
        case Meaning::per_socket:
        case Meaning::other_gpus:
        case Meaning::other_launch: return true;
        default: return false;
    }
}

/// Slurm tells each task its binding in the variable that also asks for one, beside the same in two parts.
bool is_told_by_outer_step(const Environment& environment, const std::string& name) {
    const auto type = environment.get(name + "_TYPE");
    return type && environment.get(name).value_or("").ends_with(
                       fmt::format("{}{}", *type, environment.get(name + "_LIST").value_or("")));
}

/// Whether `word` can follow the option as its value, or as a placeholder such as N.
bool is_value_of(const RequestOption& option, std::string_view word) try {
    if (option.argument.empty() || word.empty()) return false;
    Request request;
    if (word != upper(word)) option.set(request, option.name, word);
    return word == upper(word) || option.argument != upper(option.argument) || word.starts_with("gpu") || word == "all";
} catch (const Error&) {
    return false;
}

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
    for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + fresh.size()))
        text.replace(at, old.size(), fresh);
    return text;
}

}  // namespace

const Scheduler& scheduler_named(std::string_view name) {
    if (lower(name) == "slurm") return slurm_scheduler;
    if (lower(name) == "flux") return flux_scheduler;
    refuse("there is no plugin for {}; use slurm or flux", shown(name));
}

LineKind kind_of_line(const Scheduler& scheduler, const std::vector<std::string>& words,
                      const Environment& environment) {
    const auto& syntax = *scheduler.syntax;
    bool binds = false;
    for (const auto& [name, value] : environment.all())
        binds =
            binds || (flag_binds(meaning_of_setting(syntax, name), value) && !is_told_by_outer_step(environment, name));
    std::vector<Word> all;
    all.reserve(words.size());
    for (const auto& word : words) all.push_back({word, word});
    bool in_flags = false;
    bool may_be_value = false;
    for (std::span<const Word> rest = all; !rest.empty();) {
        const auto flag = in_flags && rest[0].text.starts_with('-') ? take_flag(syntax, rest) : std::nullopt;
        if (flag && flag->meaning == Meaning::interactive) return LineKind::interactive;
        binds = binds || (flag && flag_binds(flag->meaning, flag->value.text));
        const bool was_value = std::exchange(may_be_value, false);
        if (flag) continue;
        // The word after an unknown flag may be its value. A colon starts the flags of the next program.
        const auto& text = rest[0].text;
        may_be_value = in_flags && text.starts_with('-') && text != "--" && !holds(text, '=');
        in_flags = rest.size() == all.size() || text == ":" || was_value ||
                   (in_flags && text.starts_with('-') && text != "--");
        rest = rest.subspan(1);
    }
    return binds ? LineKind::bound : LineKind::plain;
}

std::string in_plugin_syntax(const Scheduler& scheduler, std::string_view message) {
    auto text = replaced(std::string(message), "`tilebind run`", fmt::format("`{}on`", scheduler.flag));
    text = replaced(text, "`tilebind run --", "`--");
    const auto bare = [](std::string_view word) { return word.substr(0, word.find_last_not_of(",;.:)`") + 1); };
    const auto words = split(text, ' ');
    std::string result;
    for (std::size_t at = 0; at < words.size(); ++at) {
        const auto word = words[at];
        const auto start = word.find_first_not_of("(`");
        const bool is_flag = start != std::string_view::npos && word.substr(start).starts_with("--");
        const auto name = is_flag ? bare(word).substr(start + 2) : "";
        const auto* option = request_option(name.substr(name.starts_with("no-") ? 3 : 0));
        result += option != nullptr
                      ? fmt::format("{}{}{}", word.substr(0, start), scheduler.flag, word.substr(start + 2))
                      : word;
        if (at + 1 == words.size()) break;
        result += option != nullptr && word == bare(word) && is_value_of(*option, bare(words[at + 1])) ? '=' : ' ';
    }
    return result;
}

}  // namespace tilebind
