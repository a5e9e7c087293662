#pragma once

#include <sys/types.h>

#include "launchers/launchers.hpp"

// Finds the innermost launcher among a process's ancestors. Their names stay readable where their variables do not.
namespace tilebind {

/// The launcher, the variables and the processes, without their CPUs.
Launch ancestry_of(pid_t pid, const Environment& environment);

struct RunningRank {
    Rank rank;
    pid_t launcher = 0;  ///< 0 if its process is not found.
    std::string launch;
};

/// Empty for a process that no launcher started, or whose variables do not tell its rank.
std::optional<RunningRank> running_rank(pid_t pid, const Environment& environment);

}  // namespace tilebind
