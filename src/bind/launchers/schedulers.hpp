#pragma once

#include <functional>

#include "launchers/flags.hpp"
#include "launchers/launchers.hpp"

namespace tilebind {

/// What the user's flags say of a launch.
enum class LineKind { plain, bound, interactive };
/// Empty for a file that cannot be read.
using FileReader = std::function<std::string(const std::string& path)>;

/// What tilebind's plugin for a scheduler needs to know of it.
struct Scheduler {
    const Launcher* launcher;
    const FlagSyntax* syntax;
    std::string_view flag;         ///< What users type before `on`, `off` or options.
    std::string_view site_file;    ///< Where the plugin's arguments stand.
    std::string_view node_number;  ///< The variable that counts the launch's nodes from 0.
    /// Whether the task may use the GPUs that it sees.
    bool (*grants_gpus)(const Environment&, const FileReader&);
    std::string_view near_cores_advice;  ///< How a job comes to hold the cores beside its GPUs.
};

extern const FlagSyntax slurm_syntax, flux_syntax;
extern const Scheduler slurm_scheduler, flux_scheduler;

/// Throws for one that has no plugin.
const Scheduler& scheduler_named(std::string_view name);
/// `words` are the launcher's own command line, and `environment` is that of its process.
LineKind kind_of_line(const Scheduler& scheduler, const std::vector<std::string>& words,
                      const Environment& environment);
/// With tilebind's command and options written as the plugin's users type them.
std::string in_plugin_syntax(const Scheduler& scheduler, std::string_view message);

}  // namespace tilebind
