#pragma once

#include "running/census.hpp"
#include "running/gpu_use.hpp"
#include "tilebind/audit.hpp"

namespace tilebind {

/// The ranks of one launch on this node, or the processes that no launcher started.
struct RunningLaunch {
    std::string title;  ///< "Hydra, started by process 4711".
    std::vector<Worker> workers;
    std::vector<std::string> memory_policies;  ///< By worker, like `verdict.sample_placements`; empty if unknown.
    std::vector<std::optional<GpuUse>> uses;   ///< Likewise.
    std::vector<std::optional<std::vector<DeviceId>>> shown;  ///< Likewise: the GPUs that its variables name.
    JobVerdict verdict;
};

struct RunningLaunches {
    std::vector<RunningLaunch> launches;
    std::vector<std::string> notes;  ///< Those that concern no single launch.
};

/// Reads where the processes of `take_census` are bound, and judges each launch apart.
RunningLaunches running_launches(const Node& node, const GpuUsers& users, const std::vector<pid_t>& named,
                                 std::optional<GpuChoice> choice, const CpuSet& reserved);

}  // namespace tilebind
