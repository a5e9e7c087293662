#pragma once

#include "decide/observation.hpp"
#include "launchers/schedulers.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {

/// Gives one line on a task's binding, if that is bad. The audit's rules lie in another library.
using Adviser = std::optional<std::string> (*)(Node, const Observation&, const Scheduler&);

/// A task between its scheduler's fork and its program's start.
struct PluginTask {
    const Scheduler* scheduler;
    Adviser advise;
    std::vector<std::string> site;     ///< The plugin's arguments.
    std::optional<std::string> typed;  ///< The value of the user's flag.
    LineKind line = LineKind::plain;
    std::vector<std::string> command = {};
    Environment environment = {};
};

struct PluginOutcome {
    std::optional<Assignment> assignment = {};  ///< Its CPUs and memory are applied. Empty if the task is left alone.
    std::vector<std::string> lines = {};        ///< For the user.
};

/// Throws for a value that the plugin's flag does not take.
void check_plugin_flag(std::string_view typed);
/// Binds the calling process, advises on it or leaves it alone. Throws only if the user asked for a binding.
PluginOutcome serve_task(const PluginTask& task);

}  // namespace tilebind
