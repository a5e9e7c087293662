#pragma once

#include "running/census.hpp"
#include "tilebind/audit.hpp"

namespace tilebind {

/// The ranks of one launch on this node, or the processes that no launcher started.
struct RunningLaunch {
    std::string title;  ///< "Hydra, started by process 4711".
    std::vector<Worker> workers;
    std::vector<std::string> memory_policies;  ///< By worker, like `verdict.sample_placements`; empty if unknown.
    JobVerdict verdict;
};

struct RunningLaunches {
    std::vector<RunningLaunch> launches;
    std::vector<std::string> notes;  ///< Those that concern no single launch.
};

/// Reads where the processes of `take_census` are bound, and judges each launch apart.
RunningLaunches running_launches(const Node& node, const std::vector<pid_t>& named, std::optional<GpuChoice> choice,
                                 const CpuSet& reserved);

}  // namespace tilebind
