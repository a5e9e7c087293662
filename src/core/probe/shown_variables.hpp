#pragma once

#include <sys/types.h>
#include "tilebind/environment.hpp"

// /proc/PID/environ has only the variables that a process started with. So one that binds itself keeps its new ones in
// a file without a name, which ends with it or at its next exec.
namespace tilebind {

/// Lets `variables_in_force` find this process's variables as they are now.
void show_own_variables();
/// Those that a process has last shown, if any.
std::optional<Environment> variables_in_force(pid_t pid);

}  // namespace tilebind
