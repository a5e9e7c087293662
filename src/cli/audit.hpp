#pragma once

#include "cli/commands.hpp"
#include "tilebind/audit.hpp"

namespace tilebind::cli {

Outcome ps_command(const Invocation& invocation);
std::optional<GpuChoice> gpu_choice(const Invocation& invocation);
/// Moves launchers' flags out of the command line, since no option parser reads them as launchers do.
int sift_launcher_flags(int start, int argc, char** argv, Invocation& invocation);

}  // namespace tilebind::cli
