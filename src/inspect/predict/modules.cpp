#include "predict/modules.hpp"

#include "base/text.hpp"
#include "node/site.hpp"
#include "simulators/launch_line.hpp"

namespace tilebind {
namespace {

constexpr std::size_t most_modules = 256;

std::string_view without_version(std::string_view module) { return module.substr(0, module.rfind('/')); }

Variables variables_of_module(const SiteFacts& site, std::string_view module) {
    const auto of_version = site_value(site, site_key::module, module);
    return site_variables(of_version.empty() ? site_value(site, site_key::module, without_version(module))
                                             : of_version);
}

}  // namespace

void LoadedModules::load(const SiteFacts& site, const std::string& name, ShellVariables& variables) {
    if (names_.size() < most_modules) add_once(names_, name);
    for (const auto& [variable, value] : variables_of_module(site, name))
        variables.put(variable, ShellVariable{.items = {{"0", value}}, .is_exported = true});
}

void LoadedModules::unload(const SiteFacts& site, std::string_view name, ShellVariables& variables) {
    const auto is_meant = [&](const std::string& one) {
        return name.empty() || one == name || without_version(one) == name;
    };
    for (const auto& module : filtered(names_, is_meant))
        for (const auto& [variable, value] : variables_of_module(site, module))
            if (variables.value(variable) == value) variables.put(variable, std::nullopt);
    std::erase_if(names_, is_meant);
}

bool LoadedModules::follow(const SiteFacts& site, std::span<const Word> words, ShellVariables& variables) {
    const auto command = base_name(words[0]);
    if (!is_among(command, {"module", "ml"})) return false;
    auto rest = transformed(words.subspan(1), &Word::text);
    // `ml` alone loads, and unloads a name behind a dash.
    std::erase_if(rest, [&](const std::string& word) { return word.starts_with(command == "ml" ? "--" : "-"); });
    if (rest.empty()) return true;
    const bool unloads = is_among(rest[0], {"unload", "rm", "del"});
    const bool swaps = is_among(rest[0], {"swap", "switch"});
    if (is_among(rest[0], {"purge", "reset", "restore"})) {
        unload(site, "", variables);
    } else if (unloads || swaps || is_among(rest[0], {"load", "add", "try-load"})) {
        for (std::size_t at = 1; at < rest.size(); ++at) {
            if (unloads || (swaps && at + 1 < rest.size()))
                unload(site, rest[at], variables);
            else
                load(site, rest[at], variables);
        }
    } else if (command == "ml" && !is_among(rest[0], {"av", "avail", "list", "show", "spider", "use", "unuse"})) {
        for (const auto& name : rest) {
            if (name.starts_with('-'))
                unload(site, name.substr(1), variables);
            else
                load(site, name, variables);
        }
    }
    return true;
}

}  // namespace tilebind
