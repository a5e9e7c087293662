// What a scheduler's plugin does for one task.
#include "plugin/plugin.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "apply/binding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "gather/assign.hpp"
#include "launchers/rank.hpp"
#include "observe/observe.hpp"
#include "plugin/hwloc_variables.hpp"
#include "plugin/own_binding.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

enum class PluginMode { off, advise, on };

std::optional<PluginMode> mode_named(std::string_view text) {
    const auto word = lower(text.substr(lower(text).starts_with("default=") ? 8 : 0));
    if (word == "off") return PluginMode::off;
    if (word == "advise") return PluginMode::advise;
    return word == "on" ? std::optional(PluginMode::on) : std::nullopt;
}

PluginMode mode_of(const PluginTask& task) {
    if (task.typed) return mode_named(*task.typed).value_or(PluginMode::on);
    auto mode = PluginMode::off;
    for (const auto& argument : task.site) mode = mode_named(argument).value_or(mode);
    return mode;
}

std::vector<Setting> site_options(const PluginTask& task) {
    std::vector<Setting> all;
    for (const auto& argument : task.site)
        if (!mode_named(argument)) append(all, parse_options(argument, std::string(task.scheduler->site_file)));
    return all;
}

std::vector<Setting> typed_options(std::string_view typed) {
    return mode_named(typed) ? std::vector<Setting>{} : parse_options(typed);
}

/// The start of a script that a word of the command names, by its path or on the PATH. Empty for any other word.
std::string script_named(const std::string& word, const Environment& environment, bool is_program) {
    constexpr std::size_t most_bytes = 1 << 18;
    std::vector<std::string> paths{word};
    if (is_program && !holds(word, '/')) append(paths, places_on_path(word, environment.get("PATH").value_or("")));
    for (const auto& path : paths) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        // Every task reads it, so data files are spared.
        if (!word.ends_with(".sh") && !word.ends_with(".py") && (status.st_mode & S_IXUSR) == 0) return "";
        auto text = read_start(path, most_bytes);
        return holds(text, '\0') ? "" : text;
    }
    return "";
}

bool starts_ranks(const std::vector<std::string>& command) {
    const bool is_module = command.size() > 2 && command[1] == "-m" && has_text(command[0], "python");
    return is_launcher_command(command[is_module ? 2 : 0]);
}

/// Whether the task is, or will be, placed by something that the plugin cannot see through.
bool places_itself(const PluginTask& task) {
    constexpr std::size_t most_words = 8;
    if (starts_ranks(task.command) || variables_bind(task.environment) || mentions_binding(joined(task.command, " ")))
        return true;
    for (std::size_t at = 0; at < std::min(task.command.size(), most_words); ++at)
        if (mentions_binding(script_named(task.command[at], task.environment, at == 0))) return true;
    return false;
}

/// A node's only task may start a worker for each of its GPUs.
bool has_gpus_to_divide(const Node& node, const Observation& observation) {
    const auto gpus = view(node, observation.call.environment).devices.size();
    return observation.job.rank.local_size == 1 ? gpus == 1 : !node.working_leaves().empty();
}

PluginOutcome bind_task(const PluginTask& task, const Node& node, const Assignment& assignment,
                        const Settings& settings) {
    const auto granted = view(node, task.environment).devices.size();
    auto notes = assignment.notes;
    append(notes, apply_binding(assignment, resolve(assignment), Reach::all_threads));
    PluginOutcome outcome{assignment};
    // A user who has not asked hears only from the first node, and only if a task now has fewer GPUs than it was given.
    const bool is_news = task.typed || (number_from(task.environment, task.scheduler->node_number).value_or(0) == 0 &&
                                        assignment.share.devices.size() < granted);
    if (!settings.quiet() && is_news)
        for (const auto& note : notes) outcome.lines.push_back(in_plugin_syntax(*task.scheduler, note));
    if (settings.request().verbose) outcome.lines.push_back(describe(assignment));
    return outcome;
}

/// Reading a pipe or a terminal would hold up the step before its program has started.
void require_no_stream(std::string_view path) {
    const std::string file(path);
    struct stat status {};
    if (stat(file.c_str(), &status) != 0 || file == "/dev/null") return;
    if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))
        refuse("{} is no regular file, and a plugin reads no other; save its content in one", shown(file));
}

PluginOutcome serve_with(const PluginTask& task, const Settings& settings, bool is_asked) {
    const auto& [scheduler, environment] = std::tie(*task.scheduler, task.environment);
    const bool advises = mode_of(task) == PluginMode::advise;
    const auto read = [](const std::string& path) { return is_regular_file(path) ? read_file(path).value_or("") : ""; };
    if (advises ? number_from(environment, scheduler.node_number).value_or(0) != 0
                : !is_asked && task.line == LineKind::bound)
        return {};
    if (!is_asked &&
        (task.line == LineKind::interactive || !scheduler.grants_gpus(environment, read) || places_itself(task)))
        return {};
    require_no_stream(environment.get("HWLOC_XMLFILE").value_or(""));
    require_no_stream(settings.node_source());
    const HwlocVariables for_hwloc(environment);
    const auto node = load_node(settings.node_source(), environment);
    Call call{.environment = environment,
              .asked = options_of(settings),
              .program = task.command,
              .is_unasked = !is_asked,
              .may_stand_back = is_asked};
    if (is_asked) return bind_task(task, node, assign(node, call), settings);
    const auto observation = observe(node, call);
    if (!has_gpus_to_divide(node, observation)) return {};
    call.job = observation.job;
    if (!advises) return bind_task(task, node, assign(node, call), settings);
    const auto advice = settings.quiet() ? std::nullopt : task.advise(node, observation, scheduler);
    return advice ? PluginOutcome{{}, {*advice}} : PluginOutcome{};
}

}  // namespace

void check_plugin_flag(std::string_view typed) { typed_options(typed); }

PluginOutcome serve_task(const PluginTask& task) {
    const auto mode = mode_of(task);
    const bool is_asked = task.typed && mode == PluginMode::on;
    // Another launcher's daemon must keep the whole node for its own ranks.
    if ((task.typed && mode == PluginMode::off) || task.command.empty() || is_launcher_daemon(task.command[0]))
        return {};
    try {
        // A misspelt "on" would otherwise leave the plugin off without a word.
        const auto site = site_options(task);
        if (mode == PluginMode::off) return {};
        require_no_stream(task.environment.get("TILEBIND_CONFIG").value_or(""));
        const Settings settings(task.environment, typed_options(task.typed.value_or("on")), site);
        if (settings.request().off) return {};
        try {
            return serve_with(task, settings, is_asked);
        } catch (const Error& error) {
            throw Error(error.kind(), settings.with_sources(error.what()));
        }
    } catch (const std::exception& error) {
        if (is_asked) throw;
        if (number_from(task.environment, task.scheduler->launcher->rank.world).value_or(0) != 0) return {};
        return {{},
                {fmt::format("{} (the task runs as {} bound it; {}off ends this note)", error.what(),
                             task.scheduler->launcher->name, task.scheduler->flag)}};
    }
}

}  // namespace tilebind
