#pragma once

#include "cli/commands.hpp"
#include "tilebind/audit.hpp"

namespace tilebind::cli {

Outcome ps_command(const Invocation& invocation);
std::optional<GpuChoice> gpu_choice(const Invocation& invocation);
/// Moves launchers' flags out of the command line, since no option parser reads them as launchers do.
std::vector<std::string> sift_launcher_flags(std::vector<std::string>& texts);

}  // namespace tilebind::cli
