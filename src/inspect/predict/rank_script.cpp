#include "predict/rank_script.hpp"

#include "base/text.hpp"
#include "predict/job_script.hpp"
#include "predict/prefixes.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

void set_rank_variables(const LaunchLine& line, const LineLayout& layout, const StartingRank& rank,
                        ShellVariables& variables) {
    const auto* own = rank.parent ? rank.parent->launcher : line.dialect->launcher;
    // Wrappers try one launcher's variable after another.
    for (const auto& launcher : launchers())
        for (const auto name : {launcher.rank.local, launcher.rank.world})
            if (!name.empty() && variables.find(name) == nullptr) variables.inherit(std::string(name), std::nullopt);
    if (own == nullptr || rank.parent) return;
    // The first node has the first ranks, unless they are dealt out to the nodes in turn.
    const bool is_first_block =
        layout.nodes == 1 || ((line.has(Meaning::per_node) || line.dialect->allocates) &&
                              !line.text(Meaning::distribution).value_or("").starts_with("cyclic"));
    for (const auto& launcher : launchers()) {
        if (launcher.name != own->name) continue;
        const auto set = [&](std::string_view name, std::optional<int> value) {
            if (!name.empty())
                variables.inherit(std::string(name),
                                  value ? std::to_string(*value) : unknown_word(fmt::format("${}", name)));
        };
        set(launcher.rank.local, rank.local);
        set(launcher.rank.local_size, launcher.rank.size_rule != SizeRule::list_by_node || layout.nodes == 1
                                          ? std::optional(layout.ranks)
                                          : std::nullopt);
        set(launcher.rank.world, is_first_block ? std::optional(rank.local) : std::nullopt);
        set(launcher.rank.world_size, layout.job_ranks);
        if (!launcher.rank.node_number.empty()) set(launcher.rank.node_number, 0);
    }
    // A step's own flags show in its tasks' variables.
    for (const auto& row : line.dialect->syntax->settings)
        for (const auto name : row.names)
            if (line.has_own(row.meaning) && line.find(row.meaning)->value.unexpanded.empty())
                variables.inherit(std::string(name), line.find(row.meaning)->value.text);
}

/// What of a command decides its binding.
std::string binding_of(const ShellCommand& command, const ShellVariables& variables) {
    std::string text;
    for (const char* name : variable::read_by_runtimes) text += variables.value(name) + '\n';
    const auto program = behind_prefixes(command.words);
    const auto prefixes = std::span(command.words).first(command.words.size() - program.size());
    if (std::ranges::any_of(prefixes, [](auto& word) {
            return is_among(base_name(word), {"numactl", "taskset", "env"});
        }))
        for (const auto& word : prefixes) text += word.text;
    return text;
}

}  // namespace

ScriptEffect follow_rank_script(const Node& node, const ScriptCall& call, const ShellVariables& variables,
                                const LaunchLine& line, const LineLayout& layout, const StartingRank& rank) {
    auto own = variables.for_child();
    for (const auto& [name, value] : rank.environment.all()) own.inherit(name, value);
    for (const auto& [name, value] : layout.signs.at(rank.parent ? 0 : rank.local)) own.inherit(name, value);
    set_rank_variables(line, layout, rank, own);
    ScriptEffect effect;
    std::optional<std::string> binding;
    LoadedModules modules;
    Shell shell(std::move(own), [&](const ShellCommand& command, ShellVariables& now) {
        const auto words = behind_prefixes(command.words);
        modules.follow(node.site, words, now);
        const auto pins_itself = [](const Word& word) { return word.typed == "$$"; };
        if (std::ranges::any_of(command.words, pins_itself) && base_name(command.words[0]) == "taskset")
            effect.is_clear = false;
        if (command.is_substituted || starts_utility(words) || is_among(words[0].text, {"source", "."}))
            return job_answer(node, {}, words);
        const auto new_binding = binding_of(command, now);
        effect.is_clear = effect.is_clear && binding.value_or(new_binding) == new_binding;
        binding = new_binding;
        // Beside a launcher, other programs prepare or tidy up.
        if (effect.program.empty() || starts_launcher(words) || !starts_launcher(behind_prefixes(effect.program))) {
            effect.exports = now.exports();
            effect.program.assign(std::find_if_not(command.words.begin(), command.words.end() - 1, is_assignment),
                                  command.words.end());
        }
        return std::optional<std::string>();
    });
    shell.follow(call);
    if (const auto& command = shell.variables().unfollowed; !command.empty())
        refuse("what `{}` does is not followed", printable(command));
    if (effect.program.empty()) effect.exports = shell.variables().exports();
    return effect;
}

}  // namespace tilebind
